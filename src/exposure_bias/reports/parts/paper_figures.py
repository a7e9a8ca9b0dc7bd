"""Figures 2 to 4 of Schmidt (2019)."""

from __future__ import annotations

from typing import TYPE_CHECKING

import pandas as pd

from exposure_bias.reports.parts import style
from exposure_bias.reports.parts.runs import Runs

if TYPE_CHECKING:
    from matplotlib.figure import Figure

NLL = "NLL (nats per sentence)"


def figure2(runs: Runs, curves: pd.DataFrame) -> Figure:
    figure, (whole, detail) = style.panels(2, runs.listing.width)
    looks, lowest = style.styles(runs.rows), []
    curves = curves.reindex(columns=["row", "seed", "step", "train_nll", "test_nll"]).dropna()
    rows = [row for row in runs.rows if row.key in set(curves["row"])]  # the others have no NLL
    if not rows:
        return figure
    for row in rows:
        mean, deviation = style.averaged(curves[curves["row"] == row.key], "step", ["train_nll", "test_nll"])
        for axes in (whole, detail):
            style.crosshairs(axes, mean, deviation, looks[row.key])
        lowest.append(mean.loc[mean["test_nll"].idxmin()])
    points = pd.DataFrame(lowest)
    points = points[points["test_nll"] <= points["test_nll"].quantile(0.85, interpolation="higher")]
    low, high = points.min(), points.max()
    margin = (high - low).clip(lower=0.2)
    detail.set_xlim(low["train_nll"] - margin["train_nll"] / 2, high["train_nll"] + margin["train_nll"] / 2)
    detail.set_ylim(low["test_nll"] - margin["test_nll"] / 3, high["test_nll"] + margin["test_nll"] / 3)
    whole.set(xlabel=f"Train {NLL}", ylabel=f"Test {NLL}", title="Over training, from right to left")
    detail.set(xlabel=f"Train {NLL}", title="Detail around the minima")
    style.legend(figure, [(row.label, looks[row.key]) for row in rows])
    return figure


def figure3(runs: Runs, curves: pd.DataFrame) -> Figure:
    """A second panel is drawn only if several rows crowd the top of the first."""
    curves = curves.reindex(columns=["row", "seed", "epoch", "gold_share"])
    lowest = curves.groupby("row")["gold_share"].min().dropna()
    crowded = lowest[(lowest < 1) & (1 - lowest < 0.25 * (1 - lowest.min()))]
    figure, panels = style.panels(1 + (len(crowded) > 1), runs.listing.width, height=160)
    looks = style.styles(runs.rows)
    for row, curve in runs.by_row(curves):
        mean, deviation = style.averaged(curve, "epoch", ["gold_share"])
        for axes in panels:
            style.band(axes, mean["gold_share"], deviation["gold_share"], looks[row.key])
    panels[0].set(xlabel="Epoch", ylabel="Gold share of decoder inputs")
    for detail in panels[1:]:
        margin = 0.1 * (1 - crowded.min())
        detail.set(xlabel="Epoch", title="Detail of the upper rows", ylim=(crowded.min() - margin, 1 + margin))
    if rows := [row for row in runs.rows if row.key in lowest]:  # a method need not have a gold share
        style.row_legend(figure, rows)
    return figure


def figure4(sweep: pd.DataFrame, width: float) -> Figure:
    columns = {
        "test_nll": f"Test {NLL}",
        "kl": "KL (nats per sentence)",
        "gold_share": "Gold share of decoder inputs",
    }
    figure, panels = style.panels(3, width, height=130)
    mean, deviation = style.averaged(sweep, "alpha", list(columns))
    for axes, (column, label) in zip(panels, columns.items(), strict=True):
        axes.errorbar(mean.index, mean[column], deviation[column], marker="o", color="#0072b2", capsize=2)
        style.logarithmic(axes, "x")
        axes.set(xlabel=f"alpha (beta = {sweep['beta'].iloc[0]:g})", ylabel=label)
    return figure
