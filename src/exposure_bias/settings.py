"""What every settings class is built from. Each class stands beside the code that uses it."""

import difflib
import reprlib
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Annotated, Any, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationError,
    ValidationInfo,
    model_validator,
)
from pydantic.fields import FieldInfo

T = TypeVar("T")
S = TypeVar("S", bound="Section")


@dataclass(frozen=True)
class Was:
    """Marks a setting whose default has changed. A file of format 1 that leaves it out gets this value."""

    value: Any


class Added(Was):
    """Marks a setting that the first release lacked. With this value it does what that release did, and it then
    stays out of a job's digest, so that adding a setting renames no run."""


class Unnamed:
    """Marks a setting that cannot change a result, such as a path. It stays out of a job's digest."""


class Section(BaseModel):
    """Frozen, validated settings. An unknown key is refused."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _check_keys(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, dict):
            return data
        if cls.model_config.get("extra") != "allow":
            refuse_unknown(data, list(cls.model_fields))
        if info.context and info.context["format"] == 1:
            marks = {name: _mark(field, Was) for name, field in cls.model_fields.items()}
            return {name: mark.value for name, mark in marks.items() if mark} | data
        return data

    def part(self, kind: type[S]) -> S:
        """Those of these settings that a smaller class has too."""
        return kind(**{name: getattr(self, name) for name in kind.model_fields})

    @classmethod
    def from_identity(cls, identity: dict[str, Any]) -> Self:
        """The reverse of `identity`, for a class with no sections inside it."""
        return cls.model_validate(identity, context={"format": 1})

    def overridden(self, changes: dict[str, Any]) -> Self:
        return self.model_validate(self.model_dump() | changes)

    def identity(self) -> dict[str, Any]:
        """The settings that decide a result, as flat JSON: what a job is named by, and what `job.json` shows."""
        flat: dict[str, Any] = {}
        for name, field in type(self).model_fields.items():
            value, added = getattr(self, name), _mark(field, Added)
            if _mark(field, Unnamed) or (added and value == added.value):
                continue
            entries = value.identity() if isinstance(value, Section) else {name: _as_json(value)}
            if shared := entries.keys() & flat.keys():
                raise TypeError(f"{type(self).__name__} holds two settings named {shared}.")
            flat |= entries
        return flat


def _mark(field: FieldInfo, kind: type[T]) -> T | None:
    return next((mark for mark in field.metadata if isinstance(mark, kind)), None)


def _as_json(value: Any) -> Any:
    if isinstance(value, Section):
        return value.identity()
    if isinstance(value, dict):
        return {key: _as_json(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_as_json(item) for item in value]
    return value


def subsection() -> Any:
    """The default of a section that may be left out: all its own defaults, for the file's format."""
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
Share = Annotated[float, Field(ge=0, lt=1), BeforeValidator(_number)]
Several = Annotated[list[T], Field(min_length=1, max_length=10_000), AfterValidator(distinct)]
Text = Annotated[str, Field(min_length=1)]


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
