"""What all figures share: their look, a style for each row, and how they are saved.

matplotlib is imported only to draw, since planning imports every report.
"""

from __future__ import annotations

from collections.abc import Iterable
from itertools import cycle
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pandas as pd

from exposure_bias.files import writing
from exposure_bias.reports.parts.listing import ShownRow

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

WIDTH = 7.0  # inches, across both columns of a paper
LEGEND_LINE = 0.18  # inches that a figure grows for each line of a long legend

_COLOURS = [
    *("#000000", "#7f7f7f", "#e69f00", "#8c510a", "#56b4e9", "#0072b2", "#332288"),
    *("#17becf", "#6a8caf", "#009e73", "#7fa800", "#d7191c", "#cc79a7", "#882255"),
    *("#ff7f0e", "#44aa99"),
]
_FEW_COLOURS = [_COLOURS[index] for index in (0, 5, 11, 9, 2, 12, 4)]
_SETTINGS: dict[Any, Any] = {
    "font.size": 8,
    "axes.titlesize": 8,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.25,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "legend.frameon": False,
    "text.parse_math": False,  # a label's $ is a dollar sign
    "pdf.fonttype": 42,
    "svg.hashsalt": "exposure-bias",
}


def panels(count: int, height: float = 3.6, across: int | None = None) -> tuple[Figure, list[Axes]]:
    """In lines of `across` panels, or in one. Each line is `height` inches tall."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update(_SETTINGS)
    across = min(across or count, count)
    lines = -(-count // across)
    figure = Figure(figsize=(WIDTH, height * lines), layout="constrained")
    return figure, [figure.add_subplot(lines, across, index + 1) for index in range(count)]


def colour(index: int) -> str:
    return _FEW_COLOURS[index % len(_FEW_COLOURS)]


def styles(rows: list[ShownRow]) -> dict[str, dict[str, Any]]:
    """By row key. Deterministic rows have crosses, as in the paper, and broken lines."""
    markers, dashes = cycle("osD^v<>ph*"), cycle(["--", ":", "-.", (0, (6, 1, 1, 1, 1, 1))])
    colours = _COLOURS if len(rows) > 7 else _FEW_COLOURS
    return {
        row.key: {"color": colour, "markerfacecolor": "none"}
        | (
            {"marker": next(markers), "linestyle": "-"}
            if row.latent
            else {"marker": "x", "linestyle": next(dashes), "zorder": 3}
        )
        for row, colour in zip(rows, cycle(colours), strict=False)
    }


def legend(figure: Figure, entries: Iterable[tuple[str, dict[str, Any]]]) -> None:
    from matplotlib.lines import Line2D

    labels, looks = zip(*entries, strict=True)
    handles = [Line2D([], [], **look) for look in looks]
    columns = max(1, min(5, 90 // (max(map(len, labels)) + 6)))
    figure.set_figheight(figure.get_figheight() + LEGEND_LINE * max(0, -(-len(labels) // columns) - 3))
    drawn = figure.legend(handles, ["."] * len(labels), loc="outside lower center", ncols=columns, handlelength=3.5)
    for text, label in zip(drawn.get_texts(), labels, strict=True):
        text.set_text(label)  # set afterwards, since matplotlib hides a label that starts with _


def row_legend(figure: Figure, rows: list[ShownRow], *more: tuple[str, dict[str, Any]]) -> None:
    looks = styles(rows)
    legend(figure, [*((row.label, looks[row.key]) for row in rows), *more])


def averaged(frame: pd.DataFrame, by: str, columns: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Mean and deviation over seeds, only at the points that every seed has."""
    whole = frame[frame.groupby(by)["seed"].transform("size") == frame["seed"].nunique()]
    groups = whole.groupby(by)[columns]
    return groups.mean(), groups.std().fillna(0)


def band(axes: Axes, mean: pd.Series, deviation: pd.Series, look: dict[str, Any]) -> None:
    axes.plot(mean.index, mean, **look, markevery=max(1, len(mean) // 12))
    axes.fill_between(mean.index, mean - deviation, mean + deviation, color=look["color"], alpha=0.15, linewidth=0)


def crosshairs(axes: Axes, mean: pd.DataFrame, deviation: pd.DataFrame, look: dict[str, Any]) -> None:
    """The second column against the first, with a bar for each deviation."""
    x, y = mean.columns
    axes.errorbar(mean[x], mean[y], deviation[y], deviation[x], fmt="none", ecolor=look["color"], alpha=0.4, lw=0.6)
    axes.plot(mean[x], mean[y], **look, markevery=max(1, len(mean) // 12))


def logarithmic(axes: Axes, which: str, ticks: tuple[float, ...] = (1,)) -> None:
    from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_locator(LogLocator(subs=ticks))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def save(figure: Figure, folder: Path, name: str, **more_pages: Figure) -> None:
    """As a PDF, and each page as an SVG for `report.html`. None has a date, so equal figures are equal files."""
    from matplotlib.backends.backend_pdf import PdfPages

    with writing(folder / f"{name}.pdf") as file, PdfPages(file, metadata={"CreationDate": None}) as pages:
        for page in (figure, *more_pages.values()):
            pages.savefig(page)
    for page_name, page in {name: figure, **more_pages}.items():
        with writing(folder / f"_{page_name}.svg") as file:
            page.savefig(file, format="svg", metadata={"Date": None})
