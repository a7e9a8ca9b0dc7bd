"""What a training method is."""

from __future__ import annotations

from abc import ABC, abstractmethod
from typing import TYPE_CHECKING, NewType

if TYPE_CHECKING:
    from torch import nn

    from exposure_bias.methods.loss import Loss
    from exposure_bias.methods.step import Step

# A method's field of this type names another row. That row is trained first, and gives `Step.teacher_logits`.
Teacher = NewType("Teacher", str)


class Method(ABC):
    """A frozen dataclass whose fields are a row's settings. Refuse a bad one with ValueError in `__post_init__`."""

    def make_module(self, hidden: int, symbols: int) -> nn.Module | None:
        """Parameters of the method's own, which are trained, saved and resumed with the model's as `Step.module`.

        `hidden` is the size of `Step.states`, and `symbols` that of the vocabulary.
        """
        return None

    @abstractmethod
    def loss(self, step: Step) -> Loss:
        """Turn one batch into a loss. The loop adds the KL term, and averages over sentences."""
