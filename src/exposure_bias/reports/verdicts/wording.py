"""Judged differences in words: their tables, the advice on seeds, and the findings."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import pandas as pd

from exposure_bias.reports.listing import ALL_TASKS
from exposure_bias.reports.render.document import Document, in_prose, listed
from exposure_bias.reports.render.table import Cell, Number, number
from exposure_bias.reports.verdicts import power, rule
from exposure_bias.reports.verdicts.judging import WITHHELD

Line = dict[str, Any]


def interval_of(line: Line) -> rule.Interval:
    return rule.Interval(line["mean"], line["low"], line["high"], line["p"])


class Caveats:
    """Those of some lines. Each is stated once in a document, and has a letter unless it goes with every verdict."""

    def __init__(self, document: Document, lines: pd.DataFrame):
        given = [set(notes) for notes in lines["notes"][lines["reading"] != WITHHELD]]
        common, self._document, self._marks = set.intersection(*given or [set()]), document, dict[str, str]()
        for note in dict.fromkeys(note for notes in lines["notes"] for note in notes):
            taken = len({*document.marks.values(), *self._marks.values()} - {""})
            self._marks[note] = document.marks.get(note) or ("" if note in common else _letter(taken))

    def on(self, line: Line) -> str:
        """To follow its reading."""
        letters = ", ".join(sorted(filter(None, map(self._marks.get, line["notes"]))))
        return f" ({letters})" if letters else ""

    def sentences(self, notes: Iterable[str] | None = None) -> list[str]:
        marks = {note: self._marks[note] for note in (self._marks if notes is None else notes)}
        in_order = sorted(marks.items(), key=lambda item: bool(item[1]))
        return [f"({mark}) " * bool(mark) + f"{note[0].upper()}{note[1:]}." for note, mark in in_order]

    def state(self) -> None:
        """Those that the document has not yet."""
        if new := self.sentences(note for note in self._marks if self._document.marks.get(note) != self._marks[note]):
            self._document.text(" ".join(new))
        self._document.marks |= self._marks


def _letter(number: int) -> str:
    return chr(ord("a") + number % 26) * (1 + number // 26)


def by_row(lines: pd.DataFrame) -> str:
    """The caveats of the verdicts that a table marks, for its caption."""
    labels: dict[str, dict[str, None]] = {}
    for line in lines[lines["reading"].isin(["better", "worse"])].to_dict("records"):
        for note in line["notes"]:
            labels.setdefault(note, {})[str(line["label"])] = None
    return " ".join(f"For {listed(names)}: {note}." for note, names in labels.items())


def about(lines: pd.DataFrame, seeds: int, items: str | None) -> str:
    """What the intervals allow for. `items` names what the scores are means over."""
    text = rule.statement(seeds, lines["label"].nunique(), items)
    over_all = " The difference over all tasks is their plain mean, and its interval allows for the choice of tasks."
    return (text if seeds > 1 or items or not any(lines["task"]) else "") + over_all * any(lines["task"])


def add_table(document: Document, name: str, lines: pd.DataFrame, how: str) -> None:
    """Of one measure. `how` is what `about` says, which goes into the caption for a paper."""
    title, effect, decimals = lines["title"].iloc[0], lines["effect"].iloc[0], decimals_of(lines)
    what = f"{title}: each row minus its baseline."
    what += f" A difference of less than {effect:g} does not matter." if pd.notna(effect) else ""
    columns = {"label": "Row", "baseline": "Baseline", "task": "Task", "decoder": "Text"}
    columns = {column: heading for column, heading in columns.items() if any(lines[column])}
    cells: list[list[Cell]] = []
    caveats = Caveats(document, lines)
    for line in lines.to_dict("records"):
        better = line["better"] if pd.notna(line["better"]) else None
        difference = Number(interval_of(line).show(decimals), None, better)  # baselines differ, so none is best
        words = (str(line[column]) for column in columns)
        cells.append([*words, difference, _p(line["p"]), line["reading"] + caveats.on(line)])
    document.text(what)
    header = [*columns.values(), "Difference (interval)", "p", "Reading"]
    document.table(name, " ".join([what, how, *caveats.sentences()]), header, cells, len(columns))
    caveats.state()


def decimals_of(lines: pd.DataFrame) -> int:
    largest = lines[["mean", "low", "high"]].abs().max(axis=None)
    return min(4, max(2 if largest < 10 else 1, 1 - math.floor(math.log10(largest)))) if largest > 0 else 2


def tally(lines: pd.DataFrame) -> str:
    """Of one row's lines for single tasks."""
    if lines["low"].isna().all():  # no task has an interval
        ahead = (lines["mean"] * lines["better"].map({"higher": 1, "lower": -1}) > 0).sum()
        return f"is ahead on {ahead} of {len(lines)} tasks"
    wins, losses = (int((lines["reading"] == reading).sum()) for reading in ("better", "worse"))
    return f"wins {wins} of {len(lines)} tasks and loses {losses}"


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, 3)


def add_outlook(document: Document, lines: pd.DataFrame, limits: Mapping[str, str]) -> None:
    """`limits` has, for a measure that takes only some of the test items, the setting that says how many."""
    lines = lines[(lines["reading"] == rule.UNCLEAR) & lines["largest_gain"].notna()]
    about = (
        "The largest gain is the far end of the interval. The effect is the least gain that matters, and the advice "
        f"is for detecting it with {power.POWER:.0%} power."
    )
    cells = [
        [
            *(line["label"], line["baseline"], ", ".join(filter(None, [line["title"], line["task"], line["decoder"]]))),
            *(number(line["largest_gain"]), f"{line['effect']:g}", _advice(line, limits)),
        ]
        for line in lines.to_dict("records")
    ]
    if cells:
        document.heading("What is still possible, and what would settle it")
        document.text(about)
        header = ["Row", "Baseline", "Measure", "Largest gain still possible", "Effect", "Seeds advised"]
        document.table("comparisons_outlook", about, header, cells, words=3)


def _advice(line: Line, limits: Mapping[str, str]) -> str:
    if line["items_lacking"] > 1:
        times = math.ceil(10 * line["items_lacking"]) / 10
        if line["task"] == ALL_TASKS:
            return f"more cannot help: it would take {times:,.1f} times as many tasks"
        if setting := limits.get(line["measure"]):
            return f"more cannot help: {setting} would have to be {times:,.1f} times as large"
        return f"more cannot help: the test set would have to be {times:,.1f} times as large"
    if math.isnan(seeds := line["seeds_advised"]):
        return "at least 3"
    return f"over {power.MOST_SEEDS:,}" if math.isinf(seeds) else number(seeds, 0)


def findings(lines: pd.DataFrame, where: str) -> list[str]:
    """In short, for measures other than the main one. `where` completes "better than its baseline"."""
    lines = lines[lines["task"].isin(["", ALL_TASKS])]

    def measures(own: pd.DataFrame) -> str:
        names = zip(own["title"], own["test"], strict=True)
        return ", ".join(
            dict.fromkeys(
                in_prose(title.split(",")[0]) + f" on {test}" * (test not in ("", "test")) for title, test in names
            )
        )

    found = []
    for reading in ("better", "worse"):
        if rows := list(lines[lines["reading"] == reading].groupby("label", sort=False)):
            named = listed(f"{label} ({measures(own)})" for label, own in rows)
            found.append(f"{reading.title()} than its baseline {where}: {named}.")
    return found or [f"No row is shown to be better or worse than its baseline {where}."] * len(lines[:1])
