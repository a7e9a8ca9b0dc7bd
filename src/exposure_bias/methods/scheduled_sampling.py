"""Scheduled sampling (Bengio et al. 2015), with a fixed probability in place of the schedule.

    c_t = gold_t with probability `keep`, else drawn from p(. | c_<t, z)
    loss = -sum_t log p(gold_t | c_<t, z)

The end symbol is never drawn, since the sentence goes on.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.methods.base import Loss, Method

if TYPE_CHECKING:
    from exposure_bias.methods.step import Step


@dataclass(frozen=True)
class ScheduledSampling(Method):
    keep: float

    def __post_init__(self) -> None:
        if not 0 <= self.keep <= 1:
            raise ValueError(f"keep must be between 0 and 1, not {self.keep}")

    def loss(self, step: Step) -> Loss:
        context = step.draw_from_model(1 - self.keep)
        return step.loss(context=context, targets=step.gold)
