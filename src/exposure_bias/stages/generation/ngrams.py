"""An interpolated Kneser-Ney language model over word ids, on sorted arrays."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exposure_bias.base.errors import UserError
from exposure_bias.data.corpus import Ids, Sentences


def ngram_keys(sentences: Sentences, order: int, symbols: int) -> Ids:
    """For each token, the n-gram that it ends, as a number in base `symbols` + 1. The extra digit pads the start."""
    base = symbols + 1
    if base**order >= 2**63:
        raise UserError(f"`generation.order` {order} is too high for {symbols:,} words. Lower it.")
    ids = sentences.ids.astype(np.int64)
    keys, position = ids.copy(), positions(sentences)
    for back in range(1, order):
        keys += np.where(position >= back, np.roll(ids, back), symbols) * base**back
    return keys


def positions(sentences: Sentences) -> Ids:
    return np.arange(len(sentences.ids)) - np.repeat(sentences.starts, sentences.lengths)


class KneserNey:
    """p(w | h) = max(c(h w) - D, 0) / c(h) + D * types(h) / c(h) * p(w | shorter h)

    Below the highest order c counts distinct left neighbours, and the last fallback is uniform. Each order's
    discount D is n1 / (n1 + 2 n2) (Chen and Goodman 1999), unless `discounts` gives them, from unigrams up.
    """

    def __init__(self, text: Sentences, order: int, symbols: int, discounts: Sequence[float] | None = None):
        self.order, self.symbols, self.base = order, symbols, symbols + 1
        self.levels: list[tuple[Ids, Ids, Ids, Ids, Ids, float]] = []
        keys = ngram_keys(text, order, symbols)
        for size in range(order, 0, -1):
            keys, counts = np.unique(keys % self.base**size, return_counts=True)
            contexts, first, types = np.unique(keys // self.base, return_index=True, return_counts=True)
            once, twice = (max(1, int((counts == times).sum())) for times in (1, 2))
            discount = discounts[size - 1] if discounts else once / (once + 2 * twice)
            self.levels.insert(0, (keys, counts, contexts, np.add.reduceat(counts, first), types, discount))

    def probabilities(self, text: Sentences) -> NDArray[Any]:
        """Of each token, end symbols included."""
        ngrams = ngram_keys(text, self.order, self.symbols)
        result = np.full(len(ngrams), 1 / self.symbols)
        for size, (keys, counts, contexts, totals, types, discount) in enumerate(self.levels, 1):
            wanted = ngrams % self.base**size
            count = _look_up(keys, counts, wanted)
            total, kinds = (_look_up(contexts, values, wanted // self.base) for values in (totals, types))
            mixed = (np.maximum(count - discount, 0) + discount * kinds * result) / np.maximum(total, 1)
            result = np.where(total > 0, mixed, result)
        return result

    def perplexity(self, text: Sentences) -> float:
        return float(np.exp(-np.log(self.probabilities(text)).mean()))


def _look_up(keys: Ids, values: Ids, wanted: Ids) -> Ids:
    at = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    return np.where(keys[at] == wanted, values[at], 0)
