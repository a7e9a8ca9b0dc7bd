"""The NLL of each test sentence, and the verdicts on it."""

import math
import re
from typing import Any

import numpy as np
import pandas as pd

from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness, judging
from exposure_bias.reports.verdicts.scores import ItemScores

TEST, WEIGHTED = "test_nll", "importance_nll"


def further_nlls(results: pd.DataFrame) -> list[str]:
    """The columns of the further test sets."""
    return [name for name in results if re.fullmatch("test_.+_nll", name)]


def test_of(column: str) -> str:
    return "test" if column in (TEST, WEIGHTED) else column.removeprefix("test_").removesuffix("_nll")


def info_of(runs: Runs, column: str) -> MeasureInfo:
    nll = runs.listing.measures["nll"]._replace(name=column)
    return nll if column in (TEST, WEIGHTED) else nll._replace(title=f"NLL on {test_of(column)}")


def by_sentence(runs: Runs, column: str = TEST) -> dict[tuple[str, int], Any]:
    """By row and seed."""
    kind, name = ("marginal", TEST) if column == WEIGHTED else ("evaluate", column)
    files = {(names["row"], names["seed"]): folder / f"{name}.npy" for names, folder in runs.each(kind)}
    return {run: np.load(file) for run, file in files.items() if file.exists()}


def marginals(runs: Runs) -> pd.DataFrame:
    """A line for each run. Without a latent row nothing needs estimating, and it is of the whole test set."""
    if not runs.rows or any(row.latent for row in runs.rows):
        return runs.results("marginal")
    lines, found = [], by_sentence(runs)
    for names, _ in runs.each("evaluate"):
        values = found[names["row"], names["seed"]].astype(float)
        tokens = runs.corpus_facts(names["row"])["test_tokens"]
        exact = {"sentences": len(values), "bound_nll": values.mean(), WEIGHTED: values.mean()}
        of_z = dict.fromkeys(["mutual_information", "active_units"])
        lines.append(names | exact | {"perplexity": math.exp(values.sum() / tokens)} | of_z)
    return pd.DataFrame(lines)


def nll_scores(runs: Runs, results: pd.DataFrame) -> list[ItemScores]:
    """The NLL of a further test set is a measure of its own."""
    items = {name: found for name in (TEST, *further_nlls(results), WEIGHTED) if (found := by_sentence(runs, name))}

    def scores(row: str, seed: int, name: str, value: float) -> ItemScores:
        own, groups = items[name][row, seed], runs.groups(row, test_of(name))
        groups = groups and groups[: len(own)]
        return ItemScores(
            row, seed, info_of(runs, name), value, own.tolist(), basis=runs.tokenizers[row], groups=groups
        )

    return [
        scores(line["row"], line["seed"], name, line[name])
        for line in results.to_dict("records")
        for name in items
        if not math.isnan(line.get(name, math.nan))
    ]


def deciding_measure(runs: Runs, *keys: object) -> str:
    """Between these rows. A latent row's test NLL is only a bound, whose slack says nothing about the model."""
    return WEIGHTED if any(row.latent for row in runs.rows if row.key in keys) else TEST


def judged(runs: Runs, table: list[ItemScores]) -> pd.DataFrame:
    """Each row has one reading on the test set. Its line for the other of the two NLLs is withheld."""
    bounds = {
        scores.measure.name: "a latent row has only a bound on this test set"
        for scores in table
        if scores.measure.name != WEIGHTED
    }
    unfit = {
        WEIGHTED: bounds | {TEST: f"only a bound: see {WEIGHTED}"},
        TEST: {WEIGHTED: f"only a part of the test set: see {TEST}"},
    }
    comparisons = [
        each._replace(unfit=unfit[deciding_measure(runs, each.row, each.baseline)])
        for each in fairness.comparisons_of(runs)
    ]
    return judging.judge(table, comparisons, runs.seeds)


def deciding(runs: Runs, lines: pd.DataFrame, further: bool = False) -> pd.DataFrame:
    """For each row, the line that gives its reading, and if asked those of the `further` test sets."""
    measures = {row.key: deciding_measure(runs, row.key, row.baseline) for row in runs.rows}
    is_further = further and ~lines["measure"].isin([TEST, WEIGHTED])
    return lines[(lines["measure"] == lines["row"].map(measures)) | is_further]
