"""How many seeds the rule needs to detect an effect, and whether the test set lets it."""

import math
from bisect import bisect_left

import numpy as np

from exposure_bias.reports.verdicts.rule import Evidence, floor_of, half_widths

POWER = 0.8
MOST_SEEDS = 10_000
_DRAWS = 4000


def seeds_advised(effect: float, pilot: Evidence, rows: int) -> float:
    """For a power of 80% in a table of like rows. NaN after one seed, and infinite if no number would do.

    A variance from a few seeds is more often too low than too high, so the power is averaged over the true variances
    that it leaves open.
    """
    from scipy.special import ndtr

    if pilot.seeds < 2 or math.isnan(pilot.seed_variance):
        return math.nan
    if items_lacking(effect, pilot, rows) > 1:
        return math.inf
    freedom = (pilot.seeds - 1) * rows ** (1 / 3)
    true = pilot.seed_variance * pilot.seeds * freedom / np.random.default_rng(0).chisquare(freedom, _DRAWS)

    def is_enough(seeds: int) -> bool:
        seen = np.random.default_rng(1).chisquare(seeds - 1, (_DRAWS, min(rows, 10))) / (seeds - 1)
        estimates = np.maximum(seen[:, 0], floor_of(seen, seeds)[:, 0]) * true / seeds
        halves = half_widths(estimates, seeds, pilot.item_variance, pilot.items, rows)
        return bool(ndtr((effect - halves) / np.sqrt(true / seeds + pilot.item_variance + 1e-300)).mean() >= POWER)

    seeds = bisect_left(range(MOST_SEEDS + 1), True, lo=2, key=is_enough)
    return seeds if seeds <= MOST_SEEDS else math.inf


def items_lacking(effect: float, pilot: Evidence, rows: int) -> float:
    """How many times as large the test set would have to be, even with endless seeds. Below 1 it is large enough."""
    from scipy.special import ndtri

    half = float(half_widths(0, 2, pilot.item_variance, pilot.items, rows))
    return ((half + float(ndtri(POWER)) * math.sqrt(pilot.item_variance)) / effect) ** 2
