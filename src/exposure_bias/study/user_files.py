"""A user's files as inputs: their checksums, those that fields of the type `Path` name, and kinds of model."""

import dataclasses
import inspect
from collections.abc import Iterator
from functools import cache
from pathlib import Path, PurePath
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import sha256
from exposure_bias.base.importing import adapter_for, import_file, subclasses_in
from exposure_bias.base.settings import refuse_unknown
from exposure_bias.data import locations
from exposure_bias.data.settings import Origin
from exposure_bias.modeling.measures.base import Measure
from exposure_bias.modeling.models.base import model_class
from exposure_bias.modeling.models.settings import ModelSettings


def local_files(setting: str, source: str, companions: str | None = None) -> Origin:
    try:
        files, strays = locations.find_files(source)
        if companions:
            files += sorted(files[0].parent.glob(files[0].name + companions))
        return Origin(sha256=list(map(sha256, files)), paths=list(map(str, files)), strays=list(map(str, strays)))
    except (UserError, OSError) as error:
        raise UserError(f"`{setting}`: {error}") from error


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


def checksums_of_measures(file: str) -> dict[str, str]:
    return {
        path: sha for each in subclasses_in(import_file(Path(file)), Measure) for path, sha in checksums(each).items()
    }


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


class OwnModels:
    """Each file is imported once."""

    def __init__(self) -> None:
        self._class = cache(model_class)
        self._adapter = cache(lambda file: adapter_for(self._class(file)))
        self._files: dict[str, dict[str, str]] = {}

    def settings(self, model: ModelSettings) -> dict[str, Any]:
        """The fields of its class, with their defaults."""
        return self._adapter(model.kind).dump_python(self._checked(model), mode="json")

    def files(self, model: ModelSettings) -> dict[str, str]:
        """The checksums of the files that those fields name."""
        if (key := model.model_dump_json()) not in self._files:
            self._files[key] = checksums(self._checked(model)) if model.file else {}
        return self._files[key]

    def _checked(self, model: ModelSettings) -> Any:
        fields = [field.name for field in dataclasses.fields(self._class(model.kind))]
        refuse_unknown(model.own, [*ModelSettings.model_fields, *fields])
        return self._adapter(model.kind).validate_python(model.own)
