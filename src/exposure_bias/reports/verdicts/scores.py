"""The one form of every measure's results: a score for each row, seed, test set, strategy and test item."""

from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from exposure_bias.base.files import read_json, write_json, writing
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.verdicts.rule import Evidence

_BY_ITEM = {"items": float, "groups": int}


@dataclass(frozen=True)
class ItemScores:
    """The lines of that table that belong to one run, one measure and one kind of text."""

    row: Hashable
    seed: Hashable  # a copy of another run has that one's
    measure: MeasureInfo
    value: float | None
    items: Any = None  # a list or an array. Their mean is the value, and their spread gives its error
    test: str = ""
    strategy: str = ""
    basis: str = ""  # two rows are compared only if this is the same, such as a checksum of the test text
    obstacle: str | None = None  # why no verdict can rest on them
    groups: Any = None  # a number for each item, if some are not independent: those share theirs

    @property
    def text(self) -> str:
        return ", ".join(filter(None, [self.test, self.strategy]))


def evidence(ours: Sequence[ItemScores], theirs: Sequence[ItemScores] = (), varies: bool = True) -> Evidence:
    """About a row's scores minus another's, or minus zero. Unless a row is trained, nothing `varies` with the seed."""
    theirs = theirs or [replace(scores, value=0, items=scores.items and [0] * len(scores.items)) for scores in ours]
    distinct = {(one.seed, other.seed): (one, other) for one, other in zip(ours, theirs, strict=True)}
    pairs = list(distinct.values())[: None if varies else 1]  # where both runs are copies, they count once
    by_seed = np.subtract(*(np.array([pair[side].value for pair in pairs], float) for side in (0, 1)))
    if any(scores.items is None for pair in pairs for scores in pair):
        found = Evidence.of(by_seed)
    else:
        first, second = (np.array([pair[side].items for pair in pairs], float) for side in (0, 1))
        found = Evidence.of_scores(by_seed, first, second, ours[0].groups, ours[0].measure.out_of)
    # A row with fewer distinct runs is taken to vary over seeds as much as the other does.
    runs = min(len({pair[side].seed for pair in pairs}) for side in (0, 1))
    factor = 1 + len(pairs) if runs == 1 else len(pairs) / runs
    return found._replace(seeds=runs if runs > 1 else found.seeds, seed_variance=factor * found.seed_variance)


def save(folder: Path, table: Iterable[ItemScores]) -> None:
    """What each item has goes into a compressed file. For Schmidt's Table 1, that is millions of numbers."""
    lines = [vars(scores) for scores in table]
    arrays: dict[str, Any] = {
        f"{name}{number}": np.array(line[name], kind)
        for number, line in enumerate(lines)
        for name, kind in _BY_ITEM.items()
        if line[name] is not None
    }
    with writing(folder / "_scores.npz") as file:
        np.savez_compressed(file, **arrays)
    write_json(folder / "_scores.json", {"format": 2, "scores": [line | dict.fromkeys(_BY_ITEM) for line in lines]})


def load(folder: Path) -> list[ItemScores]:
    lines = read_json(folder / "_scores.json", newest=2)["scores"]
    with np.load(folder / "_scores.npz") as arrays:
        for number, line in enumerate(lines):
            line |= {name: arrays[key].tolist() for name in _BY_ITEM if (key := f"{name}{number}") in arrays}
    return [ItemScores(**line | {"measure": MeasureInfo(*line["measure"])}) for line in lines]


def by_item(table: Sequence[ItemScores]) -> pd.DataFrame:
    """With a line for each item, as `exposure-bias compare` reads it."""
    lines = ((scores.row, scores.seed, *item) for scores in table for item in enumerate(scores.items, 1))
    frame = pd.DataFrame(lines, columns=["row", "seed", "item", "value"])
    return frame.assign(group=np.tile(table[0].groups, len(table))) if table[0].groups else frame
