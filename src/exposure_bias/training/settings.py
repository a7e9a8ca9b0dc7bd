"""The sections `training` and `table2`, and what one run takes from them."""

from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from exposure_bias.data.settings import Translation
from exposure_bias.models.settings import ModelSettings, Seq2SeqSettings
from exposure_bias.settings import (
    BeamWidth,
    Count,
    NonNegative,
    Positive,
    Section,
    Seed,
    Several,
    Share,
    Unnamed,
    subsection,
)
from exposure_bias.store.plan import Hardware


class LoopSettings(Section):
    batch_size: Count = 64
    clip: Positive = 5.0
    evaluations_per_epoch: Count = 3
    patience: Count | None = 3  # null trains for all of `max_epochs`
    max_epochs: Count = 30
    schedule: Literal["constant", "plateau", "cosine"] = "constant"
    warmup_steps: Annotated[int, Field(ge=0)] = 0
    average: Annotated[Share, BeforeValidator(lambda decay: 0 if decay is None else decay)] = 0.997


class TrainingSettings(LoopSettings):
    learning_rate: Positive = 0.003
    weight_decay: NonNegative = 0.1
    kl_warmup: NonNegative = 0.0  # epochs
    free_bits: NonNegative = 0.0  # nats a sentence
    curve_sentences: Count | None = 1000
    precision: Literal["auto", "float32", "bfloat16"] = "auto"


class TrainingSection(Hardware, TrainingSettings):
    """In `params.yaml` the hardware stands under `training` too."""


class RunSettings(Section):
    """One row with one seed."""

    model: ModelSettings
    training: TrainingSettings
    method_name: Annotated[str, Unnamed()]  # the method's code is in the digest instead
    method: dict[str, Any]  # the fields of its class
    latent: bool
    seed: Seed


class SystemTraining(Section):
    """What all systems of Table 2 share."""

    batch_size: Count = 64
    clip: Positive = 5.0
    valid_beam: BeamWidth = 5
    valid_sentences: Count | None = 1000


class BeamSettings(Section):
    first_beam: BeamWidth = 2
    last_beam: BeamWidth = 6
    epochs_per_beam: Count = 1
    cost: Literal["one", "bleu"] = "one"
    bleu_context: bool = True

    @model_validator(mode="after")
    def _beams(self) -> Self:
        if self.first_beam < 2:
            raise ValueError(f"first_beam must be at least 2, not {self.first_beam}")
        if self.last_beam < self.first_beam:
            raise ValueError(f"last_beam must be at least first_beam ({self.first_beam})")
        return self


class Table2Settings(BeamSettings, SystemTraining, Seq2SeqSettings):
    task: Literal["ordering", "translation"] = "ordering"
    translation: Translation = subsection()
    learning_rates: tuple[Positive, Positive] = (0.05, 0.1)
    bso_learning_rates: tuple[Positive, Positive] = (0.02, 0.2)
    bso_adagrad: Literal["fresh", "continued"] = "fresh"
    pretrain_epochs: Count = 4
    epochs: Count = 7
    test_beams: Several[BeamWidth] = [1, 5, 10]


class SystemSettings(Section):
    """One system of Table 2 with one seed, or the pretraining for all of them."""

    model: Seq2SeqSettings
    training: SystemTraining
    method: Literal["seq2seq", "bso"]
    objective: dict[str, Any]  # the fields of the method's class
    learning_rates: tuple[Positive, Positive]  # Adagrad's: for all but the output layer, and for that layer
    fresh_adagrad: bool = False
    epochs: Count
    seed: Seed
