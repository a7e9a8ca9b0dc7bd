"""Scheduled sampling (Bengio et al. 2015).

    c_t = gold_t with probability `keep`, else drawn from p(. | c_<t, z)
    loss = -sum_t log p(gold_t | c_<t, z)

As in Schmidt (2019), the probability is fixed. With `decay` it instead falls linearly from 1 to `keep` over that many
epochs. The end symbol is never drawn, since the sentence goes on.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class ScheduledSampling(Method):
    needs = Needs(vectors=False)

    keep: float
    decay: float = 0.0

    def __post_init__(self) -> None:
        if not 0 <= self.keep <= 1:
            raise ValueError(f"keep must be between 0 and 1, not {self.keep}")
        if self.decay < 0:
            raise ValueError(f"decay must be 0 or more epochs, not {self.decay}")

    @property
    def is_replayable(self) -> bool:
        return not self.decay

    def loss(self, step: Step) -> Loss:
        progress = min(1, step.epoch / self.decay) if self.decay else 1
        context = step.draw_from_model((1 - self.keep) * progress)
        return step.loss(context=context, targets=step.gold)
