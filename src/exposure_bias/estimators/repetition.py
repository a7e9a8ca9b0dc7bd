"""How much texts repeat themselves, and each other."""

from collections import Counter
from collections.abc import Sequence

Ngram = tuple[int, ...]


def repetition(text: Sequence[int]) -> float:
    """1 - distinct / all 4-grams within one text (Welleck et al. 2020)."""
    ngrams = _ngrams(text, 4)
    return 1 - len(set(ngrams)) / len(ngrams)


def distinct_shares(texts: Sequence[Sequence[int]], size: int) -> list[float]:
    """For texts of one length: a share for each, whose mean is distinct / all n-grams of the texts together.

    An n-gram that occurs k times in all counts 1 / k each time.
    """
    each = [_ngrams(text, size) for text in texts]
    counts = Counter(ngram for ngrams in each for ngram in ngrams)
    return [sum(1 / counts[ngram] for ngram in ngrams) / len(ngrams) for ngrams in each]


def _ngrams(text: Sequence[int], size: int) -> list[Ngram]:
    return [tuple(text[start : start + size]) for start in range(len(text) - size + 1)]
