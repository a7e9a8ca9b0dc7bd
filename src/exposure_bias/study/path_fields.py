"""The files that a user's method or measure names in its fields of type `Path`."""

import dataclasses
import inspect
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from exposure_bias.errors import UserError
from exposure_bias.study.data import local_files


def checksums(holder: object) -> dict[str, str]:
    """`holder` is a method, or the class of a measure. A folder stands for the files in it."""
    found: dict[str, str] = {}
    for name, value in _fields(holder).items():
        for path in _paths(value):
            try:
                found |= local_files(name, str(path)).checksums()
            except UserError as error:
                raise UserError(f"`{name}` is a Path, and so an input, but there is no file at '{path}'.") from error
    return found


def _fields(holder: object) -> dict[str, Any]:
    kind = holder if isinstance(holder, type) else type(holder)
    return {name: getattr(holder, name, None) for base in kind.__mro__ for name in inspect.get_annotations(base)}


def _paths(value: Any) -> Iterator[PurePath]:
    if isinstance(value, PurePath):
        yield value
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        yield from _paths(_fields(value))
    elif isinstance(value, dict | list | tuple | set | frozenset):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _paths(item)
