"""The section `tune`: the points that each row tries, and where the row stands among them."""

import math
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, model_validator

from exposure_bias.base.settings import Count, Section, Seed, Several, Text
from exposure_bias.data.locations import short_name
from exposure_bias.reports.listing import on_task
from exposure_bias.study.row_settings import RowSettings
from exposure_bias.study.rows import SECTIONS, Row

# Halton's sequence has a base for each setting. Faure and Lemieux (2009) multiply its digits, for a better spread.
_BASES = {2: 1, 3: 1, 5: 3, 7: 3, 11: 4, 13: 9, 17: 7, 19: 5, 23: 9, 29: 18, 31: 18, 37: 8}
_EDGE = 0.1  # the share of a range at each of its ends

Point = dict[str, Any]
Ends = tuple[Annotated[float, Field(allow_inf_nan=False)], Annotated[float, Field(allow_inf_nan=False)]]


class Range(Section):
    """[low, high] is short for {linear: [low, high]}."""

    linear: Ends | None = None
    log: Ends | None = None
    choice: Several[Any] | None = None

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        ends = self.linear or self.log
        if len(self.model_dump(exclude_none=True)) != 1 or (ends and not ends[0] < ends[1]):
            raise ValueError("write [LOW, HIGH], {log: [LOW, HIGH]} or {choice: [A, B, C]}")
        if self.log and self.log[0] <= 0:
            raise ValueError("a logarithmic range must lie above 0")
        return self

    def at(self, share: float) -> Any:
        if self.choice:
            return self.choice[int(share * len(self.choice))]
        low, high = self.linear or self.log or (0, 1)
        value = low * (high / low) ** share if self.log else low + share * (high - low)
        width = 10 ** math.floor(math.log10(min(high - low, value) if self.log else high - low))
        return round(value, 2 - round(math.log10(width)))  # short enough to be written into a row

    def is_edge(self, value: Any) -> bool:
        if self.choice:
            return _is_outermost(value, self.choice)
        return value > self.at(1 - _EDGE) or (value < self.at(_EDGE) and self.at(0) != 0)

    def __str__(self) -> str:
        low, high = self.linear or self.log or (0, 1)
        return (
            ", ".join(short_name(str(each)) for each in self.choice)
            if self.choice
            else f"{low:g} to {high:g}{' (log)' * bool(self.log)}"
        )


AnyRange = Annotated[Range, BeforeValidator(lambda value: {"linear": value} if isinstance(value, list) else value)]


class Tuning(Section):
    """The section `tune` is one of these, or a list of them."""

    row: Text | None = None  # without it, this is for all rows
    grid: dict[str, Several[Any]] = {}
    ranges: dict[str, AnyRange] = {}
    trials: Annotated[Count, Field(le=2000)] | None = None  # over the ranges
    seeds: Several[Seed] | None = None  # by default the study's
    tasks: Several[Text] | None = None  # by default all


@dataclass(frozen=True)
class Search:
    """Of one row: every point of a grid, or so many quasi-random trials over ranges."""

    grid: dict[str, list[Any]]
    ranges: dict[str, Range]
    trials: int | None
    seeds: list[int] | None
    tasks: list[str]  # a study without tasks has one, whose name is empty

    @property
    def size(self) -> int:
        return self.trials if self.ranges and self.trials else math.prod(map(len, self.grid.values()))

    @cached_property
    def points(self) -> list[Point]:
        """With more trials, the first ones stay the same."""
        if not self.ranges:
            return [dict(zip(self.grid, values, strict=True)) for values in product(*self.grid.values())]
        settings = list(zip(self.ranges.items(), _BASES, strict=False))
        return [{name: each.at(_halton(n, base)) for (name, each), base in settings} for n in range(1, self.size + 1)]

    @property
    def space(self) -> dict[str, str]:
        """In words, by setting."""
        return {name: str(each) for name, each in (self.ranges or self._as_choices).items()}

    @property
    def _as_choices(self) -> dict[str, Range]:
        return {name: Range(choice=values) for name, values in self.grid.items()}

    def edges(self, point: Point) -> list[str]:
        """The settings in which a better point may lie beyond the search."""
        return [name for name, each in (self.ranges or self._as_choices).items() if each.is_edge(point[name])]

    def place_of(self, row: Row, settings: RowSettings) -> dict[str, Any]:
        """What a report says of the row's tuning. Nothing, unless the row is one of the points."""
        values = row.written() | {
            "corpus": settings.corpus_of(row).model_dump(),
            "model": settings.model_of(row).model_dump(),
            # A setting that the method has no use for, as MRT has none for label smoothing, counts as it is written.
            "training": settings.training_of(row).model_dump() | row.overrides("training"),
        }
        if (point := {name: _at(values, name) for name in self.space}) not in self.points:
            return {}
        shared = {repr([value for name, value in each.items() if _is_shared(name)]) for each in self.points}
        return {"trials": self.size, "shared_trials": len(shared), "edges": self.edges(point)}


