"""The names of a corpus's splits."""

from collections.abc import Iterable

SPLITS = ("train", "valid", "test")
EXTRA = "extra."  # with its name after it, a further test set


def split_of(test: str) -> str:
    return test if test == "test" else EXTRA + test


def in_order(names: Iterable[str]) -> list[str]:
    return [*SPLITS, *sorted(name for name in names if name.startswith(EXTRA))]
