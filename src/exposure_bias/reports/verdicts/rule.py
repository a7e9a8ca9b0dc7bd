"""The one rule behind every interval and verdict. `docs/verdicts.md` states it.

Seeds and test items are crossed random effects. Each of the two variances gets its own critical value (Banerjee 1961),
corrected for the number of comparisons (Bonferroni).
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from exposure_bias.reports.render.table import number

ALPHA = 0.05
QUARTILE = 0.75  # of a table's seed variances, which gives each its floor
AS_GOOD, UNCLEAR = "as good", "cannot tell"

Floats = NDArray[np.float64]


class Evidence(NamedTuple):
    """About one difference. Each variance is that of its mean. The fields may be arrays, with a value for each row."""

    mean: float
    seeds: int
    seed_variance: float
    items: float  # or groups of them. Where those differ in size, the number that they are worth
    item_variance: float

    @classmethod
    def of(cls, by_seed: ArrayLike, by_item: ArrayLike | None = None) -> "Evidence":
        """`by_item` has a line for each seed, whose spread is that of the test items."""
        means = np.asarray(by_seed, float)
        table = means[:, None] if by_item is None else np.asarray(by_item, float)
        seeds, items = table.shape
        rest = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
        noise = float(np.square(rest).sum()) / max(1, (seeds - 1) * (items - 1)) / table.size  # it is in both variances
        over_seeds, over_items = _variance_of_mean(means), _variance_of_mean(table.mean(0))
        return cls(float(means.mean()), seeds, max(over_seeds, noise), items, max(0, over_items - noise))

    @classmethod
    def of_scores(
        cls, by_seed: ArrayLike, ours: Floats, theirs: Floats, groups: ArrayLike | None = None, out_of: float = 1
    ) -> "Evidence":
        """From two rows' scores [seeds, items]. Items with the same number in `groups` are not independent."""
        gaps = ours - theirs
        sizes = (
            np.ones(gaps.shape[1])
            if groups is None
            else np.bincount(groups := np.unique(groups, return_inverse=True)[1])
        )
        jump = _unseen_jump(ours, theirs, gaps, out_of)
        if groups is not None:  # the jackknife's pseudo-values, which for groups of one size are their means
            means = gaps.mean(1, keepdims=True)
            sums = np.array([np.bincount(groups, line) for line in gaps - means])
            gaps = means + (len(sizes) - 1) * sums / np.maximum(1, sizes.sum() - sizes)
        found, units = cls.of(by_seed, gaps), sizes.sum() ** 2 / np.square(sizes).sum()
        return found._replace(items=units, item_variance=found.item_variance + 2 * (jump / units) ** 2 * (units > 1))


def _unseen_jump(ours: Floats, theirs: Floats, gaps: Floats, out_of: float) -> float:
    """How far an item that the test set lacks may differ, where the spread of the others cannot show that.

    So it is for right or wrong, and wherever most items tie. As in Bonett and Price (2012), the variance then gets
    one imagined item that each row wins.
    """
    low, high = min(ours.min(), theirs.min()), max(ours.max(), theirs.max())
    if (
        all(((side == low) | (side == high)).all() for side in (ours, theirs))
        or (gaps == 0).mean() >= 0.5
        or np.ptp(gaps) <= 1e-9 * (high - low)
    ):
        return float(high - low) or max(out_of, abs(high))
    return 0


def _variance_of_mean(values: Floats) -> float:
    return float(values.var(ddof=1)) / len(values) if len(values) > 1 else 0


