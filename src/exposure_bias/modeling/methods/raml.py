"""Reward-augmented maximum likelihood (Norouzi et al. 2016), with Schmidt's reward.

    w_t ~ softmax(cos(w, gold_t) / temperature)
    loss = -sum_t log p(w_t | w_<t, z)

`gold_share` may stand in for the temperature, which is then solved for.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class RAML(Method):
    needs = Needs(temperature=("temperature",))
    is_replayable = True

    temperature: float | None = None
    gold_share: float | None = None

    def __post_init__(self) -> None:
        if (self.temperature is None) == (self.gold_share is None):
            raise ValueError("give exactly one of temperature and gold_share")
        if self.temperature is not None and self.temperature <= 0:
            raise ValueError(f"temperature must be above 0, not {self.temperature}")
        if self.gold_share is not None and not 0 < self.gold_share < 1:
            raise ValueError(f"gold_share must be above 0 and below 1, not {self.gold_share}")

    def loss(self, step: Step) -> Loss:
        temperature = self.temperature or step.temperature_for(self.gold_share or 0)
        drawn = step.draw_from_reward(temperature)
        return step.loss(context=drawn, targets=drawn)
