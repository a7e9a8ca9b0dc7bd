"""The rows and measures that a report shows. Planning needs only this of the reports' parts, and so no pandas."""

from typing import Any

from pydantic import Field

from exposure_bias.settings import Section

# The built-in measures of generated text.
TITLES = {
    "bleu": "BLEU",
    "chrf": "chrF",
    "length_ratio": "Length ratio",
    "excess": "Excess error, %",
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

    @property
    def is_trained(self) -> bool:
        return self.method != "none"


class Listing(Section):
    rows: list[ShownRow]
    seeds: list[int]
