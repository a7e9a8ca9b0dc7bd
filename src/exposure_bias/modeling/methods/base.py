"""What a training method is, and what it returns."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, NewType

from exposure_bias.base.settings import MAX_BEAM

if TYPE_CHECKING:
    from torch import Tensor, nn

    from exposure_bias.modeling.methods.step import Step

# A method's field of this type names a frozen model for `Step.by`: another row, which is trained first, or a
# pretrained model. With `| None`, None stands for the model as its training began.
Teacher = NewType("Teacher", str)
TEACHER = "teacher"  # what the first of those fields holds during the run
# A field of this type names a measure for `Step.rewards`. It is checked before any job starts.
Reward = Annotated[str, "the name of a measure"]


class Control(NamedTuple):
    """The row that a fair study compares a method with: the same one, but for these settings."""

    settings: Mapping[str, Any]
    advice: str  # what a report says after the row's label, if the study has no such row


class Needs(NamedTuple):
    """What a study must know of a method before it runs."""

    vectors: bool = True  # whether it may use the word vectors, which take minutes to make
    label_smoothing: bool = True  # whether that setting changes its loss
    temperature: tuple[str, ...] = ()  # if it draws from the word reward, the fields whose sum is its temperature
    control: Control | None = None
    outputs: bool = True  # whether it learns from the corpus's outputs, and so cannot from prompts alone
    latent: bool = True  # whether it can train a model that has a latent code
    by_main: bool = False  # whether it may well raise the NLL, so that its usual criterion is the main measure


class Method(ABC):
    """A frozen dataclass whose fields are a row's settings. Refuse a bad one with ValueError in `__post_init__`.

    The class may state its `needs = Needs(...)`. A subclass can do more than its parent, and does not inherit them.
    """

    def check_task(self, task: str) -> None:  # noqa: B027
        """Raise ValueError if these settings make no sense with this `corpus.task`."""

    @property
    def raw_scores(self) -> bool:
        """Whether it trains logits that rank hypotheses, and no probabilities. Its rows then have no NLL."""
        return False

    @property
    def clips_summed_gradient(self) -> bool:
        """Whether the gradient is summed over a batch before it is clipped, and not averaged."""
        return False

    @property
    def is_replayable(self) -> bool:
        """Whether a GPU may replay its step, as `training/replay.py` does. Only our own methods say so."""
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

    def losses(self, step: Step) -> Iterator[Loss]:
        """To update the model several times on one batch, yield a loss for each. It is updated between two."""
        yield self.loss(step)


@dataclass(frozen=True)
class Loss:
    """A batch's loss, summed over its sentences, and counters to follow over training.

    A counter is a numerator and a denominator. Each is summed between two evaluations, and their ratio logged.
    """

    total: Tensor
    counters: dict[str, tuple[Tensor | float, Tensor | float]] = field(default_factory=dict)


def check_samples(samples: int, max_tokens: int | None = None, least: int = 2) -> None:
    """For a method that draws so many outputs for each input."""
    if not least <= samples <= MAX_BEAM:
        raise ValueError(f"samples must be at least {least} and at most {MAX_BEAM:,}, not {samples}")
    if max_tokens is not None and max_tokens < 1:
        raise ValueError(f"max_tokens must be at least 1, not {max_tokens}")
