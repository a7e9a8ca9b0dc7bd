"""The figure of differences: a panel for each measure, a line for each row, and a marker for each decoder."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from exposure_bias.reports.listing import ALL_TASKS
from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, in_prose
from exposure_bias.reports.verdicts import rule
from exposure_bias.reports.verdicts.judging import WITHHELD
from exposure_bias.reports.verdicts.wording import interval_of

PANEL = 85  # the least width of one, in points
AROUND = 60  # the height of a panel's title and axis


def add(document: Document, folder: Path, name: str, lines: pd.DataFrame, width: float) -> None:
    """As `name`.pdf. What one page cannot hold goes on in `name`_2.pdf, and so on."""
    for number, (figure, own) in enumerate(_figures(lines, width), 1):
        figures.save(figure, folder, page := f"{name}_{number}" if number > 1 else name)
        if not own.empty:
            document.figure(page, _caption(own))


def _caption(lines: pd.DataFrame) -> str:
    baseline, *others = lines["baseline"].unique()
    text = f"Each row minus {'its baseline' if others else baseline}"
    text += ", over all tasks." if set(lines["task"]) == {ALL_TASKS} else "."
    text += " A filled mark is a clear difference." * bool(
        set(lines["reading"]) - {rule.UNCLEAR, rule.AS_GOOD, WITHHELD}
    )
    text += " The grey band is too small to matter." * bool(lines["effect"].notna().any())
    return text + " At a cross the verdict is withheld." * (WITHHELD in set(lines["reading"]))


def _laid_out(lines: pd.DataFrame) -> pd.DataFrame:
    """With the `name` of each line and the title of its `panel`. One measure on several tasks has a panel for a row."""
    names = lines["label"].astype(str)
    names += " vs " + lines["baseline"].astype(str) if lines["baseline"].nunique() > 1 else ""
    if any(lines["task"]) and lines["title"].nunique() == 1:
        return lines.assign(name=lines["task"].astype(str).replace(ALL_TASKS, "all tasks"), panel=names)
    return lines.assign(name=names, panel=lines["title"])[lines["task"].isin(["", ALL_TASKS])]


def _figures(lines: pd.DataFrame, width: float) -> Iterator[tuple[Figure, pd.DataFrame]]:
    if lines.empty:
        yield figures.saying("No row has a baseline to be compared with.", width), lines
        return
    lines = _laid_out(lines)
    lines = lines.assign(name=lines["name"].map(lambda name: figures.wrapped(name, 0.45 * width)))
    rows, groups, titles = (list(lines[column].unique()) for column in ("name", "decoder", "panel"))
    margin = figures.LETTER * max(len(line) for row in rows for line in row.splitlines())
    across = min(len(titles), 3, max(1, int((width - margin) // PANEL)))
    step = max(5 + 5.5 * len(groups), 2 + figures.LINE * max(row.count("\n") + 1 for row in rows))
    room = figures.TALLEST - 40  # the rest is the legend's
    for some_rows in _batches(rows, int((room - AROUND) // step)):
        height = AROUND + step * len(some_rows)
        for some_titles in _batches(titles, across * int(room // height)):
            own = lines[lines["name"].isin(some_rows) & lines["panel"].isin(some_titles)]
            shape = -(-len(some_titles) // across), min(across, len(some_titles))
            figure = figures.blank(width, height * shape[0])
            for index, title in enumerate(some_titles):
                shared = figure.axes[0] if index and lines["title"].nunique() == 1 else None
                axes = figure.add_subplot(*shape, index + 1, sharex=shared)
                _panel(axes, own[own["panel"] == title].to_dict("records"), some_rows, groups)
                axes.set(title=title, xlabel=_axis(lines[lines["panel"] == title].iloc[0]))
                axes.tick_params(labelleft=index % across == 0)
                axes.locator_params(axis="x", nbins=max(2, int((width - margin) / shape[1] // 38)))
            if len(groups) > 1:
                figures.legend(figure, [(name, _look(at)) for at, name in enumerate(groups)])
            yield figure, own


def _axis(line: pd.Series) -> str:
    direction = f"\n({line['better']} is better)" if pd.notna(line["better"]) else ""
    return ("Difference" if line["panel"] == line["title"] else f"Difference in {in_prose(line['title'])}") + direction


def _batches(items: list[str], size: int) -> list[list[str]]:
    return [items[start : start + max(1, size)] for start in range(0, len(items), max(1, size))]


def _look(group: int) -> dict[str, Any]:
    return figures.look(group, filled=True) | {"linestyle": "-"}


def _panel(axes: Axes, lines: list[dict[str, Any]], rows: list[str], groups: list[str]) -> None:
    outliers = _outliers(lines) if len(groups) == 1 else []  # between several decoders there is no room for words
    for line in lines:
        group = groups.index(line["decoder"])
        place = 0.8 * (0.5 - (group + 0.5) / len(groups)) - rows.index(line["name"])
        if any(line is outlier for outlier in outliers):
            _write_out(axes, place, line)
        else:
            _draw(axes, place, line, _look(group))
    if lines and pd.notna(effect := lines[0]["effect"]):
        axes.axvspan(-effect, effect, color="#000000", alpha=0.08, linewidth=0)
    axes.axvline(0, color="black", linewidth=0.6)
    axes.set_yticks([-place for place in range(len(rows))], rows)
    axes.set_ylim(0.5 - len(rows), 0.5)


def _draw(axes: Axes, place: float, line: dict[str, Any], look: dict[str, Any]) -> None:
    if line["reading"] == WITHHELD:
        look["marker"] = "x"
    elif line["reading"] in (rule.UNCLEAR, rule.AS_GOOD):
        look["markerfacecolor"] = "white"
    axes.plot([line["low"], line["high"]], [place, place], color=look["color"])
    axes.plot(line["mean"], place, **look)


def _write_out(axes: Axes, place: float, line: dict[str, Any]) -> None:
    x, side = (0.99, "right") if line["mean"] > 0 else (0.01, "left")
    text, box = (
        f"off the scale: {line['mean']:+,.2f}".replace("-", "\N{MINUS SIGN}"),
        {"facecolor": "white", "edgecolor": "none", "pad": 0.5},
    )
    axes.text(x, place, text, transform=axes.get_yaxis_transform(), ha=side, va="center", bbox=box, in_layout=False)


def _outliers(lines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Lines so far from zero that the others could not be read beside them. They are a quarter of all at most."""

    def reach(line: dict[str, Any]) -> float:
        return float(np.nanmax(np.abs([0, *interval_of(line)[:3]])))

    ranked = sorted(lines, key=reach)
    for count in range(1, len(ranked) // 4 + 1):
        if all(abs(line["mean"]) > 3 * reach(ranked[-count - 1]) for line in ranked[-count:]):
            return ranked[-count:]
    return []
