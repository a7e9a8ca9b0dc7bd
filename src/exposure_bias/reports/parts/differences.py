"""Each row against its baseline, by the one rule: the lines of `comparisons.csv`."""

import json
import math
import re
from collections import defaultdict
from dataclasses import replace
from typing import Any, NamedTuple

import pandas as pd

from exposure_bias.data.locations import short_name
from exposure_bias.reports.parts import fairness, power, rule
from exposure_bias.reports.parts.listing import ShownRow
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.scores import Score, evidence

_FIRST_COLUMNS = ["row", "label", "baseline", "measure", *rule.Interval._fields, "sd"]
_LATER_COLUMNS = [
    *("seed_error", "item_error", "effect", "largest_gain", "seeds_advised", "items_lacking"),
    *("differs", "source", "decoder", "reading", "reason", "better"),
]


class Contrast(NamedTuple):
    row: ShownRow
    baseline: ShownRow
    ours: list[Score]  # a score for each seed
    theirs: list[Score]

    @property
    def measure(self) -> str:
        return self.ours[0].measure

    def evidence(self) -> rule.Evidence:
        return evidence(self.ours, self.theirs, self.row.is_trained or self.baseline.is_trained)


def pairs(runs: Runs) -> list[tuple[ShownRow, ShownRow]]:
    by_key = {row.key: row for row in runs.rows}
    return [(row, by_key[row.baseline]) for row in runs.rows if row.baseline in by_key]


def paired(runs: Runs, scores: list[Score], source: str) -> pd.DataFrame:
    """The rows of one measure and one decoder or test set are corrected together."""
    tables = defaultdict(list)
    for contrast in _contrasts(runs, scores):
        tables[contrast.measure, contrast.ours[0].group].append(contrast)
    return _frame(runs, [line for table in tables.values() for line in _judged(runs, table, source)])


def _contrasts(runs: Runs, scores: list[Score]) -> list[Contrast]:
    found: dict[tuple[str, str], dict[str, list[Score]]] = defaultdict(lambda: defaultdict(list))
    for score in scores:
        found[score.measure, score.group][score.row].append(score)
    return [
        Contrast(row, baseline, ours, theirs)
        for row, baseline in pairs(runs)
        for by_row in found.values()
        if (ours := by_row.get(row.key)) and (theirs := by_row.get(baseline.key))
        if len({score.basis or runs.tokenizers[score.row] for score in ours + theirs}) == 1
    ]


def _judged(runs: Runs, table: list[Contrast], source: str | None) -> list[dict[str, Any]]:
    evidences, lines = [contrast.evidence() for contrast in table], []
    for contrast, found, interval in zip(table, rule.floored(evidences), rule.intervals(evidences), strict=True):
        row, baseline, ours, theirs = contrast
        better, effect = ours[0].better, runs.listing.effects.get("nll" if source is None else contrast.measure)
        gaps = pd.Series({f"seed_{one.seed}": one.value for one in ours}, dtype=float)
        gaps -= pd.Series([one.value for one in theirs], gaps.index, float)
        line = names_of(row, baseline) | {"measure": contrast.measure, "source": source, "decoder": ours[0].group}
        line |= {**interval._asdict(), "sd": gaps.std(), **gaps.to_dict(), "effect": effect, "better": better}
        line |= {"seed_error": math.sqrt(found.seed_variance), "item_error": math.sqrt(found.item_variance)}
        if effect and better:
            line["largest_gain"] = max(0, interval.high if better == "higher" else -interval.low)
            line["seeds_advised"] = power.seeds_advised(effect, found, len(table))
            line["items_lacking"] = power.items_lacking(effect, found, len(table))
        obstacle = next((score.obstacle for score in ours + theirs if score.obstacle), None)
        standing = fairness.Standing(True, obstacle) if obstacle else fairness.standing(runs, row, baseline)
        lines.append(line | standing.applied_to(interval.reading(better, effect)))
    return lines


