"""The paper's Figures 2 and 3, which show a study's training curves."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure

from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document
from exposure_bias.reports.runs import Runs

NLL = "NLL (nats per sentence)"


def add_figures(document: Document, folder: Path, runs: Runs) -> None:
    """With several tasks, they are of the first. One that would show nothing is left out of the document."""
    runs = runs.of_first_task()
    curves, where = runs.series("train", "curve", "training.json"), runs.rows[0].on_task
    where, filled = where and f", on {where}", "Filled marks are latent rows. " * any(row.latent for row in runs.rows)
    figures.save(figure2(runs, curves), folder, "figure2")
    if "test_nll" in curves and curves.groupby(["row", "seed"])["test_nll"].count().max() > 1:
        document.figure(
            "figure2",
            f"Test against train NLL at each evaluation{where}. Both are on fixed subsets, so their level can differ "
            f"from that on the whole sets. {filled}{figures.averaging(runs.seeds)}",
        )
    figures.save(figure3(runs, curves), folder, "figure3")
    if "gold_share" in curves and curves["gold_share"].min() < 1:
        caption = f"The share of decoder inputs that are the gold word{where}. {figures.averaging(runs.seeds)}"
        document.figure("figure3", caption)


def figure2(runs: Runs, curves: pd.DataFrame) -> Figure:
    figure, (whole, detail) = figures.panels(2, runs.listing.width)
    row_styles, means = figures.styles(runs.rows), []
    curves = curves.reindex(columns=["row", "seed", "step", "train_nll", "test_nll"]).dropna()
    rows = [row for row in runs.rows if row.key in set(curves["row"])]  # the others have no NLL
    if not rows:
        return figures.saying("No row has an NLL.", runs.listing.width)
    for row in rows:
        mean, deviation = figures.averaged(curves[curves["row"] == row.key], "step", ["train_nll", "test_nll"])
        for axes in (whole, detail):
            figures.crosshairs(axes, mean, deviation, row_styles[row.key])
        means.append(mean)
    low, high = window(means)
    detail.set(xlim=(low["train_nll"], high["train_nll"]), ylim=(low["test_nll"], high["test_nll"]))
    whole.set(xlabel=f"Train {NLL}", ylabel=f"Test {NLL}", title="Over training, from right to left")
    detail.set(xlabel=f"Train {NLL}", title="Detail around the minima")
    figures.row_legend(figure, rows)
    return figure


def window(curves: list[pd.DataFrame]) -> tuple[pd.Series, pd.Series]:
    """The corners of the detail, which has all but the worst minima.

    It also has the best curve up to its minimum's neighbours, as far as they lie in the lowest quarter of its range.
    """
    minima = pd.DataFrame([curve.iloc[curve["test_nll"].argmin()] for curve in curves])
    best = curves[minima["test_nll"].argmin()]
    nll = best["test_nll"]
    at = int(nll.argmin())
    valley = best[nll <= min(nll.iloc[max(0, at - 1) : at + 2].max(), nll.min() + (nll.max() - nll.min()) / 4)]
    good = minima[minima["test_nll"] <= minima["test_nll"].quantile(0.85, interpolation="higher")]
    points = pd.concat([good, valley])
    margin = (points.max() - points.min()).clip(lower=0.4) / 6
    return points.min() - margin, points.max() + margin


def figure3(runs: Runs, curves: pd.DataFrame) -> Figure:
    """A second panel is drawn only if several rows crowd the top of the first."""
    curves = curves.reindex(columns=["row", "seed", "epoch", "gold_share"])
    lowest = curves.groupby("row")["gold_share"].min().dropna()
    crowded = lowest[(lowest < 1) & (1 - lowest < 0.25 * (1 - lowest.min()))]
    figure, panels = figures.panels(1 + (len(crowded) > 1), runs.listing.width, height=160)
    row_styles = figures.styles(runs.rows)
    for row, curve in runs.by_row(curves):
        mean, deviation = figures.averaged(curve, "epoch", ["gold_share"])
        for axes in panels:
            figures.band(axes, mean["gold_share"], deviation["gold_share"], row_styles[row.key])
    panels[0].set(xlabel="Epoch", ylabel="Gold share of decoder inputs")
    for detail in panels[1:]:
        margin = 0.1 * (1 - crowded.min())
        detail.set(xlabel="Epoch", title="Detail of the upper rows", ylim=(crowded.min() - margin, 1 + margin))
    if rows := [row for row in runs.rows if row.key in lowest]:  # a method need not have a gold share
        figures.row_legend(figure, rows)
    return figure
