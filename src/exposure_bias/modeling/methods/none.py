"""No training: the row is a pretrained model as it was published."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class Untrained(Method):
    needs = Needs(vectors=False, outputs=False)

    def loss(self, step: Step) -> Loss:
        raise TypeError("An untrained row takes no training step.")
