"""The section `tune`: each row's grid, and where the row stands in it."""

import math
from collections.abc import Iterator
from itertools import product
from typing import Annotated, Any

from pydantic import Field

from exposure_bias.base.settings import Section, Several, Text
from exposure_bias.study.row_settings import RowSettings
from exposure_bias.study.rows import SECTIONS, Row

Grid = dict[str, list[Any]]


class Tuning(Section):
    """The section `tune` is one of these, or a list of them."""

    row: Text | None = None  # without it, the grid is every trained row's
    grid: Annotated[dict[str, Several[Any]], Field(min_length=1)]


def by_row(tunings: list[Tuning], rows: dict[str, Row]) -> dict[str, Grid]:
    """The shared grid is crossed with each row's own. A grid whose row is gone is left to the target `tune`."""
    named = [tuning.row for tuning in tunings]
    for key in named:
        if named.count(key) > 1:
            raise ValueError(f"`tune` has two grids for {f'the row {key}' if key else 'all rows'}. Join them")
    own = {tuning.row: tuning.grid for tuning in tunings}
    if (shared := own.pop(None, None)) is None:
        return {str(key): grid for key, grid in own.items()}
    if others := [name for name in shared if not _is_shared(name)]:
        raise ValueError(f"`tune.grid`: {others[0]} is a method's own setting, so its grid needs a `row`")
    return {
        key: shared | own.get(key, {}) for key in [*(key for key in rows if rows[key].is_trained), *filter(None, own)]
    }


def points(grid: Grid) -> Iterator[dict[str, Any]]:
    return (dict(zip(grid, values, strict=True)) for values in product(*grid.values()))


def size(grid: Grid) -> int:
    return math.prod(map(len, grid.values()))


def place_of(row: Row, grid: Grid, settings: RowSettings) -> dict[str, Any]:
    """What a report says of the row's tuning. Nothing, unless the row is a point of its grid."""
    values = row.written() | {
        "corpus": settings.corpus_of(row).model_dump(),
        "model": settings.model_of(row).model_dump(),
        "training": settings.training_of(row).model_dump(),
    }
    point = {name: _at(values, name) for name in grid}
    if not grid or any(value not in grid[name] for name, value in point.items()):
        return {}
    return {"trials": size({name: grid[name] for name in filter(_is_shared, grid)}), "edges": on_edge(grid, point)}


def on_edge(grid: dict[str, list[Any]], best: dict[str, Any]) -> list[str]:
    """The numeric settings in which the best point is the grid's first or last. Nothing lies below 0."""
    edges = []
    for name, value in best.items():
        values = {each for each in grid[name] if type(each) in (int, float)}
        if type(value) in (int, float) and len(values) > 1 and value in (min(values), max(values)) and value != 0:
            edges.append(name)
    return edges


def _is_shared(name: str) -> bool:
    return "." in name and name.partition(".")[0] in SECTIONS


def _at(values: Any, name: str) -> Any:
    for key in name.split("."):
        values = values.get(key) if isinstance(values, dict) else None
    return values
