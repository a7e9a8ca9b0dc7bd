"""How many seeds a paired t test needs to detect an effect."""

import math
from bisect import bisect_left
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from exposure_bias.reports.parts.statistics import LEVEL

POWER = 0.8
MOST_SEEDS = 100_000


def seeds_needed(effect: float, sd: float) -> float:
    """For a power of 80%, if `sd` is the true standard deviation of the paired differences."""
    return _fewest(lambda seeds: float(_power(effect, np.array([sd]), seeds)[0]), sd)


def seeds_advised(effect: float, sd: float, pilot_seeds: int) -> float:
    """For a power of 80% on average, when `sd` is itself an estimate from a few seeds.

    Such an estimate is more often too low than too high, so `seeds_needed` then falls short. This averages the
    power over the true deviations that the estimate leaves open: sd^2 * df / sigma^2 has a chi-squared distribution.
    """
    from scipy.special import chdtri

    freedom = max(1, pilot_seeds - 1)
    deviations = sd * np.sqrt(freedom / chdtri(freedom, (np.arange(200) + 0.5) / 200))
    return _fewest(lambda seeds: float(_power(effect, deviations, seeds).mean()), sd)


def _power(effect: float, deviations: NDArray[np.float64], seeds: int) -> NDArray[np.float64]:
    """The chance that the two-sided interval excludes zero, on the effect's side."""
    from scipy.special import nctdtr, stdtrit

    shifts = effect * math.sqrt(seeds) / deviations
    missed = nctdtr(seeds - 1, shifts, stdtrit(seeds - 1, (1 + LEVEL) / 2))
    return 1 - np.nan_to_num(missed)  # it is NaN only far out in the tail


def _fewest(power: Callable[[int], float], sd: float) -> float:
    """NaN if there is no deviation to go by, and infinite beyond MOST_SEEDS."""
    if math.isnan(sd):
        return math.nan
    if sd == 0:
        return 2
    seeds = bisect_left(range(MOST_SEEDS + 1), True, lo=2, key=lambda seeds: power(seeds) >= POWER)
    return seeds if seeds <= MOST_SEEDS else math.inf
