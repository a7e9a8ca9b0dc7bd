"""Whether a difference between two rows can be read as one between their methods."""

from typing import NamedTuple

from exposure_bias.files import read_json
from exposure_bias.reports.parts.document import counted, listed
from exposure_bias.reports.parts.listing import ShownRow
from exposure_bias.reports.parts.runs import Runs, has_converged
from exposure_bias.store import records

WITHHELD = "withheld"
ONE_SEED = "of these two models only, as there is one seed"


class Standing(NamedTuple):
    is_withheld: bool
    reason: str  # why it is withheld, or else what limits the reading, if anything

    def applied_to(self, reading: str) -> dict[str, str]:
        return {"reading": WITHHELD if self.is_withheld else reading, "reason": self.reason}


class _Training(NamedTuple):
    label: str
    cut_off: bool  # by `max_epochs`, while early stopping was still to come
    budget: str  # where it is fixed by design and was used up
    precision: str
    torch: str


def standing(runs: Runs, row: ShownRow, baseline: ShownRow) -> Standing:
    ours, theirs = _trainings(runs, row), _trainings(runs, baseline)
    is_longer = _epochs(runs, row) > 1.01 * _epochs(runs, baseline) and any(run.budget for run in theirs)
    if baseline.is_trained and (is_longer or len(row.starts) > len(baseline.starts)):
        control = (
            f"a likelihood row with start_from {row.starts[0]} that trains as long" if row.starts else "one as long"
        )
        return Standing(True, f"it had a larger budget than its baseline: compare it with {control}")
    if stopped := dict.fromkeys(run.label for run in ours + theirs if run.cut_off):
        return Standing(True, f"not converged: max_epochs cut off {listed(stopped)}")
    by_design = row.differs.get("training.precision") != baseline.differs.get("training.precision")
    for one, other in zip(ours, theirs, strict=False):  # seed by seed; an untrained row has no trainings
        if one.precision != other.precision and not by_design:
            return Standing(True, f"trained in {one.precision}, and the baseline in {other.precision}")
        if one.torch != other.torch:
            return Standing(True, f"trained with PyTorch {one.torch}, and the baseline with {other.torch}")
    budgets = sorted({run.budget for run in ours + theirs if run.budget})
    limits = [f"at a budget of {listed(budgets)}"] if budgets else []
    if len(runs.seeds) == 1 and (row.is_trained or baseline.is_trained):
        limits.append(ONE_SEED)
    if baseline.is_trained and row.trials > baseline.trials:
        limits.append(f"the baseline had fewer trials of the shared settings, {baseline.trials} against {row.trials}")
    limits += [f"{one.label} is on the edge of its grid in {listed(one.edges)}" for one in (row, baseline) if one.edges]
    return Standing(False, "; ".join(limits))


def cut_off(runs: Runs) -> list[str]:
    """The labels of the rows of which `max_epochs` stopped a run that early stopping was meant to end."""
    return [row.label for row in runs.rows if any(run.cut_off for run in _trainings(runs, row))]


def shown(line: dict[str, str]) -> str:
    """A line's reading with its reason."""
    return f"{line['reading']} ({line['reason']})" if line["reason"] else line["reading"]


def _epochs(runs: Runs, row: ShownRow) -> float:
    """That it was trained for, with the rows that it starts from, summed over the seeds."""
    folders = (runs.folders.get(f"train/{key}/{seed}") for key in (row.key, *row.starts) for seed in runs.seeds)
    return sum(read_json(folder / "training.json")["curve"][-1]["epoch"] for folder in folders if folder)


def _trainings(runs: Runs, row: ShownRow) -> list[_Training]:
    found = []
    for seed in runs.seeds if row.is_trained else ():
        folder = runs.folders[f"train/{row.key}/{seed}"]
        record, training = records.read(folder), read_json(folder / "training.json")
        settings, unfinished = record.settings, not has_converged(training)
        is_fixed = (
            settings["schedule"] == "cosine"
            or "max_steps" in settings
            or len(training["curve"]) <= settings.get("patience", 1e99)
        )
        release = ".".join(record.facts["libraries"]["torch"].split(".")[:2])
        steps = training["curve"][-1]["step"]
        limit = (
            counted(steps, "step") if steps == settings.get("max_steps") else counted(settings["max_epochs"], "epoch")
        )
        budget = limit if unfinished and is_fixed else ""
        found.append(_Training(row.label, unfinished and not is_fixed, budget, record.facts["precision"], release))
    return found
