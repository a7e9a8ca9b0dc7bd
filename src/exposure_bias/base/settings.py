"""What every settings class is built from. Each class stands beside the code that uses it."""

import difflib
import reprlib
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    model_validator,
)

T = TypeVar("T")
S = TypeVar("S", bound="Section")


class Unnamed:
    """Marks a setting that cannot change a result, such as a path. It stays out of a job's digest."""


class Section(BaseModel):
    """Frozen, validated settings. An unknown key is refused."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config.get("extra") != "allow":
            refuse_unknown(data, list(cls.model_fields))
        return data

    def part(self, kind: type[S]) -> S:
        """Those of these settings that a smaller class has too."""
        return kind(**{name: getattr(self, name) for name in kind.model_fields})

    def overridden(self, changes: dict[str, Any]) -> Self:
        return self.model_validate(self.model_dump() | changes)

    def identity(self) -> dict[str, Any]:
        """The settings that decide a result, as flat JSON: what a job is named by, and what `job.json` shows.

        One that is null is left out, so adding a setting whose default is null renames no job.
        """
        flat: dict[str, Any] = {}
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if value is None or any(isinstance(mark, Unnamed) for mark in field.metadata):
                continue
            entries = value.identity() if isinstance(value, Section) else {name: _as_json(value)}
            if shared := entries.keys() & flat.keys():
                raise TypeError(f"{type(self).__name__} holds two settings named {shared}.")
            flat |= entries
        return flat


def _as_json(value: Any) -> Any:
    if isinstance(value, Section):
        return value.identity()
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return value


def subsection() -> Any:
    """The default of a section that may be left out: all its own defaults."""
    return Field(default_factory=dict, validate_default=True)


def refuse_unknown(keys: Iterable[Any], allowed: list[str]) -> None:
    for key in keys:
        if key not in allowed:
            close = difflib.get_close_matches(str(key), allowed, 1)
            hint = f" Did you mean '{close[0]}'?" if close else ""
            raise ValueError(f"'{key}' is not a setting here.{hint} Allowed: {', '.join(allowed)}")


def distinct(values: list[T]) -> list[T]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value} is listed twice")
    return values


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


def usable_path(text: str) -> str:
    try:
        Path(text).expanduser().exists()
    except (OSError, RuntimeError) as error:  # the second is for a ~user who does not exist
        raise ValueError(f"{reprlib.repr(text)} cannot be a path: {getattr(error, 'strerror', error)}") from error
    return text


MAX_UNITS = 16_384  # of a layer
MAX_BEAM = 10_000
MAX_SAMPLES = 10_000_000

Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
Units = Annotated[int, Field(ge=1, le=MAX_UNITS), BeforeValidator(_number)]
BeamWidth = Annotated[int, Field(ge=1, le=MAX_BEAM), BeforeValidator(_number)]
Samples = Annotated[int, Field(ge=1, le=MAX_SAMPLES), BeforeValidator(_number)]
Seed = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_number)]
NonNegative = Annotated[float, Field(ge=0, allow_inf_nan=False), BeforeValidator(_number)]
LengthPenalty = Annotated[float, Field(ge=0, le=10), BeforeValidator(_number)]
Share = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_number)]
Several = Annotated[list[T], Field(min_length=1, max_length=10_000), AfterValidator(distinct)]
Text = Annotated[str, Field(min_length=1)]
PathText = Annotated[Text, AfterValidator(usable_path)]


def explain(error: ValidationError, within: tuple[str, ...] = ()) -> str:
    """One line for each fault: the setting's name, then what is allowed."""
    lines = []
    for fault in error.errors():
        if fault["type"] == "missing":
            message = "is missing"
        elif fault["type"] == "value_error":
            message = fault["msg"].removeprefix("Value error, ")
        elif fault["type"] == "model_type":
            message = f"should hold settings, as in {{name: value}}, not {fault['input']!r}"
        else:
            message = f"{fault['msg'].removeprefix('Input ')}, not {reprlib.repr(fault['input'])}"
        name = ".".join(map(str, (*within, *fault["loc"])))
        lines.append(f"  {name}: {message}" if name else f"  {message}")
    return "\n".join(lines)
