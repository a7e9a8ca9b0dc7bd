"""What a user's source of generated records is."""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from random import Random
from typing import Any, ClassVar

from exposure_bias.base.errors import UserError
from exposure_bias.base.importing import import_file, only_subclass


class Source(ABC):
    """Pairs that are made by code. Each record is read as if it were a line of a JSON Lines file."""

    extra_tests: ClassVar[Sequence[str]] = ()  # the names of further test sets, such as harder ones

    @abstractmethod
    def records(self, split: str, random: Random) -> Iterable[Mapping[str, Any]]:
        """`split` is train, valid, test or one of `extra_tests`. `random` is seeded by it and by `corpus.seed`."""


def source_class(file: str) -> type[Source]:
    found = only_subclass(import_file(Path(file)), Source, file)  # type: ignore[type-abstract]
    if found.__abstractmethods__ or isinstance(found.extra_tests, str):
        raise UserError(
            f"{file}: {found.__name__} needs a method records(self, split, random). `extra_tests` is a list."
        )
    return found
