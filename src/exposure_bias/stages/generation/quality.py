"""Judging generated text by quality and coverage together (Caccia et al. 2018)."""

import numpy as np

from exposure_bias.base.files import write_json
from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.vocabulary import END
from exposure_bias.stages.generation.ngrams import KneserNey, ngram_keys, positions
from exposure_bias.stages.generation.plan import Generation
from exposure_bias.store.plan import Work

EXAMPLES = 5
BLOCKS = 10  # of samples, each of which the jackknife leaves out once


class TextQuality:
    def __init__(self, corpus: Corpus, order: int, samples: int):
        self.corpus, self.order, self.symbols = corpus, order, len(corpus.vocabulary)
        # Coverage improves with the amount of text, so models get as many sentences as the reference has.
        self.reference = corpus.splits["valid"].first(samples)
        self.of_train = KneserNey(corpus.splits["train"], order, self.symbols)
        self.train = set(_as_bytes(corpus.splits["train"]))

    def shown(self, text: Sentences) -> list[dict[str, object]]:
        vocabulary = self.corpus.vocabulary
        return [{"text": vocabulary.text(ids), "tokens": vocabulary.decode(ids)} for ids in text]

    def measure(self, text: Sentences) -> dict[str, object]:
        examples = [self.corpus.vocabulary.text(ids) for ids in text.first(EXAMPLES)]
        return {"sentences": len(text), **self._values(text), "examples": examples}

    def by_block(self, text: Sentences) -> dict[str, list[float]]:
        """The jackknife's pseudo-values of each measure: their mean is its value, and their spread gives its error."""
        sentences, count, whole = list(text), min(BLOCKS, len(text)), self._values(text)
        rests = ((ids for at, ids in enumerate(sentences) if at % count != block) for block in range(count))
        without = [self._values(Sentences.of(rest)) for rest in rests]
        arrays = {name: np.array([values[name] for values in without]) for name in whole}
        return {name: (whole[name] + (count - 1) * (each.mean() - each)).tolist() for name, each in arrays.items()}

    def _values(self, text: Sentences) -> dict[str, float]:
        return {
            "quality": self.of_train.perplexity(text),
            "coverage": KneserNey(text, self.order, self.symbols).perplexity(self.corpus.splits["test"]),
            **{f"distinct_{size}": distinct(text, size, self.symbols) for size in (1, 2, 3)},
            "copied": sum(sentence in self.train for sentence in _as_bytes(text)) / len(text),
            "length": float(text.lengths.mean() - 1),
        }


def of_real_text(work: Work, settings: Generation) -> None:
    """Judge held-out real text as if a model had written it."""
    judge = TextQuality(Corpus.load(work.inputs["corpus"]), settings.order, settings.samples)
    write_json(work.folder / "result.json", {"format": 1, **judge.measure(judge.reference)})
    write_json(work.folder / "samples.json", {"format": 1, "samples": judge.shown(judge.reference)})


def compared_at(temperatures: list[float]) -> float:
    """The temperature at which rows are compared."""
    return min(sorted(temperatures), key=lambda temperature: abs(temperature - 1))


def distinct(text: Sentences, size: int, symbols: int) -> float:
    """Different n-grams of words over all of them."""
    keys = ngram_keys(text, size, symbols)[(positions(text) >= size - 1) & (text.ids != END)]
    return len(np.unique(keys)) / max(1, len(keys))


def _as_bytes(text: Sentences) -> list[bytes]:
    return [ids.tobytes() for ids in np.split(text.ids, text.starts[1:])]
