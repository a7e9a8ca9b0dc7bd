"""TaiLr (Ji et al. 2023), which minimises a bound on the total variation distance.

    loss_t = -sg(max(floor, p / (gamma + (1 - gamma) * p))) * log p

p is the probability of the gold word, and sg stops the gradient. The defaults are the authors': those for
open-ended text, and on pairs those for translation.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from torch import Tensor

    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class TaiLr(Method):
    needs = Needs(vectors=False)

    gamma: float | None = None
    floor: float | None = None

    def __post_init__(self) -> None:
        for name, value in (("gamma", self.gamma), ("floor", self.floor)):
            if value is not None and not 0 <= value <= 1:
                raise ValueError(f"{name} must be between 0 and 1, not {value}")

    def loss(self, step: Step) -> Loss:
        gamma, floor = (0.1, 0.3) if step.has_inputs else (1e-7, 0.2)
        gamma, floor = gamma if self.gamma is None else self.gamma, floor if self.floor is None else self.floor

        def weight(p: Tensor) -> Tensor:
            return (p / (gamma + (1 - gamma) * p)).clamp_min(floor)

        return step.loss(context=step.gold, targets=step.gold, weights=weight)
