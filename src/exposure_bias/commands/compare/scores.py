"""`exposure_bias.compare`: from each item's scores to verdicts."""

import hashlib
import math
import re
import warnings
from collections.abc import Hashable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exposure_bias.base.errors import UserError
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.listing import ALL_TASKS
from exposure_bias.reports.verdicts import judging, rule
from exposure_bias.reports.verdicts.scores import ItemScores

MAX_SCORES = 30_000_000
KEYS = ("row", "seed", "item", "group", "task")
_SUMMARY = r"(?:total|sum|mean|average|avg|overall|median|std|sd)\.?"


class Cube(NamedTuple):
    """One measure's scores on one task."""

    rows: list[Hashable]
    values: rule.Floats  # [rows, seeds, items]
    groups: NDArray[np.intp] | None = None
    task: Hashable = ""
    untrained: frozenset[Hashable] = frozenset()  # the rows that are meant to be the same for every seed
    obstacle: str | None = None  # as in `ItemScores`


def compare(
    scores: pd.DataFrame, baseline: Hashable, *, better: str = "lower", effect: float | None = None
) -> pd.DataFrame:
    """Each row against the baseline, with the columns row, difference, low, high, p and reading.

    `scores` has the columns row, seed, item and value, with a value for every combination of the first three. In place
    of row and value it may have a column for each row. Items that share a `group` are not independent. With a column
    `task`, the result has one too, which is `all` for the verdict over the tasks.

    `better` is lower or higher. A row is `as good` if its interval lies within `effect` of zero.
    """
    direction: Any = better
    lines = judged(cubes_of(scores), baseline, MeasureInfo("value", "value", direction, effect))
    if any(judging.ONE_SEED in notes for notes in lines["notes"]):
        warnings.warn("With one seed this compares two models, and not two methods.", stacklevel=2)
    lines = lines.assign(row=lines["label"], difference=lines["mean"])
    return lines[["row", "difference", "low", "high", "p", "reading", *["task"] * ("task" in scores)]]


def judged(cubes: Sequence[Cube], baseline: Hashable, measure: MeasureInfo) -> pd.DataFrame:
    if measure.better not in ("lower", "higher") or not (measure.effect is None or 0 < measure.effect < math.inf):
        raise UserError(
            f"`better` must be lower or higher, and `effect` above 0, not {measure.better} and {measure.effect}."
        )
    for cube in cubes:
        if baseline not in cube.rows:
            raise UserError(f"The baseline '{baseline}' is not among the rows: {', '.join(map(str, cube.rows))}.")
        if len(cube.rows) < 2 or (cube.values.shape[1:] == (1, 1) and len(cubes) == 1):
            raise UserError("There is nothing to compare. It takes two rows, and two seeds or two items.")
    comparisons = [
        judging.Comparison(
            (row, cube.task),
            (baseline, cube.task),
            row,
            baseline,
            varies=not {row, baseline} <= cube.untrained,
            task=cube.task,
        )
        for cube in cubes
        for row in cube.rows
        if row != baseline
    ]
    return judging.judge((scores for cube in cubes for scores in _table(cube, measure)), comparisons)


def _table(cube: Cube, measure: MeasureInfo) -> Iterator[ItemScores]:
    for row, seeds in zip(cube.rows, cube.values, strict=True):
        first: dict[bytes, int] = {}  # the seed of each distinct run
        for seed, items in enumerate(seeds):
            may_be_copy = np.ptp(items) > 0 and row not in cube.untrained
            run = (
                first.setdefault(hashlib.sha256(np.ascontiguousarray(items).data).digest(), seed)
                if may_be_copy
                else seed
            )
            yield ItemScores(
                (row, cube.task), run, measure, items.mean(), items, obstacle=cube.obstacle, groups=cube.groups
            )


def cubes_of(scores: pd.DataFrame) -> list[Cube]:
    """One for each task."""
    if "value" not in scores and "row" not in scores:
        scores = _long(scores)
    if len(absent := [name for name in ("seed", "item") if name not in scores]) == 1 or "task" in scores:
        scores = scores.assign(**dict.fromkeys(absent, 1))
    if lacking := [name for name in ("row", "seed", "item", "value") if name not in scores]:
        raise UserError(f"The scores lack the column {lacking[0]}. They need row, seed, item and value.")
    refuse_too_many(len(scores))
    if scores.empty or any(scores[name].isna().any() for name in KEYS if name in scores):
        raise UserError("Every score needs its row, its seed and its item, and its group or task if any has one.")
    for name in (name for name in KEYS[1:] if name in scores and not pd.api.types.is_numeric_dtype(scores[name])):
        if (names := pd.Series(scores[name].unique(), dtype=str)).str.fullmatch(_SUMMARY, case=False).any():
            summary = names[names.str.fullmatch(_SUMMARY, case=False)].iloc[0]
            raise UserError(f"The {name} '{summary}' seems to sum up the others. Delete its lines, or rename it.")
    if "task" not in scores:
        return [_cube(scores, "")]
    if (scores["task"] == ALL_TASKS).any():
        raise UserError(f"No task may be named '{ALL_TASKS}', which stands for the verdict over the tasks.")
    cubes = [_cube(scores[scores["task"] == task], task) for task in scores["task"].unique()]
    for cube in cubes:
        if set(cube.rows) != set(cubes[0].rows) or cube.values.shape[1] != cubes[0].values.shape[1]:
            raise UserError(f"The tasks {cubes[0].task} and {cube.task} need the same rows, and as many seeds.")
    return cubes


