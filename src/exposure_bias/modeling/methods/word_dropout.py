"""Word dropout (Bowman et al. 2016).

c_t = gold_t with probability `keep`, else the unknown word
loss = -sum_t log p(gold_t | c_<t, z)
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.data.vocabulary import UNKNOWN
from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class WordDropout(Method):
    needs = Needs(vectors=False)
    is_replayable = True

    keep: float

    def __post_init__(self) -> None:
        if not 0 <= self.keep <= 1:
            raise ValueError(f"keep must be between 0 and 1, not {self.keep}")

    def loss(self, step: Step) -> Loss:
        context = step.gold.where(step.coins(self.keep), UNKNOWN)
        return step.loss(context=context, targets=step.gold)
