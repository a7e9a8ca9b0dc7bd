"""How much texts repeat themselves, and each other."""

from collections import Counter
from collections.abc import Sequence

Ngram = tuple[int, ...]


def repetition(text: Sequence[int]) -> float:
    """1 - distinct / all 4-grams within one text (Welleck et al. 2020)."""
    ngrams = _ngrams(text, 4)
    return 1 - len(set(ngrams)) / len(ngrams) if ngrams else 0


def first_repeat(text: Sequence[int], default: int) -> int:
    """Where the first 4-gram starts that has occurred before."""
    first_use: dict[Ngram, int] = {}
    return next((at for at, ngram in enumerate(_ngrams(text, 4)) if first_use.setdefault(ngram, at) < at), default)


def distinct_shares(texts: Sequence[Sequence[int]], size: int) -> list[float]:
    """A share for each text, whose mean is distinct / all n-grams of the texts together.

    An n-gram that occurs k times in all counts 1 / k each time.
    """
    each = [_ngrams(text, size) for text in texts]
    counts = Counter(ngram for ngrams in each for ngram in ngrams)
    share, length = len(counts) / max(1, counts.total()), max(1, counts.total()) / len(texts)
    return [share + (sum(1 / counts[ngram] for ngram in ngrams) - share * len(ngrams)) / length for ngrams in each]


def _ngrams(text: Sequence[int], size: int) -> list[Ngram]:
    return [tuple(text[start : start + size]) for start in range(len(text) - size + 1)]
