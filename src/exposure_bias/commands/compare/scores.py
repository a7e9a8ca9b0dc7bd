"""`exposure_bias.compare`: from each item's scores to verdicts."""

import math
import warnings
from collections.abc import Hashable
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from exposure_bias.base.errors import UserError
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.verdicts import judging, rule
from exposure_bias.reports.verdicts.scores import ItemScores

COLUMNS = ["row", "seed", "item", "value"]


def compare(
    scores: pd.DataFrame, baseline: Hashable, *, better: str = "lower", effect: float | None = None
) -> pd.DataFrame:
    """Each row against the baseline, with the columns row, difference, low, high, p and reading.

    `scores` has the columns row, seed, item and value, with a value for every combination of the first three. `better`
    is lower or higher. A row is `as good` if its interval lies within `effect` of zero.
    """
    direction: Any = better
    lines = judged(*cube_of(scores), baseline, MeasureInfo("value", "value", direction, effect))
    if scores["seed"].nunique() == 1:
        warnings.warn("With one seed this compares two models, and not two methods.", stacklevel=2)
    return lines.rename(columns={"mean": "difference"})[["row", "difference", "low", "high", "p", "reading"]]


def judged(rows: list[Hashable], values: rule.Floats, baseline: Hashable, measure: MeasureInfo) -> pd.DataFrame:
    """`values` is [rows, seeds, items]."""
    if baseline not in rows:
        raise UserError(f"The baseline '{baseline}' is not among the rows: {', '.join(map(str, rows))}.")
    if len(rows) < 2 or values.shape[1:] == (1, 1):
        raise UserError("There is nothing to compare. It takes two rows, and two seeds or two items.")
    if measure.better not in ("lower", "higher") or not (measure.effect is None or 0 < measure.effect < math.inf):
        raise UserError(
            f"`better` must be lower or higher, and `effect` above 0, not {measure.better} and {measure.effect}."
        )
    table = (
        ItemScores(row, seed, measure, items.mean(), items)
        for row, seeds in zip(rows, values, strict=True)
        for seed, items in enumerate(seeds)
    )
    caveat = judging.Caveat(False, judging.ONE_SEED if values.shape[1] == 1 else "")
    return judging.judge(
        table, [judging.Comparison(row, baseline, row, baseline, caveat) for row in rows if row != baseline]
    )


def cube_of(scores: pd.DataFrame) -> tuple[list[Hashable], rule.Floats]:
    """The rows, and their values as [rows, seeds, items]."""
    if lacking := [name for name in COLUMNS if name not in scores]:
        raise UserError(f"The scores lack the column {lacking[0]}. They need {', '.join(COLUMNS)}.")
    if scores.empty or scores[COLUMNS[:3]].isna().any(axis=None):
        raise UserError("Every score needs its row, its seed and its item.")
    codes, names = zip(*(pd.factorize(scores[name]) for name in COLUMNS[:3]), strict=True)
    shape = tuple(map(len, names))
    if math.prod(shape) > 100 * len(scores):
        raise UserError("The rows were scored on different seeds or items. Each needs a value for all of them.")

    def named(places: NDArray[np.intp]) -> str:
        cells = zip(*np.unravel_index(places[:5], shape), strict=True)
        shown = "; ".join(
            f"row {names[0][row]}, seed {names[1][seed]}, item {names[2][item]}" for row, seed, item in cells
        )
        return shown + (f"; and {len(places) - 5:,} more" if len(places) > 5 else "")

    places = np.ravel_multi_index(codes, shape)
    numbers = pd.to_numeric(scores["value"], errors="coerce").to_numpy(float, na_value=np.nan)
    if (is_bad := ~np.isfinite(numbers)).any():
        value = scores["value"].to_numpy()[is_bad][0]
        raise UserError(
            f"A value must be a finite number with a decimal point, not '{value}': {named(places[is_bad])}."
        )
    counts = np.bincount(places, minlength=math.prod(shape))
    for fault, is_faulty in (("are missing", counts == 0), ("are given twice", counts > 1)):
        if is_faulty.any():
            raise UserError(f"These scores {fault}: {named(np.flatnonzero(is_faulty))}.")
    return list(names[0]), numbers[np.argsort(places)].reshape(shape)
