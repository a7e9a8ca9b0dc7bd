"""The sentences and the learning rate of each step. Both follow from the run's history, so resuming needs no more."""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, count

from exposure_bias.data.corpus import Ids
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.training.settings import LoopSettings


def rate_factor(
    settings: LoopSettings, step: int, steps_per_epoch: int, validation: Sequence[float], operations: int | None = None
) -> float:
    """What the learning rate is multiplied by at `step`, counted from 0. `validation` is the criterion so far."""
    factor = min(1, (step + 1) / settings.warmup_steps) if settings.warmup_steps else 1.0
    if settings.schedule == "cosine":
        angle = math.pi * step / settings.total_steps(steps_per_epoch)
        return factor * (1 + math.cos(max(angle, math.pi * settings.share_of_operations(operations)))) / 2
    if settings.schedule == "plateau":
        best_before = accumulate(validation, min)
        return factor / 2 ** sum(value >= best for value, best in zip(validation[1:], best_before, strict=False))
    return factor


def batches(sentences: int, size: int, seed: int, first: int = 0) -> Iterator[tuple[Ids, int, float]]:
    """From step `first` on and without end: the sentences of each step, its number, and the same in epochs."""
    per_epoch = math.ceil(sentences / size)
    for epoch in count(first // per_epoch):
        order = randomness.stream(seed, "order", epoch).permutation(sentences)
        for step in range(max(first, epoch * per_epoch), (epoch + 1) * per_epoch):
            yield order[step % per_epoch * size :][:size], step, step / per_epoch
