"""Whether a difference between two rows can be read as one between their methods."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from exposure_bias.reports.listing import ShownRow
from exposure_bias.reports.render.document import counted
from exposure_bias.reports.rows import describe, in_words, plain
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import rule
from exposure_bias.reports.verdicts.budgets import control_for, equal_budget, trainings_of
from exposure_bias.reports.verdicts.judging import Caveat, Comparison, judge
from exposure_bias.reports.verdicts.scores import ItemScores

ON_AN_EDGE = "the tuning of the row or of its baseline ended on an edge of its search"
# Any other setting of `model` changes the number of its parameters.
_NOT_OF_SIZE = {f"model.{name}" for name in ("dropout", "heads", "initialization", "embeddings", "embedding_scale")}
_NOT_OF_SIZE |= {"model.prompt", "model.revision"}
_OF_BUDGET = {f"training.{name}" for name in ("max_epochs", "max_steps", "max_operations")}


def judged(runs: Runs, table: Iterable[ItemScores]) -> pd.DataFrame:
    """Each of a study's rows against its baseline."""
    return judge(table, comparisons_of(runs), runs.seeds)


def comparisons_of(runs: Runs) -> list[Comparison]:
    """Of each row whose baseline is among them too."""
    by_key, found = {row.key: row for row in runs.rows}, []
    for row in runs.rows:
        if baseline := by_key.get(row.baseline or ""):
            names, varies = (row.key, baseline.key, row.name, baseline.name), row.is_trained or baseline.is_trained
            differs = describe(_differences(row, baseline))
            found.append(Comparison(*names, caveat(runs, row, baseline), differs, varies, task=row.on_task))
    return found


def caveat(runs: Runs, row: ShownRow, baseline: ShownRow) -> Caveat:
    """Between two rows of one method, the question is about their settings, and those cannot be unfair."""
    differences, are_trained = _differences(row, baseline), row.is_trained and baseline.is_trained
    of_method = row.method != baseline.method
    budget = equal_budget(runs, row, baseline) if are_trained else None
    if of_method and (size := _of_size(differences, are_trained)):
        return Caveat(f"its model differs from the baseline's in {in_words(size)}: add a baseline with the same model")
    if of_method and are_trained and not budget:
        return Caveat(f"it had another budget than its baseline: add {control_for(runs, row, baseline)}")
    if obstacle := _of_training(runs, row, baseline):
        return Caveat(obstacle)
    named = {name: value for name, value in differences.items() if not (budget and name in _OF_BUDGET)}
    notes = [
        f"the rows are compared {budget}" if budget else "",
        f"the row differs from its baseline in {in_words(named)}" if named else "",
    ]
    notes += ["only one of the two is latent"] * (of_method and row.latent != baseline.latent)
    criteria = {
        trainings_of(runs, each.key)[0].settings.get("criterion", "nll") for each in (row, baseline) if are_trained
    }
    notes += ["the two picked their checkpoints by different criteria"] * (len(criteria) > 1)
    notes += [ON_AN_EDGE] * bool(row.edges or baseline.edges)
    tuning = _of_tuning(row, baseline) if of_method and are_trained else Caveat()
    return tuning._replace(notes=tuple(filter(None, [*notes, *tuning.notes])))


def cut_off(runs: Runs) -> list[str]:
    """The labels of the rows of which `max_epochs` stopped a run that early stopping was meant to end."""
    return [row.label for row in runs.rows if _is_cut_off(runs, row)]


def _differences(row: ShownRow, baseline: ShownRow) -> dict[str, Any]:
    own = {name: value for name, value in row.differs.items() if baseline.differs.get(name, ...) != value}
    return own | {name: f"not {plain(value)}" for name, value in baseline.differs.items() if name not in row.differs}


def _of_size(differences: dict[str, Any], are_trained: bool) -> dict[str, Any]:
    """An adapter is how one of the two was trained, if the other was not trained at all."""
    spared = _NOT_OF_SIZE if are_trained else {*_NOT_OF_SIZE, "model.lora"}
    return {name: value for name, value in differences.items() if name.startswith("model.") and name not in spared}


def _is_cut_off(runs: Runs, row: ShownRow) -> bool:
    return row.is_trained and any(run.is_cut_off for run in trainings_of(runs, row.key))


def _of_training(runs: Runs, row: ShownRow, baseline: ShownRow) -> str | None:
    if _is_cut_off(runs, row) or _is_cut_off(runs, baseline):
        return "not converged: the limit on epochs cut off the row or its baseline, so raise it"
    if not (row.is_trained and baseline.is_trained):
        return None
    by_design = row.differs.get("training.precision") != baseline.differs.get("training.precision")
    for one, other in zip(trainings_of(runs, row.key), trainings_of(runs, baseline.key), strict=True):
        if one.facts["precision"] != other.facts["precision"] and not by_design:
            return f"trained in {one.facts['precision']}, and the baseline in {other.facts['precision']}"
        ours, theirs = (".".join(run.facts["libraries"]["torch"].split(".")[:2]) for run in (one, other))
        if ours != theirs:
            return f"trained with PyTorch {ours}, and the baseline with {theirs}"
    return None


def _of_tuning(row: ShownRow, baseline: ShownRow) -> Caveat:
    """More trials of a method's own settings can explain only a reading in the favour of that row."""
    if row.trials == baseline.trials:
        return Caveat()
    fewer, most = ("the baseline", row.trials) if row.trials > baseline.trials else ("it", baseline.trials)
    fact = f"{fewer} had fewer trials, {min(row.trials, baseline.trials)} against {most}"
    obstacle = f"{fact}: tune both with {counted(most, 'trial')}"
    if row.trials < baseline.trials:
        return Caveat(obstacle, (fact,), ("worse",))
    return Caveat(obstacle, (fact,), () if row.shared_trials > baseline.shared_trials else ("better", rule.AS_GOOD))