def by_row(tunings: list[Tuning], settings: RowSettings) -> dict[str, Search]:
    """What is for all rows is joined with each row's own. A search whose row is gone is left to the target `tune`."""
    named = [tuning.row for tuning in tunings]
    for key in named:
        if named.count(key) > 1:
            raise ValueError(f"`tune` has two entries for {f'the row {key}' if key else 'all rows'}. Join them")
    own = {tuning.row: tuning for tuning in tunings}
    shared = own.pop(None, Tuning())
    if others := [name for name in (*shared.grid, *shared.ranges) if not _is_shared(name)]:
        raise ValueError(f"`tune`: {others[0]} is a method's own setting, so it needs a `row`")
    keys = dict.fromkeys([*(_compared(settings) if shared.grid or shared.ranges else ()), *map(str, own)])
    if tunings and not keys:
        raise ValueError("`tune` needs a `grid`, or `ranges` and `trials`")
    tasks = list(settings.tasks or [""])
    if unknown := [task for tuning in tunings for task in tuning.tasks or () if task not in tasks]:
        raise ValueError(f"`tune`: the section `tasks` has no task '{unknown[0]}'")
    return {key: _joined(key, shared, own.get(key, Tuning()), tasks) for key in keys}


def _compared(settings: RowSettings) -> list[str]:
    """The trained rows, but for a teacher or a start that takes no part in a verdict."""
    rows = settings.written_rows
    baselines = {key: settings.baseline_of(on_task(key, row.task)) for key, row in rows.items()}
    judged = {on_task(key, "") for pair in baselines.items() if pair[1] for key in pair if key}
    serving = {on_task(key, "") for row in rows.values() for key in (row.start_key, *row.teacher_keys.values()) if key}
    return [key for key, row in rows.items() if row.is_trained and (key in judged or key not in serving)]


def _joined(key: str, shared: Tuning, own: Tuning, tasks: list[str]) -> Search:
    """The shared settings come first, so that they have the same values in every row's trials."""
    search = Search(
        shared.grid | own.grid,
        shared.ranges | own.ranges,
        own.trials or shared.trials,
        own.seeds or shared.seeds,
        list(dict.fromkeys(own.tasks or shared.tasks or tasks)),
    )
    if bool(search.grid) == bool(search.ranges) or bool(search.ranges) != bool(search.trials):
        raise ValueError(f"`tune`: the row {key} needs either a `grid`, or `ranges` and `trials`")
    if len(search.ranges) > len(_BASES):
        raise ValueError(f"`tune`: the row {key} has {len(search.ranges)} ranges, and the limit is {len(_BASES)}")
    return search


def _halton(number: int, base: int) -> float:
    return 0 if not number else (number * _BASES[base] % base + _halton(number // base, base)) / base


def _is_outermost(value: Any, values: list[Any]) -> bool:
    """Nothing lies below 0."""
    numbers = {each for each in values if type(each) in (int, float)}
    return len(numbers) > 1 and value != 0 and type(value) in (int, float) and value in (min(numbers), max(numbers))


def _is_shared(name: str) -> bool:
    return "." in name and name.partition(".")[0] in SECTIONS


def _at(values: Any, name: str) -> Any:
    for key in name.split("."):
        values = values.get(key) if isinstance(values, dict) else None
    return values
