"""The one form of every measure's results: a score for each row, seed, test set, strategy and test item."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from exposure_bias.base.files import read_json, write_json
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.verdicts.rule import Evidence


@dataclass(frozen=True)
class ItemScores:
    """The lines of that table that belong to one run, one measure and one kind of text."""

    row: Hashable
    seed: Hashable
    measure: MeasureInfo
    value: float | None
    items: Any = None  # a list or an array. Their mean is the value, and their spread gives its error
    test: str = ""
    strategy: str = ""
    basis: str = ""  # two rows are compared only if this is the same, such as a checksum of the test text
    obstacle: str | None = None  # why no verdict can rest on them

    @property
    def text(self) -> str:
        return ", ".join(filter(None, [self.test, self.strategy]))


def evidence(ours: Sequence[ItemScores], theirs: Sequence[ItemScores] = (), varies: bool = True) -> Evidence:
    """About a row's scores minus another's, or minus zero. Unless a row is trained, nothing `varies` with the seed."""
    sides = [side if varies else side[:1] for side in (ours, theirs) if side]
    by_seed, *other = (np.array([scores.value for scores in side], float) for side in sides)
    if any(scores.items is None for side in sides for scores in side):
        return Evidence.of(by_seed - sum(other))
    by_item, *other_items = (np.array([scores.items for scores in side]) for side in sides)
    return Evidence.of(by_seed - sum(other), by_item - sum(other_items))


def save(folder: Path, table: Iterable[ItemScores]) -> None:
    write_json(folder / "_scores.json", {"format": 2, "scores": list(map(vars, table))})


def load(folder: Path) -> list[ItemScores]:
    stored = read_json(folder / "_scores.json", newest=2)["scores"]
    return [ItemScores(**each | {"measure": MeasureInfo(*each["measure"])}) for each in stored]


def by_item(table: Iterable[ItemScores]) -> pd.DataFrame:
    """With a line for each item, as `exposure-bias compare` reads it."""
    lines = ((scores.row, scores.seed, *item) for scores in table for item in enumerate(scores.items, 1))
    return pd.DataFrame(lines, columns=["row", "seed", "item", "value"])
