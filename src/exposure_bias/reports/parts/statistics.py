"""Intervals over seeds."""

import math
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

from exposure_bias.reports.parts.document import number

LEVEL = 0.95


class Interval(NamedTuple):
    """With one seed there is no interval, and both ends are NaN."""

    mean: float
    low: float
    high: float

    @property
    def sign(self) -> int:
        """-1 or 1 if the whole interval lies on that side of zero, otherwise 0."""
        return -1 if self.high < 0 else 1 if self.low > 0 else 0

    def show(self, decimals: int = 2) -> str:
        if math.isnan(self.mean):
            return "undefined"
        ends = (
            "no interval" if math.isnan(self.low) else f"{number(self.low, decimals)} to {number(self.high, decimals)}"
        )
        return f"{number(self.mean, decimals)} ({ends})"


def t_interval(values: Iterable[float], level: float = LEVEL) -> Interval:
    """Student's interval for a mean. Given differences within seeds, it is the paired interval."""
    from scipy.special import stdtrit

    data = np.array(list(values), float)
    mean = float(data.mean())
    if len(data) < 2:
        return Interval(mean, math.nan, math.nan)
    half = float(stdtrit(len(data) - 1, (1 + level) / 2) * data.std(ddof=1) / math.sqrt(len(data)))
    return Interval(mean, mean - half, mean + half)
