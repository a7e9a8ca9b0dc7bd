"""The sections of `params.yaml` that say what to measure and report."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from exposure_bias.errors import UserError
from exposure_bias.measures import continued, evaluate, exposure, marginal, prompts
from exposure_bias.methods.measure import measure_class
from exposure_bias.reports.parts.listing import TITLES
from exposure_bias.settings import PathText, Positive, Section, Several, Text, distinct

_COLUMNS = (
    *("row", "label", "seed", "decoder", "temperature", "sentences", "examples", "nll", "test_nll", "importance_nll"),
    *("system", "beam", "test", "length_penalty", "folder", "file", "kl", "gold_share", "epochs", "seconds"),
    "cut_off",
)


def check_measure_name(file: str) -> str:
    name = Path(file).stem
    if name in (*TITLES, *_COLUMNS) or not (name.isidentifier() and name.isascii()):
        raise ValueError(f"'{name}' cannot name a measure. Give its file a new name of letters, digits and _")
    return name


class Evaluation(marginal.Settings, evaluate.Settings):
    effect: dict[str, Positive] = {}  # by measure, the least difference that matters. A number is the NLL's
    measures: list[PathText] = []  # the user's files that measure generated text

    @field_validator("effect", mode="before")
    @classmethod
    def _of_the_nll(cls, effect: Any) -> Any:
        return effect if isinstance(effect, dict) else {"nll": effect}

    @model_validator(mode="after")
    def _effects_of_measures(self) -> Self:
        known = ["nll", *TITLES, *(Path(file).stem for file in self.measures)]
        if unknown := [name for name in self.effect if name not in known]:
            raise ValueError(f"effect: '{unknown[0]}' is no measure. Allowed: {', '.join(known)}")
        return self

    @field_validator("measures")
    @classmethod
    def _importable(cls, files: list[str]) -> list[str]:
        distinct(list(map(check_measure_name, files)))
        try:
            for file in files:
                measure_class(file)
        except UserError as error:
            raise ValueError(str(error)) from error
        return files


class Figure4(Section):
    beta: Positive = 0.065
    alphas: Several[Positive] = [0.001, 0.01, 0.1, 1.0, 10.0]


class Continuations(continued.Settings, prompts.Settings):
    oracle: PathText  # a row's key, or else a pretrained model
    rows: Several[Text] | None = None  # by default all


class Oracle(exposure.Settings):
    teacher: Text | None = None  # by default the first deterministic row
    rows: Several[Text] | None = None  # by default all


class Tuning(Section):
    """The section `tune` is one of these, or a list of them."""

    row: Text | None = None  # without it, the grid is every trained row's
    grid: Annotated[dict[str, Several[Any]], Field(min_length=1)]
