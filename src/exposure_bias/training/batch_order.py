"""Which sentences each training step gets."""

import math
from collections.abc import Iterator
from itertools import count

from exposure_bias.data.corpus import Ids
from exposure_bias.training import randomness


def batches(sentences: int, size: int, seed: int, first: int = 0) -> Iterator[tuple[Ids, int, float]]:
    """From step `first` on and without end: the sentences of each step, its number, and the same in epochs."""
    per_epoch = math.ceil(sentences / size)
    for epoch in count(first // per_epoch):
        order = randomness.stream(seed, "order", epoch).permutation(sentences)
        for step in range(max(first, epoch * per_epoch), (epoch + 1) * per_epoch):
            yield order[step % per_epoch * size :][:size], step, step / per_epoch
