"""The section `training`, and all that decides one run."""

import sys
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from exposure_bias.base.settings import (
    BeamWidth,
    Count,
    LengthPenalty,
    NonNegative,
    Positive,
    Section,
    Seed,
    Share,
    Text,
    Unnamed,
)
from exposure_bias.modeling.decoding.base import Strategy
from exposure_bias.modeling.decoding.beam import BeamSearch
from exposure_bias.modeling.decoding.registry import AnyStrategy
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.store.plan import Hardware


class LoopSettings(Section):
    batch_size: Count = 64
    accumulate: Annotated[Count, Field(le=10_000)] = 1  # batches that make one step
    clip: Positive = 5.0
    evaluations_per_epoch: Count = 3
    evaluate_every: Count | None = None  # steps. It replaces `evaluations_per_epoch`
    patience: Count | None = 3  # null trains for all of `max_epochs`
    max_epochs: Count = 30
    max_steps: Count | None = None
    max_operations: Positive | None = None  # floating-point ones
    schedule: Literal["constant", "plateau", "cosine"] = "constant"
    warmup_steps: Annotated[int, Field(ge=0)] = 0
    average: Annotated[Literal["auto"] | Share, BeforeValidator(lambda decay: 0 if decay is None else decay)] = "auto"

    @property
    def average_decay(self) -> float:
        """In the long run."""
        return 0.997 if self.average == "auto" else self.average

    @property
    def step_size(self) -> int:
        return self.batch_size * self.accumulate

    def steps_between_evaluations(self, steps_per_epoch: int) -> float:
        return self.evaluate_every or steps_per_epoch / min(self.evaluations_per_epoch, steps_per_epoch)

    def evaluates_after(self, steps: int, steps_per_epoch: int) -> bool:
        """Whether an evaluation is due when that many steps have been taken."""
        count, period = (
            (1, self.evaluate_every) if self.evaluate_every else (self.evaluations_per_epoch, steps_per_epoch)
        )
        return steps * count // period > (steps - 1) * count // period

    def total_steps(self, steps_per_epoch: int) -> int:
        return min(self.max_epochs * steps_per_epoch, self.max_steps or sys.maxsize)

    def share_of_operations(self, operations: int | None) -> float:
        """How much of their budget is used up."""
        return (operations or 0) / self.max_operations if self.max_operations else 0


class TrainingSettings(LoopSettings):
    optimizer: Literal["adamw", "adagrad"] = "adamw"
    learning_rate: Positive = 0.003
    output_learning_rate: Positive | None = None  # of the output layer, if that has its own
    label_smoothing: Share = 0.0
    weight_decay: NonNegative = 0.1
    kl_warmup: NonNegative = 0.0  # epochs
    free_bits: NonNegative = 0.0  # nats a sentence
    curve_sentences: Count | None = 1000
    precision: Literal["auto", "float32", "bfloat16"] = "auto"
    criterion: Text = "nll"  # or a measure's name or file
    # How the validation text is made for a criterion other than the NLL.
    valid_sentences: Count | None = None
    valid_beam: BeamWidth = 1
    valid_length_penalty: LengthPenalty = 1.0
    valid_strategy: AnyStrategy | None = None  # in place of those two
    valid_max_tokens: Count | None = None

    @property
    def strategy(self) -> Strategy:
        return self.valid_strategy or BeamSearch(beam=self.valid_beam, length_penalty=self.valid_length_penalty)


class TrainingSection(Hardware, TrainingSettings):
    """In `params.yaml` the hardware stands under `training` too."""


class RunSettings(Section):
    """One row with one seed."""

    model: ModelSettings
    training: TrainingSettings
    method_name: Annotated[str, Unnamed()]  # the method's code is in the digest instead
    method: dict[str, Any]  # the fields of its class
    latent: bool
    embedding_size: Count | None = None  # of embeddings that start from noise, in a run that gets no word vectors
    seed: Seed
