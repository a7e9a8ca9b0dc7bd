"""How often the reward alone draws the gold word, as a function of the temperature.

RAML and ERPO work only while this share is high, and it depends on how well the vectors are spread.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exposure_bias.base.errors import UserError

_BINS = 2000  # to each unit of cosine


@dataclass(frozen=True)
class GoldShare:
    """The share, weighted by word frequency, on a fine grid of temperatures."""

    temperatures: list[float]
    shares: list[float]

    @classmethod
    def measure(cls, vectors: NDArray[Any], counts: NDArray[Any]) -> "GoldShare":
        """Take unit vectors of the words that can be drawn. A histogram of cosines serves every temperature."""
        temperatures = np.geomspace(0.005, 5, 400)
        weights = np.exp(-np.arange(2 * _BINS + 1)[:, None] / _BINS / temperatures)  # [bins, temperatures]
        total = np.zeros_like(temperatures)
        used = np.flatnonzero(counts)  # a small corpus has few of a pretrained model's tokens
        for start in range(0, len(used), 256):
            words = used[start : start + 256]
            distances = 1 - vectors[words] @ vectors.T
            bins = np.rint(distances * _BINS).astype(np.intp).clip(0, 2 * _BINS)
            histograms = np.stack([np.bincount(row, minlength=2 * _BINS + 1) for row in bins])
            total += counts[words] @ (1 / (histograms @ weights))
        return cls(temperatures.tolist(), (total / counts.sum()).tolist())

    def at(self, temperature: float) -> float:
        return float(np.interp(temperature, self.temperatures, self.shares))

    def temperature_for(self, share: float) -> float:
        """The temperature at which the share is `share`, by bisection."""
        low, high = self.temperatures[0], self.temperatures[-1]
        if not self.at(high) <= share <= self.at(low):
            raise UserError(
                f"No temperature gives a gold share of {share}: with these vectors it lies between "
                f"{self.at(high):.4f} and {self.at(low):.4f}."
            )
        for _ in range(50):
            middle = (low + high) / 2
            low, high = (middle, high) if self.at(middle) > share else (low, middle)
        return low


ENOUGH = 0.95


def too_low(share: GoldShare, temperature: float, alpha: float = 0) -> str | None:
    """Say what is wrong and what would mend it, if the share at this temperature is too low."""
    if share.at(temperature) >= ENOUGH:
        return None
    restored = share.temperature_for(ENOUGH) - alpha if share.shares[0] >= ENOUGH else 0
    remedy = f"A {'beta' if alpha else 'temperature'} of {restored:.4f}" if restored > 0 else "No beta"
    return (
        f"the reward alone draws the gold word only {share.at(temperature):.0%} of the time, because the word "
        f"vectors lie too close together for a temperature of {temperature:.4g}. {remedy} would restore "
        f"{ENOUGH:.0%}. See also `vectors.normalization` and a row's `gold_share`."
    )
