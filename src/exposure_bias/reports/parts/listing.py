"""The rows and measures that a report shows. Planning needs only this of the reports' parts, and so no pandas."""

import re
from typing import Any

from pydantic import Field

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
    "quality": "Quality",
    "coverage": "Coverage",
    "copied": "Copied from train",
    "length": "Length",
}

EFFECTS = {"nll": 0.1, "bleu": 0.5, "chrf": 0.5}  # by default, the least differences that matter


def title_of(measure: str) -> str:
    if measure in ("test_nll", "importance_nll"):
        return "Test NLL"
    return f"NLL on {measure[5:-4]}" if re.fullmatch("test_.+_nll", measure) else TITLES.get(measure, measure)


class ShownRow(Section):
    """What a report knows of a row."""

    key: str
    label: str
    method: str = ""
    latent: bool = False
    kind: str = "gru"  # of its model
    task: str = "text"
    data: str = ""  # the name of its corpus
    has_nll: bool = True
    starts: list[str] = Field(default_factory=list)  # the keys of the row that it starts from, that one's, and so on
    settings: dict[str, Any] = Field(default_factory=dict)  # the method's
    differs: dict[str, Any] = Field(default_factory=dict)  # from the sections, by keys such as model.dropout
    baseline: str | None = None  # a key
    trials: int = 1  # of the settings that all rows share, in the grid that it is a point of
    edges: list[str] = Field(default_factory=list)  # the settings in which it lies on an edge of that grid

    @property
    def is_trained(self) -> bool:
        return self.method != "none"


class Listing(Section):
    rows: list[ShownRow]
    seeds: list[int]
