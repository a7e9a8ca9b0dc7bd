"""Each row against its baseline: the table behind the comparisons, and its forest plot."""

from __future__ import annotations

import json
import math
import re
from collections import defaultdict
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from exposure_bias.data.locations import short_name
from exposure_bias.reports.parts import fairness, power, style
from exposure_bias.reports.parts.listing import ShownRow
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.scores import Score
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


# What a source's scores are means over.
_ITEMS = {"generation": "samples", "continuations": "prompts"}


def pairs(runs: Runs) -> list[tuple[ShownRow, ShownRow]]:
    by_key = {row.key: row for row in runs.rows}
    return [(row, by_key[row.baseline]) for row in runs.rows if row.baseline in by_key]


def paired(runs: Runs, scores: list[Score], source: str | None = None) -> pd.DataFrame:
    """The lines of `comparisons.csv`: each row against its baseline, in every measure that both have."""
    found: dict[tuple[str, str], dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        found[score.measure, score.group][score.row].append(score)
    lines = []
    for row, baseline in pairs(runs):
        standing = fairness.standing(runs, row, baseline)
        for (measure, group), by_row in found.items():
            ours, theirs = by_row.get(row.key), by_row.get(baseline.key)
            if ours and theirs and len({score.basis or runs.tokenizers[score.row] for score in ours + theirs}) == 1:
                line = names_of(row, baseline) | {"measure": measure, "source": source, "decoder": group}
                line |= _difference(
                    ours, theirs, row.is_trained + baseline.is_trained, _ITEMS.get(source or "", "sentences")
                )
                lines.append(line | standing.applied_to(str(line["reading"])))
    first = ["row", "label", "baseline", "measure", *Interval._fields, "sd", *(f"seed_{seed}" for seed in runs.seeds)]
    return pd.DataFrame(lines, columns=[*first, *_LATER_COLUMNS])


def _difference(ours: list[Score], theirs: list[Score], trained: int, items: str) -> dict[str, Any]:
    """The interval over seeds decides, unless neither of the two rows is `trained`.

    For generated text the wider of that and the one over `items` does, since seeds can agree by chance on a rare
    event. Prompts alone decide where there is one seed or an untrained row.
    """
    values, others = (np.array([score.value for score in scores], float) for scores in (ours, theirs))
    gaps = pd.Series(values - others, [score.seed for score in ours])
    interval, over, line = t_interval(gaps), "seeds", {f"seed_{seed}": gap for seed, gap in gaps.items()}
    if all(score.by_item for score in ours + theirs):
        each, each_other = (np.array([score.by_item for score in scores]).mean(0) for scores in (ours, theirs))
        other = t_interval(each - each_other)
        if items == "sentences":
            line |= {"sentences_low": other.low, "sentences_high": other.high}
        is_wider = items != "sentences" and other.high > interval.high
        if is_wider or not trained or (items == "prompts" and (len(gaps) == 1 or trained < 2)):
            interval, over = other, items
    better = ours[0].better
    if interval.sign and better is None:
        reading = "higher" if interval.sign > 0 else "lower"
    else:
        reading = READINGS[-interval.sign if better == "higher" else interval.sign]
    return {**interval._asdict(), "sd": gaps.std(), **line, "interval_over": over, "reading": reading}


def deciding_measure(row: ShownRow, baseline: ShownRow) -> str:
    """A latent row's test NLL is only a bound, whose slack says nothing about the model."""
    return "importance_nll" if row.latent or baseline.latent else "test_nll"


def nll_differences(runs: Runs, results: pd.DataFrame, effect: float) -> pd.DataFrame:
    """With the advice on seeds. The NLL of a further test set is a measure of its own."""
    by_sentence = {"test_nll": runs.sentence_nlls(), "importance_nll": runs.sentence_nlls("marginal")}
    scores = [
        Score(
            line["row"],
            line["seed"],
            "",
            name,
            "lower",
            line[name],
            [*by_sentence.get(name, {}).get((line["row"], line["seed"]), ())],
        )
        for line in results.to_dict("records")
        for name in (*by_sentence, *further_nlls(results))
        if not math.isnan(line[name])
    ]
    gaps = paired(runs, scores)
    latent = [row.key for row, baseline in pairs(runs) if deciding_measure(row, baseline) != "test_nll"]
    is_bound = gaps["row"].isin(latent) & (gaps["measure"] != "importance_nll")
    gaps.loc[is_bound, ["reading", "reason"]] = fairness.WITHHELD, "only a bound: see importance_nll"
    return gaps.assign(
        largest_gain=(-gaps["low"]).clip(lower=0),
        seeds_needed=[power.seeds_needed(effect, sd) for sd in gaps["sd"]],
        seeds_advised=[power.seeds_advised(effect, sd, len(runs.seeds)) for sd in gaps["sd"]],
    )


def further_nlls(results: pd.DataFrame) -> list[str]:
    return [name for name in results if re.fullmatch("test_.+_nll", name)]


def deciding(runs: Runs, gaps: pd.DataFrame) -> pd.DataFrame:
    """For each row, the line that gives its reading."""
    measures = {row.key: deciding_measure(row, baseline) for row, baseline in pairs(runs)}
    return gaps[gaps["measure"] == gaps["row"].map(measures)]


def has_verdict(line: dict[str, Any]) -> bool:
    return line["reading"] not in (READINGS[0], fairness.WITHHELD)


def names_of(row: ShownRow, baseline: ShownRow) -> dict[str, Any]:
    """`differs` lists the settings in which the row differs from its baseline."""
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
