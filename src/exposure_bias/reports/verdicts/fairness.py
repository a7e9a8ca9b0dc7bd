"""Whether a difference between two rows can be read as one between their methods."""

from collections.abc import Iterable
from typing import NamedTuple

import pandas as pd

from exposure_bias.reports.listing import ShownRow
from exposure_bias.reports.render.document import counted, listed
from exposure_bias.reports.rows import describe
from exposure_bias.reports.runs import Runs, training_of
from exposure_bias.reports.verdicts.judging import ONE_SEED, Caveat, Comparison, judge
from exposure_bias.reports.verdicts.scores import ItemScores
from exposure_bias.store import manifests


class _Training(NamedTuple):
    label: str
    cut_off: bool  # by `max_epochs`, while early stopping was still to come
    budget: str  # where it is fixed by design and was used up
    precision: str
    torch: str


def judged(runs: Runs, table: Iterable[ItemScores]) -> pd.DataFrame:
    """Each of a study's rows against its baseline."""
    return judge(table, comparisons_of(runs), runs.seeds)


def comparisons_of(runs: Runs) -> list[Comparison]:
    """Of each row whose baseline is among them too."""
    by_key, found = {row.key: row for row in runs.rows}, []
    for row in runs.rows:
        if baseline := by_key.get(row.baseline or ""):
            own = {name: value for name, value in row.differs.items() if baseline.differs.get(name, ...) != value}
            usual = {name: "as in the section" for name in baseline.differs if name not in row.differs}
            names, varies = (row.key, baseline.key, row.label, baseline.label), row.is_trained or baseline.is_trained
            found.append(Comparison(*names, caveat(runs, row, baseline), describe(own | usual), varies))
    return found


def caveat(runs: Runs, row: ShownRow, baseline: ShownRow) -> Caveat:
    ours, theirs = _trainings(runs, row), _trainings(runs, baseline)
    is_longer = _epochs(runs, row) > 1.01 * _epochs(runs, baseline) and any(run.budget for run in theirs)
    if baseline.is_trained and (is_longer or len(row.starts) > len(baseline.starts)):
        control = (
            f"a likelihood row with start_from {row.starts[0]} that trains as long" if row.starts else "one as long"
        )
        return Caveat(True, f"it had a larger budget than its baseline: compare it with {control}")
    if stopped := dict.fromkeys(run.label for run in ours + theirs if run.cut_off):
        return Caveat(True, f"not converged: max_epochs cut off {listed(stopped)}")
    by_design = row.differs.get("training.precision") != baseline.differs.get("training.precision")
    for one, other in zip(ours, theirs, strict=False):  # seed by seed; an untrained row has no trainings
        if one.precision != other.precision and not by_design:
            return Caveat(True, f"trained in {one.precision}, and the baseline in {other.precision}")
        if one.torch != other.torch:
            return Caveat(True, f"trained with PyTorch {one.torch}, and the baseline with {other.torch}")
    budgets = sorted({run.budget for run in ours + theirs if run.budget})
    limits = [f"at a budget of {listed(budgets)}"] if budgets else []
    if len(runs.seeds) == 1 and (row.is_trained or baseline.is_trained):
        limits.append(ONE_SEED)
    if baseline.is_trained and row.trials > baseline.trials:
        limits.append(f"the baseline had fewer trials of the shared settings, {baseline.trials} against {row.trials}")
    limits += [f"{one.label} is on the edge of its grid in {listed(one.edges)}" for one in (row, baseline) if one.edges]
    return Caveat(False, "; ".join(limits))


def cut_off(runs: Runs) -> list[str]:
    """The labels of the rows of which `max_epochs` stopped a run that early stopping was meant to end."""
    return [row.label for row in runs.rows if any(run.cut_off for run in _trainings(runs, row))]


def _epochs(runs: Runs, row: ShownRow) -> float:
    """That it was trained for, with the rows that it starts from, summed over the seeds."""
    folders = (runs.folders.get(f"train/{key}/{seed}") for key in (row.key, *row.starts) for seed in runs.seeds)
    return sum(training_of(folder)["curve"][-1]["epoch"] for folder in folders if folder)


def _trainings(runs: Runs, row: ShownRow) -> list[_Training]:
    found = []
    for seed in runs.seeds if row.is_trained else ():
        folder = runs.folders[f"train/{row.key}/{seed}"]
        manifest, training = manifests.read(folder), training_of(folder)
        settings, unfinished = manifest.settings, not training["converged"]
        is_fixed = (
            settings["schedule"] == "cosine"
            or "max_steps" in settings
            or len(training["curve"]) <= settings.get("patience", 1e99)
        )
        release = ".".join(manifest.facts["libraries"]["torch"].split(".")[:2])
        steps = training["curve"][-1]["step"]
        limit = (
            counted(steps, "step") if steps == settings.get("max_steps") else counted(settings["max_epochs"], "epoch")
        )
        budget = limit if unfinished and is_fixed else ""
        found.append(_Training(row.label, unfinished and not is_fixed, budget, manifest.facts["precision"], release))
    return found
