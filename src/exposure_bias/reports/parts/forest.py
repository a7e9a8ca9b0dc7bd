"""The figure of differences: a panel for each measure, a line for each row, and a colour for each decoder."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exposure_bias.reports.parts import fairness, rule, style
from exposure_bias.reports.parts.listing import title_of
from exposure_bias.reports.parts.verdicts import interval_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

ACROSS = 3


def caption(lines: pd.DataFrame) -> str:
    text = "Each row minus its baseline. A filled mark is a difference that is shown"
    text += ", and one within the grey band is too small to matter." if lines["effect"].notna().any() else "."
    withheld = lines[lines["reading"] == fairness.WITHHELD].drop_duplicates("label")
    reasons = "; ".join(withheld["label"] + ": " + withheld["reason"])
    return text + f" At a cross the verdict is withheld ({reasons})." * bool(reasons)


def figure(lines: pd.DataFrame) -> Figure:
    lines = lines.assign(name=lines["label"] + " vs " + lines["baseline"], title=lines["measure"].map(title_of))
    rows, groups, titles = (list(lines[column].unique()) for column in ("name", "decoder", "title"))
    height = 1 + len(rows) * (0.1 + 0.09 * len(groups))
    drawn, panels = style.panels(max(1, len(titles)), height=height, across=ACROSS)
    for index, (axes, title) in enumerate(zip(panels, titles, strict=False)):
        own = lines[lines["title"] == title].to_dict("records")
        outliers = _outliers(own)
        for line in own:
            group = groups.index(line["decoder"])
            place = 0.8 * (0.5 - (group + 0.5) / len(groups)) - rows.index(line["name"])
            if any(line is outlier for outlier in outliers):
                _write_out(axes, place, line)
            else:
                _draw(axes, place, line, style.colour(group + 1))
        if pd.notna(effect := own[0]["effect"]):
            axes.axvspan(-effect, effect, color="#000000", alpha=0.08, linewidth=0)
        axes.axvline(0, color="black", linewidth=0.6)
        axes.set_yticks([-place for place in range(len(rows))], [row * (index % ACROSS == 0) for row in rows])
        axes.set(title=title, xlabel="Row minus baseline", ylim=(0.5 - len(rows), 0.5))
        axes.locator_params(axis="x", nbins=8 if len(titles) == 1 else 3)
    if any(groups):
        style.legend(drawn, [(name, {"color": style.colour(at + 1), "marker": "o"}) for at, name in enumerate(groups)])
    return drawn


def _draw(axes: Axes, place: float, line: dict[str, Any], colour: str) -> None:
    marker, is_shown = "x" if line["reading"] == fairness.WITHHELD else "o", line["reading"] != rule.UNCLEAR
    face = colour if is_shown and line["reading"] != rule.AS_GOOD else "white"
    axes.plot([line["low"], line["high"]], [place, place], color=colour)
    axes.plot(line["mean"], place, marker, color=colour, markerfacecolor=face)


def _write_out(axes: Axes, place: float, line: dict[str, Any]) -> None:
    x, side = (0.99, "right") if line["mean"] > 0 else (0.01, "left")
    text, box = f"off the scale: {interval_of(line).show()}", {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
    axes.text(x, place, text, transform=axes.get_yaxis_transform(), ha=side, va="center", size=6, bbox=box)


def _outliers(lines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Lines so far from zero that the others could not be read beside them. They are a quarter of all at most."""

    def reach(line: dict[str, Any]) -> float:
        return float(np.nanmax(np.abs([0, *interval_of(line)[:3]])))

    ranked = sorted(lines, key=reach)
    for count in range(1, len(ranked) // 4 + 1):
        if all(abs(line["mean"]) > 3 * reach(ranked[-count - 1]) for line in ranked[-count:]):
            return ranked[-count:]
    return []
