"""The names of a corpus's splits, and what keeps them apart."""

from collections.abc import Hashable, Iterable, Mapping, Set

from exposure_bias.base.errors import UserError

SPLITS = ("train", "valid", "test")
EXTRA = "extra."  # with its name after it, a further test set


def split_of(test: str) -> str:
    return test if test == "test" else EXTRA + test


def in_order(names: Iterable[str]) -> list[str]:
    return [*SPLITS, *sorted(name for name in names if name.startswith(EXTRA))]


def refuse_tests_that_validate(splits: Mapping[str, Set[Hashable]]) -> None:
    """Each split is given as its texts or its files. A few common sentences may be in both by chance."""
    valid = splits.get("valid", set())
    for name, test in splits.items():
        if (name == "test" or name.startswith(EXTRA)) and len(valid & test) > min(len(valid), len(test)) / 2:
            setting = "corpus.source.test" if name == "test" else f"corpus.extra_tests.{name.removeprefix(EXTRA)}"
            raise UserError(
                f"`corpus.source.valid` and `{setting}` are the same text, or mostly so. The test set would then "
                "choose each run's checkpoint. Leave out `valid`, to have it cut from the training data."
            )
