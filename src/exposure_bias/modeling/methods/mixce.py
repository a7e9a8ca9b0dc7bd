"""MixCE (Zhang et al. 2023): forward cross-entropy, mixed with an approximation of the reverse one.

    loss_t = -(eta + (1 - eta) * sg(p)) * log p

p is the probability of the gold word, and sg stops the gradient.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class MixCE(Method):
    needs = Needs(vectors=False)

    eta: float = 0.5

    def __post_init__(self) -> None:
        if not 0 <= self.eta <= 1:
            raise ValueError(f"eta must be between 0 and 1, not {self.eta}")

    def loss(self, step: Step) -> Loss:
        return step.loss(context=step.gold, targets=step.gold, weights=lambda p: self.eta + (1 - self.eta) * p)
