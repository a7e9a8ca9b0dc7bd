"""Every run's score for each test item, as tables that `exposure-bias compare` reads."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from exposure_bias.reports import comparisons
from exposure_bias.reports.parts import scores
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.store.plan import Job


class ScoreFile(NamedTuple):
    name: str
    content: bytes
    better: str | None
    rows: list[str]


def score_files(reports: dict[str, Job], runs: Runs) -> Iterator[ScoreFile]:
    """One for each measure and decoder or test set. Rows that were scored on other items get a file of their own."""
    for source in (name for name in ("comparisons", *comparisons.SOURCES) if name in reports):
        tables: dict[str, dict[Hashable, list[scores.Score]]] = defaultdict(lambda: defaultdict(list))
        for score in scores.load(Path(reports[source].folder)):
            if score.by_item:
                words = ([source] if source in ("generation", "continuations") else []) + [score.measure, score.group]
                name = re.sub(r"[^\w.]+", "_", " ".join(words)).strip("_")
                tables[name][score.basis or runs.tokenizers[score.row], len(score.by_item)].append(score)
        for name, groups in tables.items():
            for number, group in enumerate(groups.values(), 1):
                lines = ((one.row, one.seed, *item) for one in group for item in enumerate(one.by_item or (), 1))
                table = pd.DataFrame(lines, columns=["row", "seed", "item", "value"])
                content = table.to_csv(index=False, lineterminator="\n").encode()
                path = f"scores/{name}-{number}.csv" if number > 1 else f"scores/{name}.csv"
                yield ScoreFile(path, content, group[0].better, list(table["row"].unique()))
