"""What all figures share: their look, a style for each row, and how they are saved."""

import textwrap
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter

from exposure_bias.base.files import writing
from exposure_bias.reports.listing import ShownRow

# Lengths are in TeX's points.
INCH = 72.27
TYPE = 8  # the size of all text
LETTER, LINE = 0.5 * TYPE, 1.2 * TYPE  # about how wide a letter is, and how tall a line
TALLEST = 560  # a taller figure would leave no room on its page for the caption

# Their numbers have no common factor, so that rows differ in several ways, in grey too.
_COLOURS = [
    *("#000000", "#0072b2", "#d7191c", "#009e73", "#e69f00", "#cc79a7", "#56b4e9", "#8c510a", "#332288"),
    *("#7f7f7f", "#7fa800", "#882255", "#17becf", "#ff7f0e", "#44aa99", "#6a8caf", "#9467bd"),
]
_MARKERS = [*"os^DvPX<>p*hd", (4, 1, 0), (6, 1, 0)]
_DASHES = ["-", "--", ":", "-."]
_SETTINGS: dict[Any, Any] = {
    "font.family": ["STIXGeneral", "DejaVu Sans"],  # both come with matplotlib, and the first is like Times
    "font.size": TYPE,
    "axes.titlesize": TYPE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "axes.formatter.useoffset": False,
    "grid.alpha": 0.25,
    "lines.linewidth": 1,
    "lines.markersize": 4,
    "lines.markeredgewidth": 0.7,
    "legend.frameon": False,
    "legend.columnspacing": 1,
    "text.parse_math": False,  # a label's $ is a dollar sign
    "pdf.fonttype": 42,
    "svg.hashsalt": "exposure-bias",
}


def blank(width: float, height: float) -> Figure:
    matplotlib.rcParams.update(_SETTINGS)
    return Figure(figsize=(width / INCH, height / INCH), layout="constrained")


def saying(text: str, width: float) -> Figure:
    """For a file that the workflow always writes, if there is nothing to draw. No report shows it."""
    figure = blank(width, 3 * LINE)
    figure.text(0.5, 0.5, text, ha="center", va="center")
    return figure


def panels(count: int, width: float, height: float = 190, across: int = 3) -> tuple[Figure, list[Axes]]:
    """As many side by side as can be read, and `across` at most. Each line of them is `height` tall at most."""
    fitting = int(width // 125)
    across = min(count, across, fitting) if count <= 4 * min(across, fitting) else int(width // 90)
    lines = -(-count // across)
    figure = blank(width, lines * min(height, 0.8 * width / across + 20, 0.85 * TALLEST / lines))
    return figure, [figure.add_subplot(lines, across, index + 1) for index in range(count)]


def look(index: int, filled: bool = False) -> dict[str, Any]:
    colour, marker, dashes = (choices[index % len(choices)] for choices in (_COLOURS, _MARKERS, _DASHES))
    return {"color": colour, "marker": marker, "linestyle": dashes, "markerfacecolor": colour if filled else "none"}


def styles(rows: list[ShownRow]) -> dict[str, dict[str, Any]]:
    """By row key. A latent row's marker is filled."""
    return {row.key: look(row.style, row.latent) for row in rows}


def wrapped(text: str, room: float) -> str:
    return "\n".join(textwrap.fill(line, max(8, int(room / LETTER))) for line in text.splitlines())


def legend(figure: Figure, entries: Iterable[tuple[str, dict[str, Any]]]) -> None:
    """Below the panels. The figure grows to hold it."""

    names, row_styles = zip(*entries, strict=True)
    width, handle = figure.get_figwidth() * INCH - TYPE, 4.3 * TYPE  # a handle, with the space around it
    labels = [wrapped(name, 0.8 * (width - handle)) for name in names]
    handles = [Line2D([], [], **each) for each in row_styles]
    for columns in range(min(len(labels), int(width // handle)), 0, -1):
        drawn = figure.legend(handles, ["."] * len(labels), loc="outside lower center", ncols=columns, handlelength=2.5)
        for text, label in zip(drawn.get_texts(), labels, strict=True):
            text.set_text(label)  # set afterwards, since matplotlib hides a label that starts with _
        box = drawn.get_window_extent().transformed(figure.dpi_scale_trans.inverted())
        if box.width * INCH <= width or columns == 1:
            figure.set_figheight(figure.get_figheight() + box.height)
            return
        drawn.remove()


def row_legend(figure: Figure, rows: list[ShownRow], *more: tuple[str, dict[str, Any]]) -> None:
    row_styles = styles(rows)
    legend(figure, [*{row.name: row_styles[row.key] for row in rows}.items(), *more])


def averaged(frame: pd.DataFrame, by: str, columns: list[str]) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Mean and deviation over seeds, only at the points that every seed has."""
    whole = frame[frame.groupby(by)["seed"].transform("size") == frame["seed"].nunique()]
    groups = whole.groupby(by)[columns]
    return groups.mean(), groups.std().fillna(0)


def averaging(seeds: list[int]) -> str:
    """What a caption says of that."""
    text = "Seeds are averaged up to the first one's stop, and the spread is one standard deviation."
    return text if len(seeds) > 1 else "There is one seed."


def band(axes: Axes, mean: pd.Series, deviation: pd.Series, look: dict[str, Any]) -> None:
    axes.plot(mean.index, mean, **look, markevery=max(1, len(mean) // 8))
    axes.fill_between(mean.index, mean - deviation, mean + deviation, color=look["color"], alpha=0.15, linewidth=0)


def crosshairs(axes: Axes, mean: pd.DataFrame, deviation: pd.DataFrame, look: dict[str, Any]) -> None:
    """The second column against the first, with a bar for each deviation."""
    x, y = mean.columns
    axes.errorbar(mean[x], mean[y], deviation[y], deviation[x], fmt="none", ecolor=look["color"], alpha=0.4, lw=0.6)
    axes.plot(mean[x], mean[y], **look, markevery=max(1, len(mean) // 12))


def logarithmic(axes: Axes, which: str, ticks: tuple[float, ...] = (1,)) -> None:

    axes.set(**{f"{which}scale": "log"})
    axis = getattr(axes, f"{which}axis")
    axis.set_major_locator(LogLocator(subs=ticks))
    axis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:g}"))
    axis.set_minor_formatter(NullFormatter())


def _wrap_labels(figure: Figure) -> None:
    """To the size of their panels, which only a first layout tells."""
    figure.draw_without_rendering()
    for axes in figure.axes:
        width, height = (side * INCH / figure.dpi for side in axes.get_window_extent().size)
        for text, room in ((axes.title, width), (axes.xaxis.label, width), (axes.yaxis.label, height)):
            text.set_text(wrapped(text.get_text(), room + TYPE))


def save(figure: Figure, folder: Path, name: str) -> None:
    """As a PDF, and as an SVG for `report.html`. Neither has a date, so equal figures are equal files."""
    _wrap_labels(figure)
    with writing(folder / f"{name}.pdf") as file:
        figure.savefig(file, format="pdf", metadata={"CreationDate": None})
    figure.set_layout_engine("none")
    with writing(folder / f"_{name}.svg") as file:
        figure.savefig(file, format="svg", metadata={"Date": None})
