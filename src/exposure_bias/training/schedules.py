"""The learning rate over a run. It is a function of the run's history, so resuming needs nothing more."""

import math
from collections.abc import Sequence
from itertools import accumulate

from exposure_bias.training.settings import LoopSettings


def rate_factor(settings: LoopSettings, step: int, steps_per_epoch: int, validation: Sequence[float]) -> float:
    """What the learning rate is multiplied by at `step`, counted from 0. `validation` is the criterion so far."""
    factor = min(1, (step + 1) / settings.warmup_steps) if settings.warmup_steps else 1.0
    if settings.schedule == "cosine":
        return factor * (1 + math.cos(math.pi * step / settings.total_steps(steps_per_epoch))) / 2
    if settings.schedule == "plateau":
        best_before = accumulate(validation, min)
        return factor / 2 ** sum(value >= best for value, best in zip(validation[1:], best_before, strict=False))
    return factor