def _frame(runs: Runs, lines: list[dict[str, Any]]) -> pd.DataFrame:
    order = {row.key: place for place, row in enumerate(runs.rows)}
    columns = [*_FIRST_COLUMNS, *(f"seed_{seed}" for seed in runs.seeds), *_LATER_COLUMNS]
    return pd.DataFrame(sorted(lines, key=lambda line: order[line["row"]]), columns=columns)


def deciding_measure(row: ShownRow, baseline: ShownRow) -> str:
    """A latent row's test NLL is only a bound, whose slack says nothing about the model."""
    return "importance_nll" if row.latent or baseline.latent else "test_nll"


def nll_scores(runs: Runs, results: pd.DataFrame) -> list[Score]:
    """The NLL of a further test set is a measure of its own."""
    by_sentence = {name: runs.sentence_nlls(name=name) for name in ("test_nll", *further_nlls(results))}
    by_sentence["importance_nll"] = runs.sentence_nlls("marginal")
    return [
        Score(line["row"], line["seed"], "", name, "lower", line[name], each[line["row"], line["seed"]].tolist())
        for line in results.to_dict("records")
        for name, each in by_sentence.items()
        if not math.isnan(line.get(name, math.nan))
    ]


def nll_differences(runs: Runs, scores: list[Score]) -> pd.DataFrame:
    """Each row has one reading on the test set. Its line for the other of the two NLLs is withheld."""
    tables: dict[tuple[str, bool], list[Contrast]] = defaultdict(list)
    for contrast in _contrasts(runs, scores):
        decisive, is_main = deciding_measure(*contrast[:2]), contrast.measure in ("test_nll", "importance_nll")
        reason = None
        if decisive == "importance_nll" != contrast.measure:
            reason = "only a bound" + (": see importance_nll" if is_main else "")
        elif contrast.measure == "importance_nll" != decisive:
            reason = "only a part of the test set: see test_nll"
        ours = [replace(score, obstacle=reason) for score in contrast.ours]
        tables["" if is_main else contrast.measure, reason is None].append(contrast._replace(ours=ours))
    return _frame(runs, [line for table in tables.values() for line in _judged(runs, table, None)])


def readings(lines: pd.DataFrame) -> dict[tuple[str, str, str], str]:
    """By row, measure, and decoder or test set."""
    return defaultdict(str, lines.set_index(["row", "measure", "decoder"])["reading"].to_dict())


def as_metrics(lines: pd.DataFrame) -> dict[str, dict[str, dict[str, float]]]:
    """By row and measure, for DVC: the difference that gives the first reading, and its interval."""
    metrics: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for line in lines[lines["reading"] != fairness.WITHHELD].drop_duplicates(["row", "measure"]).to_dict("records"):
        values = {"difference": line["mean"], "low": line["low"], "high": line["high"]}
        metrics[line["row"]][line["measure"]] = {name: value for name, value in values.items() if math.isfinite(value)}
    return metrics


def further_nlls(results: pd.DataFrame) -> list[str]:
    return [name for name in results if re.fullmatch("test_.+_nll", name)]


def deciding(runs: Runs, gaps: pd.DataFrame) -> pd.DataFrame:
    """For each row, the line that gives its reading."""
    measures = {row.key: deciding_measure(row, baseline) for row, baseline in pairs(runs)}
    return gaps[gaps["measure"] == gaps["row"].map(measures)]


def names_of(row: ShownRow, baseline: ShownRow) -> dict[str, Any]:
    """`differs` lists the settings in which the row differs from its baseline."""
    own = {name: value for name, value in row.differs.items() if baseline.differs.get(name, ...) != value}
    usual = {name: "as in the section" for name in baseline.differs if name not in row.differs}
    return {"row": row.key, "label": row.label, "baseline": baseline.label, "differs": describe(own | usual)}


def describe(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name.rpartition('.')[2]} {plain(value)}" for name, value in settings.items())


def plain(value: Any) -> str:
    if isinstance(value, str):
        return short_name(value)
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)
