"""Each row against its baseline: the table behind the comparisons, and its forest plot."""

from __future__ import annotations

import json
import math
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exposure_bias.data.locations import short_name
from exposure_bias.reports.parts import fairness, power, style
from exposure_bias.reports.parts.listing import ShownRow
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.statistics import Interval, t_interval

if TYPE_CHECKING:
    from matplotlib.figure import Figure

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
    "reason",
]


def pairs(runs: Runs) -> list[tuple[ShownRow, ShownRow]]:
    """Each row with its baseline, unless their tokenisers differ."""
    by_key = {row.key: row for row in runs.rows}
    named = [(row, by_key[row.baseline]) for row in runs.rows if row.baseline in by_key]
    return [(row, baseline) for row, baseline in named if runs.tokenizers[row.key] == runs.tokenizers[baseline.key]]


def deciding_measure(row: ShownRow, baseline: ShownRow) -> str:
    """A latent row's test NLL is only a bound, whose slack says nothing about the model."""
    return "importance_nll" if row.latent or baseline.latent else "test_nll"


def nll_differences(runs: Runs, results: pd.DataFrame, effect: float) -> pd.DataFrame:
    """The lines of `comparisons.csv`: one for each row that has a baseline, and each measure."""
    by_sentence = {"test_nll": runs.sentence_nlls(), "importance_nll": runs.sentence_nlls("marginal")}
    lines = []
    for row, baseline in pairs(runs):
        for measure, nlls in by_sentence.items():
            table = results.pivot(index="seed", columns="row", values=measure).loc[runs.seeds]
            gaps = table[row.key] - table[baseline.key]
            sentences = t_interval(np.mean([nlls[row.key, seed] - nlls[baseline.key, seed] for seed in runs.seeds], 0))
            # Two untrained rows are the same for every seed.
            interval, over = (
                (t_interval(gaps), "seeds") if row.is_trained or baseline.is_trained else (sentences, "sentences")
            )
            standing = fairness.standing(runs, row, baseline)
            if measure == "test_nll" != deciding_measure(row, baseline):
                standing = fairness.Standing(True, "only a bound: see importance_nll")
            line = names_of(row, baseline) | {"measure": measure, **interval._asdict(), "sd": gaps.std()}
            line |= {f"seed_{seed}": gap for seed, gap in gaps.items()}
            line |= standing.applied_to(READINGS[interval.sign]) | {
                "interval_over": over,
                "sentences_low": sentences.low,
                "sentences_high": sentences.high,
                "largest_gain": math.nan if math.isnan(interval.low) else max(0, -interval.low),
                "seeds_needed": power.seeds_needed(effect, gaps.std()),
                "seeds_advised": power.seeds_advised(effect, gaps.std(), len(gaps)),
            }
            lines.append(line)
    first = ["row", "label", "baseline", "measure", *Interval._fields, "sd", *(f"seed_{seed}" for seed in runs.seeds)]
    return pd.DataFrame(lines, columns=[*first, *_LATER_COLUMNS])


def deciding(runs: Runs, gaps: pd.DataFrame) -> pd.DataFrame:
    """For each row, the line that gives its reading."""
    measures = {row.key: deciding_measure(row, baseline) for row, baseline in pairs(runs)}
    return gaps[gaps["measure"] == gaps["row"].map(measures)]


def has_verdict(line: dict[str, Any]) -> bool:
    return line["reading"] not in (READINGS[0], fairness.WITHHELD)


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


def forest(differences: pd.DataFrame) -> Figure:
    lines = differences.to_dict("records")
    figure, (axes,) = style.panels(1, height=1.0 + 0.2 * len(lines), across=1)
    axes.axvline(0, color="black", linewidth=0.6)
    outliers = _outliers(lines)
    for place, line in enumerate(lines):
        if line in outliers:
            x, side = (0.99, "right") if line["mean"] > 0 else (0.01, "left")
            text = f"off the scale: {interval_of(line).show()}"
            box = {"facecolor": "white", "edgecolor": "none", "pad": 0.5}
            axes.text(x, -place, text, transform=axes.get_yaxis_transform(), ha=side, va="center", size=6, bbox=box)
            continue
        colour = "#999999" if line["reading"] == fairness.WITHHELD else "#0072b2"
        axes.plot([line["low"], line["high"]], [-place, -place], color=colour)
        axes.plot(line["mean"], -place, "o", color=colour, markerfacecolor=colour if has_verdict(line) else "white")
    axes.set_yticks(
        [-place for place in range(len(lines))], [f"{line['label']} vs {line['baseline']}" for line in lines]
    )
    axes.set(xlabel="Test NLL minus the baseline's (nats per sentence)", ylim=(0.5 - max(1, len(lines)), 0.5))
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
