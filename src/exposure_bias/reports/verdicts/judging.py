"""Each row against its baseline. The reports, `compare` and `export` all get their verdicts from `judge`."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from exposure_bias.reports.listing import ALL_TASKS, on_task
from exposure_bias.reports.verdicts import power, rule
from exposure_bias.reports.verdicts.scores import ItemScores, evidence

WITHHELD = "withheld"
ONE_SEED = "with one seed this compares two models, and not two methods"
COPIES = "identical runs count as one seed"
FLOORED = "the interval is widened, because other rows vary more between seeds"
_FOR_REPORTS = ["title", "notes", "test"]
_FIRST_COLUMNS = ["row", "label", "baseline", "measure", *rule.Interval._fields, "sd"]
_LATER_COLUMNS = [
    *("seed_error", "item_error", "effect", "largest_gain", "seeds_advised", "items_lacking"),
    *("differs", "source", "decoder", "reading", "reason", "better", "task", *_FOR_REPORTS),
]


class Caveat(NamedTuple):
    """What limits a verdict."""

    obstacle: str = ""  # why it is withheld, with the control to add
    notes: tuple[str, ...] = ()  # that go with one that is given
    only: tuple[str, ...] = ()  # if the obstacle could explain only these readings, any other stands

    def withholds(self, reading: str) -> bool:
        return bool(self.obstacle) and (reading in self.only or not self.only)


class Comparison(NamedTuple):
    """A row and its baseline."""

    row: Hashable
    baseline: Hashable
    label: Hashable  # these two are the same on every task
    baseline_label: Hashable
    caveat: Caveat = Caveat()
    differs: str = ""  # the settings in which the two differ
    varies: bool = True  # with the seed, as it does unless neither is trained
    unfit: Mapping[str, str] = {}  # the measures that cannot decide between these two, each with the reason
    task: Hashable = ""


class _Pair(NamedTuple):
    comparison: Comparison
    ours: list[ItemScores]  # for each seed
    theirs: list[ItemScores]

    @property
    def caveat(self) -> Caveat:
        obstacles = self.comparison.unfit.get(self.ours[0].measure.name), *(x.obstacle for x in self.ours + self.theirs)
        return next((Caveat(obstacle) for obstacle in obstacles if obstacle), self.comparison.caveat)


def judge(
    table: Iterable[ItemScores], comparisons: Sequence[Comparison], seeds: Sequence[Hashable] = ()
) -> pd.DataFrame:
    """A line for each comparison, measure and kind of text: those of `comparisons.csv`, with the measure's title.

    With several tasks, each row has further lines over all of them, whose `row` is that of its first task.
    The lines of one title, kind of text and task are corrected together, but withheld ones apart from the rest.
    """
    found: dict[tuple[str, str], dict[Hashable, list[ItemScores]]] = defaultdict(lambda: defaultdict(list))
    for scores in table:
        found[scores.measure.name, scores.text][scores.row].append(scores)
    pairs = [
        _Pair(comparison, ours, theirs)
        for comparison in comparisons
        for by_row in found.values()
        if (ours := by_row.get(comparison.row)) and (theirs := by_row.get(comparison.baseline))
        if len({scores.basis for scores in ours + theirs}) == 1
    ]
    pairs += list(_over_tasks(pairs))
    families = defaultdict(list)
    for at, pair in enumerate(pairs):
        first = pair.ours[0]
        families[first.measure.title, first.text, pair.comparison.task, pair.caveat.withholds("")].append(at)
    lines: dict[int, dict[str, Any]] = {}
    for places in families.values():
        lines.update(zip(places, _lines([pairs[at] for at in places]), strict=True))
    columns = [*_FIRST_COLUMNS, *(f"seed_{seed}" for seed in seeds), *_LATER_COLUMNS]
    return pd.DataFrame([lines[at] for at in sorted(lines)], columns=columns)


def _over_tasks(pairs: list[_Pair]) -> Iterator[_Pair]:
    """The tasks take the place of the test items, and so are a random effect. Each has the same weight."""
    alike = defaultdict(list)
    for pair in pairs:
        alike[pair.comparison.label, pair.ours[0].measure.name, pair.ours[0].text].append(pair)
    for each in alike.values():
        if len(each) > 1 and len(each) == len({pair.comparison.task for pair in pairs}):
            caveats = sorted((pair.caveat for pair in each), key=lambda one: (not one.obstacle, bool(one.only)))
            notes = tuple(dict.fromkeys(note for caveat in caveats for note in caveat.notes))
            comparison = each[0].comparison._replace(task=ALL_TASKS, caveat=caveats[0]._replace(notes=notes))
            yield _Pair(comparison, _by_task([pair.ours for pair in each]), _by_task([pair.theirs for pair in each]))


def _by_task(tasks: list[list[ItemScores]]) -> list[ItemScores]:
    """A run is a copy only if it is one on every task."""
    first: dict[tuple[Hashable, ...], Hashable] = {}
    found = []
    for at, runs in enumerate(zip(*tasks, strict=True)):
        items, seeds = np.array([scores.value for scores in runs], float), tuple(scores.seed for scores in runs)
        seed = first.setdefault(seeds, seeds[0] if len(set(seeds)) == 1 else at)
        found.append(replace(runs[0], seed=seed, value=items.mean(), items=items, groups=None))
    return found


def _lines(family: list[_Pair]) -> Iterator[dict[str, Any]]:
    evidences = [evidence(ours, theirs, comparison.varies) for comparison, ours, theirs in family]
    floored, intervals = rule.floored(evidences), rule.intervals(evidences)
    for pair, own, found, interval in zip(family, evidences, floored, intervals, strict=True):
        comparison, ours, theirs = pair
        name, title, better, effect, *_ = ours[0].measure
        interval = _within_bounds(interval, ours + theirs)
        gaps = pd.Series([one.value for one in ours], [f"seed_{one.seed}" for one in ours], float)
        gaps -= np.array([one.value for one in theirs], float)
        line = {"row": comparison.row, "label": comparison.label, "baseline": comparison.baseline_label}
        line |= {"differs": comparison.differs, "measure": name, "title": title, "decoder": ours[0].text}
        line |= {"task": comparison.task, "test": ours[0].test}
        line |= {**interval._asdict(), "sd": gaps.std(), **gaps.to_dict(), "effect": effect, "better": better}
        line |= {"seed_error": math.sqrt(found.seed_variance), "item_error": math.sqrt(found.item_variance)}
        if effect and better:
            line["largest_gain"] = max(0, interval.high if better == "higher" else -interval.low)
            line["seeds_advised"] = power.seeds_advised(effect, found, len(family))
            line["items_lacking"] = power.items_lacking(effect, found, len(family))
        reading, notes = interval.reading(better, effect), list(pair.caveat.notes)
        notes += [COPIES] * any(len({one.seed for one in side}) < len(side) for side in (ours, theirs))
        notes += [ONE_SEED] * (found.seeds == 1 and comparison.varies)
        notes += [FLOORED] * bool(_half_width(found, len(family)) > 1.5 * _half_width(own, len(family)))
        if pair.caveat.withholds(reading):
            reading, notes = WITHHELD, [pair.caveat.obstacle]
        yield line | {"reading": reading, "reason": "; ".join(notes), "notes": tuple(notes)}


def _within_bounds(interval: rule.Interval, runs: list[ItemScores]) -> rule.Interval:
    """Two percentages differ by 100 at most, and two accuracies by 1."""
    if (most := runs[0].measure.out_of) == 1 and not all(np.isin(run.items, (0, 1)).all() for run in runs):
        return interval
    return interval._replace(low=float(np.maximum(interval.low, -most)), high=float(np.minimum(interval.high, most)))


def _half_width(found: rule.Evidence, rows: int) -> float:
    return float(rule.half_widths(found.seed_variance, found.seeds, found.item_variance, found.items, rows))


def of_single_tasks(lines: pd.DataFrame) -> pd.DataFrame:
    return lines[lines["task"] != ALL_TASKS]


def for_csv(lines: pd.DataFrame) -> pd.DataFrame:
    return lines.drop(columns=_FOR_REPORTS)


def readings(lines: pd.DataFrame) -> dict[tuple[str, str, str], str]:
    """By row, measure and kind of text."""
    return defaultdict(str, of_single_tasks(lines).set_index(["row", "measure", "decoder"])["reading"].to_dict())


def as_metrics(lines: pd.DataFrame) -> dict[str, dict[str, dict[str, float]]]:
    """By row and measure, for DVC: the difference that gives the first reading, and its interval."""
    metrics: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for line in lines[lines["reading"] != WITHHELD].drop_duplicates(["row", "task", "measure"]).to_dict("records"):
        row = on_task(line["row"], line["task"])
        values = {"difference": line["mean"], "low": line["low"], "high": line["high"]}
        metrics[row][line["measure"]] = {name: value for name, value in values.items() if math.isfinite(value)}
    return metrics
