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

    @property
    def raw_scores(self) -> bool:
        """Whether it trains logits that rank hypotheses, and no probabilities. Its rows then have no NLL."""
        return False

    @property
    def clips_summed_gradient(self) -> bool:
        """Whether the gradient is summed over a batch before it is clipped, and not averaged."""
        return False

    def optimizer_phase(self, epoch: int) -> int:
        """Whenever this changes, the optimiser forgets its state. Before the first epoch it is 0."""
        return 0

    def make_module(self, hidden: int, symbols: int) -> nn.Module | None:
        """Parameters of the method's own, which are trained, saved and resumed with the model's as `Step.module`.

        `hidden` is the size of `Step.states`, and `symbols` that of the vocabulary.
        """
        return None

    @abstractmethod
    def loss(self, step: Step) -> Loss:
        """Turn one batch into a loss. The loop adds the KL term, and averages over sentences."""
