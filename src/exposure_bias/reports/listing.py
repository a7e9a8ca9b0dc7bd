"""The rows and measures that a report shows. Planning needs only this of the reports, and so no pandas."""

from pathlib import PurePath
from typing import Any

from pydantic import Field

from exposure_bias.base.settings import Section
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.modeling.methods.base import Needs
from exposure_bias.modeling.methods.registry import UNTRAINED

WIDTHS = {"acl": 219, "acl-wide": 455, "neurips": 397}  # in points: a column, both columns, and a page of one column
ALL_TASKS = "all"


def on_task(key: str, task: str) -> str:
    """The key of a row on one of the study's `tasks`. With no task, it is the key as the user wrote it."""
    return "@".join(filter(None, [key.partition("@")[0], task]))


class ShownRow(Section):
    """What a report knows of a row."""

    key: str
    label: str
    on_task: str = ""  # which of the study's `tasks`
    style: int = 0  # which colour, marker and line it has in every figure
    method: str = ""
    latent: bool = False
    kind: str = "gru"  # of its model
    network: str = ""  # the same in words
    task: str = "text"
    data: str = ""  # the name of its corpus
    has_nll: bool = True
    starts: list[str] = Field(default_factory=list)  # the keys of the row that it starts from, that one's, and so on
    settings: dict[str, Any] = Field(default_factory=dict)  # the method's
    needs: Needs = Needs()
    differs: dict[str, Any] = Field(default_factory=dict)  # from the sections, by keys such as model.dropout
    baseline: str | None = None  # a key
    trials: int = 1  # in the search that it is a point of
    shared_trials: int = 1  # how many of those differ in the settings that all rows have
    edges: list[str] = Field(default_factory=list)  # the settings in which it lies on an edge of that search

    @property
    def name(self) -> str:
        """Its label without its task."""
        return self.label.removesuffix(f" ({self.on_task})") if self.on_task else self.label

    @property
    def is_trained(self) -> bool:
        return self.method != UNTRAINED

    @property
    def method_in_words(self) -> str:
        return PurePath(self.method).stem.replace("_", " ")


class Listing(Section):
    rows: list[ShownRow]
    seeds: list[int]
    measures: dict[str, MeasureInfo] = Field(default_factory=dict)
    of_text: list[str] = Field(default_factory=list)  # those of them that score generated text, in their order
    main: str = "nll"
    width: float = WIDTHS["neurips"]  # of figures
    decoding: str = ""  # the first strategy, in words
    tasks: list[str] = Field(default_factory=list)


class Shown(Section):
    """The settings of a report, to which it may add its own."""

    listing: Listing
