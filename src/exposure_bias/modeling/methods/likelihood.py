"""Maximum likelihood, also called teacher forcing.

loss = -sum_t log p(gold_t | gold_<t, z)
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class Likelihood(Method):
    needs = Needs(vectors=False)
    is_replayable = True

    def loss(self, step: Step) -> Loss:
        return step.loss(context=step.gold, targets=step.gold)
