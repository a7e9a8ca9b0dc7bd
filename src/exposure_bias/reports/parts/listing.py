"""The rows and measures that a report shows. Planning needs only this of the reports' parts, and so no pandas."""

import re
from typing import Annotated, Any

from pydantic import Field, field_validator

from exposure_bias.methods.base import Needs
from exposure_bias.methods.registry import UNTRAINED
from exposure_bias.settings import Section

# The built-in measures of generated text.
TITLES = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "length_ratio": "Length ratio",
    "excess": "Excess error, %",
    "excess_before_loop": "Excess error before a loop, %",
    "error": "Error, in nats a token",
    "repetition": "Repetition",
    "oracle_perplexity": "The oracle's perplexity",
    "distinct_1": "Distinct tokens",
    "distinct_2": "Distinct bigrams",
    "distinct_3": "Distinct trigrams",
    "quality": "Quality (perplexity)",
    "coverage": "Coverage (perplexity)",
    "copied": "Copied from train",
    "length": "Length",
}

EFFECTS = {"nll": 0.1, "bleu": 0.5, "chrf": 0.5}  # by default, the least differences that matter
WIDTHS = {"acl": 219, "acl-wide": 455, "neurips": 397}  # in points: a column, both columns, and a page of one column


def title_of(measure: str) -> str:
    if measure in ("test_nll", "importance_nll"):
        return "Test NLL"
    return f"NLL on {measure[5:-4]}" if re.fullmatch("test_.+_nll", measure) else TITLES.get(measure, measure)


class Report(Section):
    """The section `report` of `params.yaml`."""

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


class ShownRow(Section):
    """What a report knows of a row."""

    key: str
    label: str
    look: int = 0  # which colour, marker and line it has in every figure
    method: str = ""
    latent: bool = False
    kind: str = "gru"  # of its model
    task: str = "text"
    data: str = ""  # the name of its corpus
    has_nll: bool = True
    starts: list[str] = Field(default_factory=list)  # the keys of the row that it starts from, that one's, and so on
    settings: dict[str, Any] = Field(default_factory=dict)  # the method's
    needs: Needs = Needs()
    differs: dict[str, Any] = Field(default_factory=dict)  # from the sections, by keys such as model.dropout
    baseline: str | None = None  # a key
    trials: int = 1  # of the settings that all rows share, in the grid that it is a point of
    edges: list[str] = Field(default_factory=list)  # the settings in which it lies on an edge of that grid

    @property
    def is_trained(self) -> bool:
        return self.method != UNTRAINED


class Listing(Section):
    rows: list[ShownRow]
    seeds: list[int]
    effects: dict[str, float] = Field(default_factory=dict)  # by measure, the least difference that matters
    width: float = WIDTHS["neurips"]  # of figures
