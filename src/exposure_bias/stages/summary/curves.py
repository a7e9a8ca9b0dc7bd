"""The training curves of the criterion and of any reward. Figure 2 has those of the NLL."""

from pathlib import Path

import pandas as pd

from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, in_prose, listed
from exposure_bias.reports.runs import Runs

_TITLES = {
    "kl": "KL of a token from the reference",
    "length": "Tokens of a draw",
    "no_signal": "Share of groups with no signal",
}
_ELSEWHERE = {"row", "label", "seed", "step", "epoch", "loss", "gold_share", "train_nll", "valid_nll", "test_nll"}


def add_figure(document: Document, folder: Path, runs: Runs, criteria: dict[str, str]) -> None:
    """A panel for each task and criterion, and for each counter of the rows that have a reward.

    `criteria` are their titles, by column.
    """
    curves = runs.series("train", "curve", "training.json")
    rewarded = curves[curves["reward"].notna()].dropna(axis=1, how="all") if "reward" in curves else ()
    titles = {name: f"Validation {in_prose(title)}" for name, title in criteria.items()}
    titles |= {name: _TITLES.get(name, name.title()) for name in rewarded if not name.startswith("valid_")}
    panels = [
        (task, name, rows)
        for task in runs.listing.tasks or [""]
        for name in titles
        if name in curves and name not in _ELSEWHERE
        if (
            rows := [
                row for row, own in runs.by_row(curves) if row.on_task == task and own[name].count() > len(runs.seeds)
            ]
        )
    ]
    if not panels:
        return
    figure, all_axes = figures.panels(len(panels), runs.listing.width, height=140)
    for axes, (task, name, rows) in zip(all_axes, panels, strict=True):
        for row in rows:
            mean, deviation = figures.averaged(curves[curves["row"] == row.key], "step", [name])
            figures.band(axes, mean[name], deviation[name], figures.look(row.style, row.latent))
        axes.set(xlabel="Step", ylabel=titles[name], title=task)
    figures.row_legend(figure, [row for *_, rows in panels for row in rows])
    figures.save(figure, folder, "curves")
    document.figure("curves", f"The course of training. {figures.averaging(runs.seeds)}")


def no_signal(runs: Runs) -> str | None:
    curves = runs.series("train", "curve", "training.json")
    shares = curves.groupby("label", sort=False)["no_signal"].min() if "no_signal" in curves else pd.Series()
    labels = list(shares.index[shares == 1])
    return (
        f"For {listed(labels)}, all the draws for each input had the same reward, so none taught anything."
        if labels
        else None
    )
