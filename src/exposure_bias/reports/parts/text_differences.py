"""Each row against its baseline in the measures of generated text."""

from __future__ import annotations

import math
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exposure_bias.reports.parts import differences, fairness, style
from exposure_bias.reports.parts.document import Document, listed
from exposure_bias.reports.parts.listing import TITLES
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.scores import Score
from exposure_bias.reports.parts.statistics import LEVEL, t_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def paired(runs: Runs, scores: list[Score], source: str) -> pd.DataFrame:
    """Lines for `comparisons.csv`."""
    found: dict[tuple[str, str], dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        found[score.measure, score.group][score.row].append(score)
    lines = []
    for row, baseline in differences.pairs(runs):
        standing = fairness.standing(runs, row, baseline)
        items = "prompts" if source == "continuations" else "samples"
        for (measure, group), by_row in found.items():
            if row.key in by_row and baseline.key in by_row:
                ours, theirs = by_row[row.key], by_row[baseline.key]
                line = differences.names_of(row, baseline) | {"measure": measure, "source": source, "decoder": group}
                line |= _difference(ours, theirs, row.is_trained and baseline.is_trained, items)
                lines.append(line | standing.applied_to(line["reading"]))
    return pd.DataFrame(lines)


def _difference(ours: list[Score], theirs: list[Score], both_trained: bool, items: str) -> dict[str, Any]:
    """The wider of the intervals over seeds and over `items`, since seeds can agree by chance on a rare event.

    Prompts alone decide where there is one seed or an untrained row.
    """
    values, others = (np.array([score.value for score in scores], float) for scores in (ours, theirs))
    gaps = pd.Series(values - others, [score.seed for score in ours])
    interval, over = t_interval(gaps), "seeds"
    if all(score.by_item for score in ours + theirs):
        each, each_other = (np.array([score.by_item for score in scores]).mean(0) for scores in (ours, theirs))
        other = t_interval(each - each_other)
        if other.high > interval.high or (items == "prompts" and (len(gaps) == 1 or not both_trained)):
            interval, over = other, items
    better = ours[0].better
    if interval.sign == 0:
        reading = "cannot tell"
    elif better is None:
        reading = "higher" if interval.sign > 0 else "lower"
    else:
        reading = "better" if (interval.sign > 0) == (better == "higher") else "worse"
    by_seed = {f"seed_{seed}": gap for seed, gap in gaps.items()}
    return {**interval._asdict(), "sd": gaps.std(), **by_seed, "interval_over": over, "reading": reading}


def add_tables(document: Document, name: str, lines: pd.DataFrame) -> None:
    about = (
        f"Each row minus its baseline, with a paired {LEVEL:.0%} t interval: the wider of those over seeds and texts."
    )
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
            named = (f"{label} ({', '.join(measures).replace('_', ' ')})" for label, measures in rows.items())
            found.append(f"{reading.capitalize()} than its baseline {where}: {listed(named)}.")
    if not found:
        return [f"No row is shown to be better or worse than its baseline {where}."]
    found[-1] += f" These come from {len(lines)} comparisons without a correction, so some will be chance."
    return found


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
