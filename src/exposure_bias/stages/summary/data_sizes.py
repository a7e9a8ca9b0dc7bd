"""The figure of each row's gain against the amount of training data, for tasks that differ in that."""

from pathlib import Path

import pandas as pd

from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, in_prose
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts.judging import WITHHELD

NAME = "comparisons_by_data"
APART = 1.07  # the factor by which each row's marks stand to the right of the last one's


def add(document: Document, folder: Path, runs: Runs, series: dict[str, list[str]], lines: pd.DataFrame) -> None:
    """A panel for each series of tasks. `lines` are the verdicts on the main measure."""
    if not series:
        return
    sizes = {row.on_task: runs.corpus_facts(row.key)["train_items"] for row in runs.having("evaluate").rows}
    lines = lines[(lines["test"] == "test") & (lines["reading"] != WITHHELD) & lines["task"].isin(sizes)]
    if lines.empty:
        return
    lines = lines.assign(size=lines["task"].map(sizes)).sort_values("size", kind="stable")
    rows = [row for row in runs.of_first_task().rows if row.name in set(lines["label"])]
    figure, panels = figures.panels(len(series), runs.listing.width, height=160)
    for axes, (title, tasks) in zip(panels, series.items(), strict=True):
        for place, row in enumerate(rows):
            own, look = lines[(lines["label"] == row.name) & lines["task"].isin(tasks)], figures.look(row.style)
            shifted = own["size"] * APART ** (place - (len(rows) - 1) / 2)
            axes.vlines(shifted, own["low"], own["high"], color=look["color"])
            axes.plot(shifted, own["mean"], **look)
        axes.axhline(0, color="black", linewidth=0.6)
        axes.set(title=title, xlabel="Training examples", ylabel=f"Difference in {in_prose(lines['title'].iloc[0])}")
        figures.logarithmic(axes, "x")
    for axes in panels[1:]:
        axes.sharey(panels[0])
    panels[0].autoscale(axis="y")
    figures.row_legend(figure, rows)
    figures.save(figure, folder, NAME)
    document.figure(NAME, "Each row minus its baseline, with its 95% interval, as the training data grows.")
