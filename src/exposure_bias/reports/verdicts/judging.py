"""Each row against its baseline. The reports, `compare` and `export` all get their verdicts from `judge`."""

import math
from collections import defaultdict
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from exposure_bias.reports.verdicts import power, rule
from exposure_bias.reports.verdicts.scores import ItemScores, evidence

WITHHELD = "withheld"
ONE_SEED = "of these two models only, as there is one seed"
_FIRST_COLUMNS = ["row", "label", "baseline", "measure", *rule.Interval._fields, "sd"]
_LATER_COLUMNS = [
    *("seed_error", "item_error", "effect", "largest_gain", "seeds_advised", "items_lacking"),
    *("differs", "source", "decoder", "reading", "reason", "better", "title"),
]


class Caveat(NamedTuple):
    is_withheld: bool = False
    reason: str = ""  # why the verdict is withheld, or else what limits it, if anything


class Comparison(NamedTuple):
    """A row and its baseline."""

    row: Hashable
    baseline: Hashable
    label: Hashable
    baseline_label: Hashable
    caveat: Caveat = Caveat()
    differs: str = ""  # the settings in which the two differ
    varies: bool = True  # with the seed, as it does unless neither is trained
    unfit: Mapping[str, str] = {}  # the measures that cannot decide between these two, each with the reason


class _Pair(NamedTuple):
    comparison: Comparison
    ours: list[ItemScores]  # for each seed
    theirs: list[ItemScores]


def judge(
    table: Iterable[ItemScores], comparisons: Sequence[Comparison], seeds: Sequence[Hashable] = ()
) -> pd.DataFrame:
    """A line for each comparison, measure and kind of text: those of `comparisons.csv`, with the measure's title.

    The lines that have one title and one kind of text are corrected together, but unfit ones apart from the rest.
    """
    found: dict[tuple[str, str], dict[Hashable, list[ItemScores]]] = defaultdict(lambda: defaultdict(list))
    for scores in table:
        found[scores.measure.name, scores.text][scores.row].append(scores)
    families = defaultdict(list)
    for comparison in comparisons:
        for (measure, text), by_row in found.items():
            ours, theirs = by_row.get(comparison.row), by_row.get(comparison.baseline)
            if ours and theirs and len({scores.basis for scores in ours + theirs}) == 1:
                family = ours[0].measure.title, text, measure in comparison.unfit
                families[family].append(_Pair(comparison, ours, theirs))
    order = [comparison.row for comparison in comparisons]
    lines = sorted(
        (line for pairs in families.values() for line in _lines(pairs)), key=lambda line: order.index(line["row"])
    )
    return pd.DataFrame(lines, columns=[*_FIRST_COLUMNS, *(f"seed_{seed}" for seed in seeds), *_LATER_COLUMNS])


def _lines(family: list[_Pair]) -> Iterable[dict[str, Any]]:
    evidences = [evidence(ours, theirs, comparison.varies) for comparison, ours, theirs in family]
    for pair, found, interval in zip(family, rule.floored(evidences), rule.intervals(evidences), strict=True):
        comparison, ours, theirs = pair
        name, title, better, effect, _ = ours[0].measure
        gaps = pd.Series({f"seed_{one.seed}": one.value for one in ours}, dtype=float)
        gaps -= pd.Series([one.value for one in theirs], gaps.index, float)
        line = {"row": comparison.row, "label": comparison.label, "baseline": comparison.baseline_label}
        line |= {"differs": comparison.differs, "measure": name, "title": title, "decoder": ours[0].text}
        line |= {**interval._asdict(), "sd": gaps.std(), **gaps.to_dict(), "effect": effect, "better": better}
        line |= {"seed_error": math.sqrt(found.seed_variance), "item_error": math.sqrt(found.item_variance)}
        if effect and better:
            line["largest_gain"] = max(0, interval.high if better == "higher" else -interval.low)
            line["seeds_advised"] = power.seeds_advised(effect, found, len(family))
            line["items_lacking"] = power.items_lacking(effect, found, len(family))
        obstacle = comparison.unfit.get(name) or next((each.obstacle for each in ours + theirs if each.obstacle), None)
        is_withheld, reason = Caveat(True, obstacle) if obstacle else comparison.caveat
        yield line | {"reading": WITHHELD if is_withheld else interval.reading(better, effect), "reason": reason}


def readings(lines: pd.DataFrame) -> dict[tuple[str, str, str], str]:
    """By row, measure and kind of text."""
    return defaultdict(str, lines.set_index(["row", "measure", "decoder"])["reading"].to_dict())


def as_metrics(lines: pd.DataFrame) -> dict[str, dict[str, dict[str, float]]]:
    """By row and measure, for DVC: the difference that gives the first reading, and its interval."""
    metrics: dict[str, dict[str, dict[str, float]]] = defaultdict(dict)
    for line in lines[lines["reading"] != WITHHELD].drop_duplicates(["row", "measure"]).to_dict("records"):
        values = {"difference": line["mean"], "low": line["low"], "high": line["high"]}
        metrics[line["row"]][line["measure"]] = {name: value for name, value in values.items() if math.isfinite(value)}
    return metrics