def refuse_too_many(count: int) -> None:
    if count > MAX_SCORES:
        raise UserError(f"There are more than {MAX_SCORES:,} scores, which is the limit. Compare fewer rows at a time.")


def _long(wide: pd.DataFrame) -> pd.DataFrame:
    """From a column for each row, or one such as lm_seed2 for each run."""
    keys, columns = ([name for name in wide if (name in KEYS) == is_key] for is_key in (True, False))
    refuse_too_many(len(wide) * len(columns))
    for name in columns if len(wide) > 2 else ():
        if (pd.to_numeric(wide[name], errors="coerce").diff()[1:] == 1).all():
            raise UserError(f"The column {name} seems to number the lines. Call it item or seed.")
    runs = [re.fullmatch(r"(.+?)[ _.-](?:seed|run)[ _]?(\d+)", str(name), re.IGNORECASE) for name in columns]
    places = np.repeat(np.arange(len(columns), dtype=np.int32), len(wide))

    def repeated(values: Sequence[Hashable]) -> pd.Categorical:
        return pd.Categorical(values).take(places)

    long = {name: pd.Categorical(wide[name]).take(np.tile(np.arange(len(wide)), len(columns))) for name in keys}
    if "item" not in wide:  # then a line is a seed if it names one, and else an item
        long["item"] = pd.Categorical(np.tile(np.arange(len(wide)) * ("seed" not in wide) + 1, len(columns)))
    if "seed" not in wide and all(runs):
        long |= {name: repeated([run[at] for run in runs if run]) for at, name in enumerate(("row", "seed"), 1)}
    else:
        long = {"seed": repeated([1] * len(columns)), "row": repeated(columns)} | long
    return pd.DataFrame(long | {"value": wide[columns].to_numpy().ravel("F")}, copy=False)


def _cube(scores: pd.DataFrame, task: Hashable) -> Cube:
    places, names = np.zeros(len(scores), np.int64), list[Any]()
    for column in KEYS[:3]:
        codes, distinct = pd.factorize(scores[column])
        places, names = places * len(distinct) + codes, [*names, distinct]
    shape, of_task = tuple(map(len, names)), f"task {task}, " if task else ""
    if math.prod(shape) > 100 * len(scores):
        raise UserError("The rows were scored on different seeds or items. Each needs a value for all of them.")

    def named(faulty: NDArray[np.intp]) -> str:
        cells = zip(*np.unravel_index(faulty[:5], shape), strict=True)
        shown = (
            f"{of_task}row {names[0][row]}, seed {names[1][seed]}, item {names[2][item]}" for row, seed, item in cells
        )
        return "; ".join(shown) + (f"; and {len(faulty) - 5:,} more" if len(faulty) > 5 else "")

    numbers = pd.to_numeric(scores["value"], errors="coerce").to_numpy(float, na_value=np.nan)
    if (is_bad := ~np.isfinite(numbers)).any():
        value = scores["value"].to_numpy()[is_bad][0]
        raise UserError(f"A value must be a finite number, not '{value}': {named(places[is_bad])}.")
    values = np.full(math.prod(shape), np.nan)
    values[places] = numbers  # a line that is repeated counts once
    if (is_missing := np.isnan(values)).any():
        raise UserError(f"These scores are missing: {named(np.flatnonzero(is_missing))}.")
    if len(values) < len(numbers) and (differs := values[places] != numbers).any():
        raise UserError(f"These scores are given twice: {named(places[differs])}.")
    values = values.reshape(shape)
    groups = _declared_groups(scores["group"], codes, names[2]) if "group" in scores else _repeats(values)
    return Cube(list(names[0]), values, groups, task)


def _declared_groups(column: pd.Series, items: NDArray[np.intp], names: Any) -> NDArray[np.intp]:
    codes, groups = pd.factorize(column)[0], np.zeros(len(names), np.intp)
    groups[items] = codes
    if (differs := groups[items] != codes).any():
        raise UserError(f"The item {names[items[differs][0]]} is in two groups. Number the items through.")
    return groups


def _repeats(values: rule.Floats) -> NDArray[np.intp] | None:
    """Items that have the same scores in every run are one item, unless chance does that to coarse scores."""
    runs = values.reshape(-1, values.shape[2])
    groups = np.zeros(runs.shape[1], np.intp)
    for run in runs:
        codes, distinct = pd.factorize(run)
        if (groups := pd.factorize(groups * len(distinct) + codes)[0]).max() == len(groups) - 1:
            return None
    distinct_items = runs[:, np.unique(groups, return_index=True)[1]]
    is_plain = (np.ptp(runs, axis=0) == 0) | np.isin(runs, (runs.min(), runs.max())).all(0)  # as at a ceiling
    groups[is_plain] = groups.max() + 1 + np.arange(is_plain.sum())
    is_fine = len(np.unique(distinct_items)) > max(20, 0.9 * distinct_items.shape[1])
    return groups if is_fine else None
