"""Judged differences in words: their tables, the advice on seeds, and the findings."""

import math
from typing import Any

import pandas as pd

from exposure_bias.reports.render.document import Document, listed
from exposure_bias.reports.render.table import Cell, Number, number
from exposure_bias.reports.verdicts import power, rule
from exposure_bias.reports.verdicts.judging import WITHHELD

Line = dict[str, Any]


def interval_of(line: Line) -> rule.Interval:
    return rule.Interval(line["mean"], line["low"], line["high"], line["p"])


def add_table(document: Document, name: str, lines: pd.DataFrame, seeds: int, items: str | None) -> None:
    """Of one measure. `items` names what its scores are means over."""
    title, effect, decimals = lines["title"].iloc[0], lines["effect"].iloc[0], _decimals(lines)
    about = f"{title}: each row minus its baseline. {rule.statement(seeds, lines['row'].nunique(), items)}"
    if pd.notna(effect):
        about += f" A row is as good as its baseline if the interval lies within {effect:g} of zero."
    columns = {"label": "Row", "baseline": "Baseline", "differs": "Differs in", "decoder": "Text"}
    columns = {column: heading for column, heading in columns.items() if any(lines[column])}
    cells: list[list[Cell]] = []
    for line in lines.to_dict("records"):
        better = line["better"] if pd.notna(line["better"]) else None
        difference = Number(interval_of(line).show(decimals), None, better)  # baselines differ, so none is best
        reading = f"{line['reading']} ({line['reason']})" if line["reason"] else line["reading"]
        cells.append([*(line[column] for column in columns), difference, _p(line["p"]), reading])
    document.text(about)
    document.table(name, about, [*columns.values(), "Difference (interval)", "p", "Reading"], cells, len(columns))


def _decimals(lines: pd.DataFrame) -> int:
    largest = lines[["mean", "low", "high"]].abs().max(axis=None)
    return min(4, max(2 if largest < 10 else 1, 1 - math.floor(math.log10(largest)))) if largest > 0 else 2


def _p(value: float) -> str:
    return "< 0.001" if value < 0.001 else number(value, 3)


def add_outlook(document: Document, lines: pd.DataFrame) -> None:
    lines = lines[(lines["reading"] == rule.UNCLEAR) & lines["largest_gain"].notna()]
    about = (
        "The largest gain is the far end of the interval. The effect is the least gain that matters, and the advice "
        f"is for detecting it with {power.POWER:.0%} power."
    )
    cells = [
        [
            *(line["label"], line["baseline"], ", ".join(filter(None, [line["title"], line["decoder"]]))),
            *(number(line["largest_gain"]), f"{line['effect']:g}", _advice(line)),
        ]
        for line in lines.to_dict("records")
    ]
    if cells:
        document.heading("What is still possible, and what would settle it")
        document.text(about)
        header = ["Row", "Baseline", "Measure", "Largest gain still possible", "Effect", "Seeds advised"]
        document.table("comparisons_outlook", about, header, cells, words=3)


def _advice(line: Line) -> str:
    if line["items_lacking"] > 1:
        times = math.ceil(10 * line["items_lacking"]) / 10
        return f"more cannot help: the test set would have to be {times:,.1f} times as large"
    if math.isnan(seeds := line["seeds_advised"]):
        return "at least 3"
    return f"over {power.MOST_SEEDS:,}" if math.isinf(seeds) else number(seeds, 0)


def findings(lines: pd.DataFrame, where: str) -> list[str]:
    """`where` completes "better than its baseline"."""
    is_single = len(lines) == lines["row"].nunique()

    def named(reading: str) -> str:
        rows = lines[lines["reading"] == reading].groupby("label", sort=False)
        return listed([f"{label} ({details(own, reading)})" for label, own in rows] or [""])

    def details(own: pd.DataFrame, reading: str) -> str:
        line = own.to_dict("records")[0]
        if reading == WITHHELD:
            return "; ".join(own["reason"].unique())
        what = ", ".join(title.split(",")[0] for title in own["title"].unique())
        amount = f"{line['mean']:+.2f} against {line['baseline']}"
        return "; ".join(filter(None, [amount if is_single else what, line["reason"]]))

    found = [f"Better than its baseline {where}: {named('better')}."]
    if not named("better"):
        found = [f"No row is shown to beat its baseline {where}."]
    for reading, words in (("worse", "Worse than its baseline"), (rule.AS_GOOD, "Too close to matter")):
        if named(reading):
            found.append(f"{words} {where}: {named(reading)}.")
    if not is_single and {"better", "worse"} & set(lines["reading"]):
        found[-1] += " Each measure and kind of text is corrected for its rows, but not for the other measures."
    if withheld := named(WITHHELD):
        found.append(f"No verdict can be given {where} on {withheld}.")
    if is_single and len(unclear := lines[lines["reading"] == rule.UNCLEAR].dropna(subset="largest_gain")):
        widest = unclear.loc[unclear["largest_gain"].idxmax()].to_dict()
        found.append(
            f"The study cannot tell {listed(unclear['label'])} from the baseline. The largest gain still possible is "
            f"{widest['largest_gain']:.2f} ({widest['label']}). Seeds advised for a gain of {widest['effect']:g}: "
            f"{_advice(widest)}."
        )
    return found
