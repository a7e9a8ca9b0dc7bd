"""The tables and the figure of the differences in measures of generated text."""

from __future__ import annotations

import math
from typing import TYPE_CHECKING

import pandas as pd

from exposure_bias.reports.parts import differences, fairness, style
from exposure_bias.reports.parts.document import Document, listed
from exposure_bias.reports.parts.listing import TITLES
from exposure_bias.reports.parts.statistics import LEVEL

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def add_tables(document: Document, name: str, lines: pd.DataFrame) -> None:
    about = (
        f"Each row minus its baseline, with a paired {LEVEL:.0%} t interval: the wider of those over seeds and texts."
    )
    if (lines["source"] == "table2").any():
        about = f"Each row minus its baseline, with a paired {LEVEL:.0%} t interval over seeds."
    if (lines["source"] == "continuations").any():
        about += " With one seed or an untrained row the interval is over prompts, and ignores the luck of training."
    document.text(f"{about} A measure that is not simply better in one direction reads lower or higher.")
    for measure, own in lines.groupby("measure", sort=False):
        title, decimals = TITLES.get(measure, measure), _decimals(own["mean"])
        cells = (
            [
                *(line[column] for column in ("label", "baseline", "decoder")),
                differences.interval_of(line).show(decimals),
                line["interval_over"],
                fairness.shown(line),
            ]
            for line in own.to_dict("records")
        )
        header = ["Row", "Baseline", "Decoder", f"{title}: difference", "Interval over", "Reading"]
        document.table(f"{name}_{measure}", f"{title}. {about}", header, cells, words=3)


def _decimals(values: pd.Series) -> int:
    largest = values.abs().max()
    return min(4, max(1, 2 - math.floor(math.log10(largest)))) if largest > 0 else 2


def findings(lines: pd.DataFrame, where: str) -> list[str]:
    found = []
    for reading in ("better", "worse"):
        rows = lines[lines["reading"] == reading].groupby("label", sort=False)["measure"].unique()
        if len(rows):
            named = (f"{label} ({', '.join(map(_in_prose, measures))})" for label, measures in rows.items())
            found.append(f"{reading.capitalize()} than its baseline {where}: {listed(named)}.")
    if found:
        found[-1] += f" These come from {len(lines)} comparisons without a correction, so some will be chance."
    withheld = lines[lines["reading"] == fairness.WITHHELD].drop_duplicates("label")
    reasons = [f"{line['label']} ({line['reason']})" for line in withheld.to_dict("records")]
    none = [f"No row is shown to be better or worse than its baseline {where}."]
    return (found or none) + ([f"No verdict can be given {where} on {listed(reasons)}."] if reasons else [])


def _in_prose(measure: str) -> str:
    return TITLES[measure] if measure in ("bleu", "chrf") else measure.replace("_", " ")


def forest(lines: pd.DataFrame) -> Figure:
    """A panel for each measure, a line for each row, and a colour for each decoder."""
    names = (lines["label"] + " vs " + lines["baseline"]).tolist()
    rows, groups, measures = (list(dict.fromkeys(values)) for values in (names, lines["decoder"], lines["measure"]))
    height = 0.7 + len(rows) * (0.08 + 0.09 * len(groups))
    figure, panels = style.panels(len(measures), height=height, across=3)
    for name, line in zip(names, lines.to_dict("records"), strict=True):
        axes, index = panels[measures.index(line["measure"])], groups.index(line["decoder"])
        place, colour = 0.8 * (0.5 - (index + 0.5) / len(groups)) - rows.index(name), style.colour(index + 1)
        axes.plot([line["low"], line["high"]], [place, place], color=colour)
        filled = differences.has_verdict(line)
        axes.plot(line["mean"], place, "o", color=colour, markerfacecolor=colour if filled else "white")
    for index, (axes, measure) in enumerate(zip(panels, measures, strict=True)):
        axes.axvline(0, color="black", linewidth=0.6)
        axes.set_yticks([-place for place in range(len(rows))], [row * (index % 3 == 0) for row in rows])
        axes.set(title=TITLES.get(measure, measure), ylim=(0.5 - len(rows), 0.5))
        axes.locator_params(axis="x", nbins=3)
    style.legend(figure, [(group, {"color": style.colour(i + 1), "marker": "o"}) for i, group in enumerate(groups)])
    return figure
