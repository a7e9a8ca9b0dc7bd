"""Minimum Bayes risk (Eikema and Aziz 2020): of `mbr` draws, the one with the highest mean chrF against the others."""

from collections import Counter
from typing import Annotated

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from exposure_bias.base.settings import Count
from exposure_bias.modeling.decoding.base import Prompts, Texts
from exposure_bias.modeling.decoding.sampling import Drawing

ORDER, BETA = 6, 2


class MBR(Drawing):
    mbr: Annotated[Count, Field(ge=2, le=1024)]

    @property
    def in_words(self) -> str:
        return f"the most typical of {self.mbr} samples (MBR)"

    @property
    def width(self) -> int:
        return self.mbr

    def outputs(self, prompts: Prompts) -> Texts:
        drawn, best = self.drawn(prompts, self.mbr), []
        for start in range(0, len(drawn), self.mbr):
            scores = pairwise_chrf(list(map(prompts.text_of, drawn[start : start + self.mbr])))
            np.fill_diagonal(scores, 0)
            best.append(drawn[start + int(scores.sum(1).round(9).argmax())])
        return best


def pairwise_chrf(texts: list[str]) -> NDArray[np.float64]:
    """[outputs, references] sacrebleu's chrF, from 0 to 1. It would count each text's n-grams anew for every pair."""
    precision, recall, orders = np.zeros((3, len(texts), len(texts)))
    texts = ["".join(text.split()) for text in texts]
    for size in range(1, ORDER + 1):
        counts = [Counter(text[at : at + size] for at in range(len(text) - size + 1)) for text in texts]
        columns = {ngram: column for column, ngram in enumerate({ngram for each in counts for ngram in each})}
        table = np.zeros((len(texts), len(columns)), np.int32)
        for line, each in zip(table, counts, strict=True):
            line[[columns[ngram] for ngram in each]] = list(each.values())
        shared, totals = np.array([np.minimum(line, table).sum(1) for line in table]), table.sum(1)
        precision += shared / np.maximum(totals, 1)[:, None]
        recall += shared / np.maximum(totals, 1)
        orders += np.outer(totals > 0, totals > 0)
    return (1 + BETA**2) * precision * recall / np.maximum(BETA**2 * precision + recall, 1e-300) / np.maximum(orders, 1)
