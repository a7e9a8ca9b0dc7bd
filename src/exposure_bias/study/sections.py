"""The sections `evaluation` and `report` of `params.yaml`."""

import re
from typing import Annotated, Any

from pydantic import Field, field_validator

from exposure_bias.base.settings import Count, PathText, Positive, Samples, Section, distinct
from exposure_bias.modeling.measures.registry import column_of
from exposure_bias.reports.listing import WIDTHS


class TrainNLL(Section):
    train_sentences: Count | None = 5000


class ImportanceWeighting(Section):
    importance_samples: Samples = 50
    importance_sentences: Count | None = 600


class Evaluation(ImportanceWeighting, TrainNLL):
    main: PathText | None = None  # leads the reports. By default the criterion; else BLEU on pairs, and the NLL
    effect: dict[str, Positive] = {}  # by measure, the least difference that matters. A number is the NLL's
    measures: list[PathText] = []  # of generated text, beside the usual ones

    @field_validator("effect", mode="before")
    @classmethod
    def _of_the_nll(cls, effect: Any) -> Any:
        return effect if isinstance(effect, dict) else {"nll": effect}

    @field_validator("measures")
    @classmethod
    def _distinct(cls, names: list[str]) -> list[str]:
        distinct(list(map(column_of, names)))
        return names


class Report(Section):
    width: Annotated[float, Field(ge=180, le=700)] = WIDTHS["neurips"]  # of figures, in points

    @field_validator("width", mode="before")
    @classmethod
    def _named(cls, width: Any) -> Any:
        if isinstance(width, str):
            if number := re.fullmatch(r"(\d+(?:\.\d+)?) ?(pt)?", width):
                return number[1]
            if width.lower() not in WIDTHS:
                raise ValueError(f"should be a number of points or one of {', '.join(WIDTHS)}, not '{width}'")
            return WIDTHS[width.lower()]
        return width
