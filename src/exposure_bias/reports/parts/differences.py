"""Each row against its baseline: the table behind the comparisons, and its forest plot."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exposure_bias.data.locations import short_name
from exposure_bias.reports.parts import power, style
from exposure_bias.reports.parts.runs import Runs, ShownRow
from exposure_bias.reports.parts.statistics import Interval, t_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MEASURES = {"test_nll": "Test NLL (the bound, for latent rows)", "importance_nll": "Importance-weighted test NLL"}
READINGS = {-1: "better", 0: "cannot tell", 1: "worse"}
_LATER_COLUMNS = [
    "sentences_low",
    "sentences_high",
    "largest_gain",
    "seeds_needed",
    "seeds_advised",
    "differs",
    "source",
    "decoder",
    "interval_over",
    "reading",
]


def pairs(runs: Runs) -> list[tuple[ShownRow, ShownRow]]:
    """Each row with its baseline, unless their tokenisers differ."""
    by_key = {row.key: row for row in runs.rows}
    named = [(row, by_key[row.baseline]) for row in runs.rows if row.baseline in by_key]
    return [(row, baseline) for row, baseline in named if runs.tokenizers[row.key] == runs.tokenizers[baseline.key]]


def nll_differences(runs: Runs, results: pd.DataFrame, effect: float) -> pd.DataFrame:
    """The lines of `comparisons.csv`: one for each row that has a baseline, and each measure."""
    by_sentence, lines = runs.sentence_nlls(), []
    for row, baseline in pairs(runs):
        for measure in MEASURES:
            table = results.pivot(index="seed", columns="row", values=measure).loc[runs.seeds]
            gaps = table[row.key] - table[baseline.key]
            interval = t_interval(gaps)
            line = names_of(row, baseline) | {"measure": measure, **interval._asdict(), "sd": gaps.std()}
            line |= {f"seed_{seed}": gap for seed, gap in gaps.items()}
            line |= {
                "interval_over": "seeds",
                "reading": READINGS[interval.sign],
                "largest_gain": math.nan if math.isnan(interval.low) else max(0, -interval.low),
                "seeds_needed": power.seeds_needed(effect, gaps.std()),
                "seeds_advised": power.seeds_advised(effect, gaps.std(), len(gaps)),
            }
            if measure == "test_nll":
                each = np.mean([by_sentence[row.key, seed] - by_sentence[baseline.key, seed] for seed in runs.seeds], 0)
                _, line["sentences_low"], line["sentences_high"] = t_interval(each)
            lines.append(line)
    first = ["row", "label", "baseline", "measure", *Interval._fields, "sd", *(f"seed_{seed}" for seed in runs.seeds)]
    return pd.DataFrame(lines, columns=[*first, *_LATER_COLUMNS])


def worth_showing(runs: Runs, gaps: pd.DataFrame) -> pd.DataFrame:
    """Between two rows without a latent code, importance weighting only repeats the test NLL on fewer sentences."""
    latent = [row.key for row, baseline in pairs(runs) if row.latent or baseline.latent]
    return gaps[(gaps["measure"] == "test_nll") | gaps["row"].isin(latent)]


def names_of(row: ShownRow, baseline: ShownRow) -> dict[str, Any]:
    """`differs` lists the settings of `model` and `training` in which the row differs from its baseline."""
    own = {name: value for name, value in row.differs.items() if baseline.differs.get(name, ...) != value}
    usual = {name: "as in the section" for name in baseline.differs if name not in row.differs}
    return {"row": row.key, "label": row.label, "baseline": baseline.label, "differs": describe(own | usual)}


def describe(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name.partition('.')[2]} {_plain(value)}" for name, value in settings.items())


def _plain(value: Any) -> str:
    if isinstance(value, str):
        return short_name(value)
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)


def interval_of(line: dict[str, Any]) -> Interval:
    return Interval(line["mean"], line["low"], line["high"])


def forest(differences: pd.DataFrame, titles: dict[str, tuple[str, str]], across: int = 2) -> Figure:
    """A panel for each measure, with its title and the label of its axis."""
    names = list(dict.fromkeys(f"{line.label} vs {line.baseline}" for line in differences.itertuples()))
    figure, panels = style.panels(len(titles), height=1.0 + 0.2 * len(names), across=across)
    for index, (axes, (measure, (title, unit))) in enumerate(zip(panels, titles.items(), strict=True)):
        axes.axvline(0, color="black", linewidth=0.6)
        lines = differences[differences["measure"] == measure].to_dict("records")
        outliers = _outliers(lines)
        for line in lines:
            place, filled = -names.index(f"{line['label']} vs {line['baseline']}"), interval_of(line).sign
            if line in outliers:
                x, side = (0.99, "right") if line["mean"] > 0 else (0.01, "left")
                text = f"off the scale: {interval_of(line).show()}"
                box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
                axes.text(x, place, text, transform=axes.get_yaxis_transform(), ha=side, va="center", size=6, bbox=box)
                continue
            axes.plot([line["low"], line["high"]], [place, place], color="#0072b2")
            axes.plot(line["mean"], place, "o", color="#0072b2", markerfacecolor="#0072b2" if filled else "white")
        axes.set_yticks([-place for place in range(len(names))], [name * (index % across == 0) for name in names])
        axes.set(title=title, xlabel=unit, ylim=(0.5 - max(1, len(names)), 0.5))
    return figure


def _outliers(lines: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Lines so far from zero that the others could not be read beside them. They are a quarter of all at most."""

    def reach(line: dict[str, Any]) -> float:
        return float(np.nanmax(np.abs(interval_of(line))))

    ranked = sorted(lines, key=reach)
    for count in range(1, len(ranked) // 4 + 1):
        if all(abs(line["mean"]) > 3 * reach(ranked[-count - 1]) for line in ranked[-count:]):
            return ranked[-count:]
    return []
