"""Entropy-regularised policy optimisation: equation 12 of Schmidt (2019).

    w_t ~ softmax((alpha * log p(w | w_<t, z) + cos(w, gold_t)) / (alpha + beta))
    loss = -sum_t log p(w_t | w_<t, z)

The paper prints p where its footnote 6 means log p. `gold_share` may stand in for beta: alpha + beta is then
the temperature at which the reward alone gives that share.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.base.errors import UserError
from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class ERPO(Method):
    needs = Needs(temperature=("alpha", "beta"))
    is_replayable = True

    alpha: float
    beta: float | None = None
    gold_share: float | None = None

    def __post_init__(self) -> None:
        if self.alpha < 0:
            raise ValueError(f"alpha must be 0 or more, not {self.alpha}")
        if (self.beta is None) == (self.gold_share is None):
            raise ValueError("give exactly one of beta and gold_share")
        if self.beta is not None and self.beta <= 0:
            raise ValueError(f"beta must be above 0, not {self.beta}")
        if self.gold_share is not None and not 0 < self.gold_share < 1:
            raise ValueError(f"gold_share must be above 0 and below 1, not {self.gold_share}")

    def loss(self, step: Step) -> Loss:
        beta = self.beta or step.temperature_for(self.gold_share or 0) - self.alpha
        if beta <= 0:
            raise UserError(f"A gold share of {self.gold_share} needs an alpha below {beta + self.alpha:.4f}.")
        drawn = step.draw_from_reward(self.alpha + beta, model_weight=self.alpha)
        return step.loss(context=drawn, targets=drawn)
