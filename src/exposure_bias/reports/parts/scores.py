"""Every measure in one form, in which `comparisons` pairs every row with its baseline."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

from exposure_bias.files import read_json, write_json
from exposure_bias.reports.parts.rule import Evidence
from exposure_bias.reports.parts.runs import OF_OUTPUTS, Runs, own_values


@dataclass(frozen=True)
class Score:
    """One run's value of one measure, for the text of one decoder, temperature or test set."""

    row: str
    seed: int
    group: str
    measure: str
    better: str | None  # lower or higher; None where neither is simply better
    value: float | None
    # For each prompt, sample or block of samples. Their mean is the value, and their spread gives its error.
    by_item: list[float] | None = None
    # Two scores are compared only if this is the same. By default their rows must share a tokeniser and a test text.
    basis: str | None = None
    obstacle: str | None = None  # why no verdict can rest on it


def evidence(ours: list[Score], theirs: list[Score] | None = None, varies: bool = True) -> Evidence:
    """About a row's scores minus another's, or minus zero. Unless a row is trained, nothing `varies` with the seed."""
    sides = [side if varies else side[:1] for side in (ours, theirs) if side]
    by_seed, *other = (np.array([score.value for score in side], float) for side in sides)
    if not all(score.by_item for side in sides for score in side):
        return Evidence.of(by_seed - sum(other))
    by_item, *other_items = (np.array([score.by_item for score in side]) for side in sides)
    return Evidence.of(by_seed - sum(other), by_item - sum(other_items))


def save(folder: Path, scores: list[Score]) -> None:
    write_json(folder / "_scores.json", {"format": 1, "scores": list(map(vars, scores))})


def load(folder: Path) -> list[Score]:
    return [Score(**score) for score in read_json(folder / "_scores.json")["scores"]]


def own_scores(runs: Runs, names: list[str]) -> Iterator[Score]:
    for name in names:
        for run, folder in runs.each(f"own/{name}"):
            better, groups = own_values(folder)
            for group, values in groups.items():
                shown = group if isinstance(group, str) else f"temperature {group:g}"
                yield Score(run["row"], run["seed"], shown, name, better, float(np.mean(values)), values)


def output_scores(runs: Runs, outputs: pd.DataFrame, own_measures: list[str]) -> Iterator[Score]:
    """`outputs` holds lines of `Runs.outputs`."""
    for line in outputs.to_dict("records"):
        run, group = (line["row"], line["seed"]), f"{line['test']}, beam {line['beam']}"
        for name in OF_OUTPUTS:
            better = None if name == "length_ratio" else "higher"
            yield Score(*run, group, name, better, line[name], line["by_sentence"][name], line["basis"])
        for name in own_measures:
            better, values = own_values(runs.folders[f"own/{name}/{run[0]}/{run[1]}"])
            yield Score(*run, group, name, better, line[name], values[line["test"]], line["basis"])


def excess_by_prompt(own: list[float], real: list[float]) -> list[float] | None:
    """100 * (mean(own) / mean(real) - 1), spread over the prompts by the delta method.

    None if the model is the oracle.
    """
    if (scale := float(np.mean(real))) <= 0:
        return None
    ratio = float(np.mean(own)) / scale
    return [100 * (ratio - 1 + (above - ratio * below) / scale) for above, below in zip(own, real, strict=True)]


def perplexity_by_prompt(nlls: list[float]) -> list[float]:
    """exp(mean(nlls)), spread over the prompts in the same way."""
    mean = float(np.mean(nlls))
    return [math.exp(mean) * (1 + nll - mean) for nll in nlls]