class Interval(NamedTuple):
    """Where nothing varies, as with one seed and no test items, there is no interval, and both ends are NaN."""

    mean: float
    low: float
    high: float
    p: float = math.nan  # corrected: it is below ALPHA just when the interval excludes zero

    @property
    def sign(self) -> int:
        """-1 or 1 if the whole interval lies on that side of zero, otherwise 0."""
        return -1 if self.high < 0 else 1 if self.low > 0 else 0

    def is_within(self, effect: float | None) -> bool:
        return effect is not None and -effect < self.low and self.high < effect

    def reading(self, better: str | None, effect: float | None = None) -> str:
        """`better` is lower, higher, or None for a measure that is not simply better in one direction."""
        if self.is_within(effect):
            return AS_GOOD
        if not self.sign:
            return UNCLEAR
        side = "higher" if self.sign > 0 else "lower"
        return side if better is None else "better" if side == better else "worse"

    def show(self, decimals: int = 2) -> str:
        if math.isnan(self.mean):
            return "undefined"
        ends = f"{number(self.low, decimals)} to {number(self.high, decimals)}"
        return f"{number(self.mean, decimals)} ({'no interval' if math.isnan(self.low) else ends})"


def intervals(table: Sequence[Evidence]) -> list[Interval]:
    """For the comparisons of one table. They hold together with a probability of 1 - ALPHA."""
    if not table:
        return []
    means, seeds, seed_variances, items, item_variances = np.array(floored(table), float).T

    def half_width(alpha: ArrayLike) -> Floats:
        return half_widths(seed_variances, seeds, item_variances, items, len(table), alpha)

    halves = np.where(seed_variances + item_variances > 0, half_width(ALPHA), np.nan)
    least, most = np.full(len(table), math.log(1e-16)), np.zeros(len(table))
    for _ in range(24):  # p is the level at which the interval just reaches zero
        middle = (least + most) / 2
        excludes = half_width(np.exp(middle)) < abs(means)
        least, most = np.where(excludes, least, middle), np.where(excludes, middle, most)
    columns = means, means - halves, means + halves, np.where(np.isnan(means + halves), np.nan, np.exp(most))
    return [Interval(*line) for line in np.array(columns).T.tolist()]


def floored(table: Sequence[Evidence]) -> list[Evidence]:
    """A few seeds can agree by chance, so no row's seed variance may lie below what the table makes typical."""
    varying = [each for each in table if each.seeds > 1 and not math.isnan(each.seed_variance)]
    if not varying:
        return list(table)
    least = float(floor_of(np.array([each.seed_variance for each in varying]), varying[0].seeds)[0])
    return [each._replace(seed_variance=max(each.seed_variance, least * (each.seeds > 1))) for each in table]


def floor_of(variances: Floats, seeds: int) -> Floats:
    """The last axis holds a table's rows. If their true variances are equal, this estimates that value."""
    from scipy.special import chdtri

    scale = min(1, (seeds - 1) / chdtri(seeds - 1, 1 - QUARTILE))
    return np.quantile(variances, QUARTILE, axis=-1, keepdims=True) * scale


def half_widths(
    seed_variances: ArrayLike,
    seeds: ArrayLike,
    item_variances: ArrayLike,
    items: ArrayLike,
    rows: int,
    alpha: ArrayLike = ALPHA,
) -> Floats:
    """The floor draws on all rows, so the seeds' degrees of freedom grow with their number."""
    from scipy.special import stdtrit

    tail = np.asarray(alpha) / (2 * rows)
    of_seeds = stdtrit(np.maximum(1, np.asarray(seeds) - 1) * rows ** (1 / 3), tail)
    of_items = stdtrit(np.maximum(1, np.asarray(items) - 1), tail)
    return np.sqrt(of_seeds**2 * np.asarray(seed_variances) + of_items**2 * np.asarray(item_variances))


def statement(seeds: int, rows: int, items: str | None) -> str:
    """For a caption. `items` names what the scores are means over."""
    sources = [*([f"{seeds} seeds"] if seeds > 1 else []), *([f"the choice of {items}"] if items else [])]
    if not sources:
        return "With one seed there is no interval."
    corrected = f", and for the {rows} rows that are compared" if rows > 1 else ""
    return f"The {1 - ALPHA:.0%} interval allows for {' and '.join(sources)}{corrected}."
