"""What a training method is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

    from exposure_bias.methods.step import Step


@dataclass(frozen=True)
class Loss:
    """A batch's loss, summed over its sentences, and counters to follow over training.

    A counter is a numerator and a denominator. Each is summed between two evaluations, and their ratio logged.
    """

    total: Tensor
    counters: dict[str, tuple[Tensor | float, Tensor | float]] = field(default_factory=dict)


class Method(ABC):
    """A frozen dataclass whose fields are a row's settings. Refuse a bad one with ValueError in `__post_init__`."""

    @abstractmethod
    def loss(self, step: Step) -> Loss:
        """Turn one batch into a loss. The loop adds the KL term, and averages over sentences."""
