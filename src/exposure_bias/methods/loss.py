"""What a training method returns."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Loss:
    """A batch's loss, summed over its sentences, and counters to follow over training.

    A counter is a numerator and a denominator. Each is summed between two evaluations, and their ratio logged.
    """

    total: Tensor
    counters: dict[str, tuple[Tensor | float, Tensor | float]] = field(default_factory=dict)
