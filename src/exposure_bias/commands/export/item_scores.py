"""Every run's score for each test item, as tables that `exposure-bias compare` reads."""

import re
from collections import defaultdict
from collections.abc import Hashable, Iterator
from pathlib import Path
from typing import NamedTuple

from exposure_bias.reports.verdicts import scores
from exposure_bias.store.plan import Job


class ScoreFile(NamedTuple):
    name: str
    content: bytes
    better: str | None
    rows: list[str]


def score_files(reports: dict[str, Job]) -> Iterator[ScoreFile]:
    """One for each measure and kind of text. Rows that were scored on other items get a file of their own."""
    for source in ("comparisons", *reports["comparisons"].arguments["judged"]):
        tables: dict[str, dict[Hashable, list[scores.ItemScores]]] = defaultdict(lambda: defaultdict(list))
        for each in scores.load(Path(reports[source].folder)):
            if each.items:
                words = [source if each.strategy and not each.test else "", each.measure.name, each.text]
                words.append(str(each.row).partition("@")[2])
                tables[re.sub(r"[^\w.]+", "_", " ".join(words)).strip("_")][each.basis, len(each.items)].append(each)
        for name, groups in tables.items():
            for number, group in enumerate(groups.values(), 1):
                table = scores.by_item(group)
                content = table.to_csv(index=False, lineterminator="\n").encode()
                path = f"scores/{name}-{number}.csv" if number > 1 else f"scores/{name}.csv"
                yield ScoreFile(path, content, group[0].measure.better, list(table["row"].unique()))
