"""Whether two rows had the same budget: of updates and examples, or of operations."""

import math
from collections.abc import Sequence
from statistics import fmean
from typing import Any, NamedTuple

from exposure_bias.reports.listing import ShownRow
from exposure_bias.reports.render.document import counted, listed
from exposure_bias.reports.runs import Runs, training_of
from exposure_bias.store import manifests

UPDATES, OPERATIONS = 0.01, 0.05  # the shares by which equal budgets may differ


class Training(NamedTuple):
    """Of one run."""

    settings: dict[str, Any]
    facts: dict[str, Any]
    steps: int
    updates: int
    evaluations: int
    operations: int | None
    converged: bool  # whether validation stopped it

    @property
    def step_size(self) -> int:
        return self.settings["batch_size"] * self.settings.get("accumulate", 1)

    @property
    def pace(self) -> tuple[int, float]:
        """The examples and the updates of a step."""
        return self.step_size, self.updates / max(1, self.steps)

    @property
    def is_cut_off(self) -> bool:
        """By `max_epochs`, while early stopping was still to come."""
        is_fixed = self.settings["schedule"] == "cosine" or self.settings.keys() & {"max_steps", "max_operations"}
        return not (self.converged or is_fixed or self.evaluations <= self.settings.get("patience", math.inf))

    @property
    def length(self) -> str:
        in_steps = self.steps == self.settings.get("max_steps") or "max_operations" in self.settings
        return counted(self.steps, "step") if in_steps else counted(self.settings["max_epochs"], "epoch")


def trainings_of(runs: Runs, key: str) -> list[Training]:
    """For each seed."""
    found = []
    for folder in (runs.folders[f"train/{key}/{seed}"] for seed in runs.seeds):
        manifest, run = manifests.read(folder), training_of(folder)
        length = run["curve"][-1]["step"], run["updates"], len(run["curve"])
        found.append(Training(manifest.settings, manifest.facts, *length, run["operations"], run["converged"]))
    return found


def equal_budget(runs: Runs, row: ShownRow, baseline: ShownRow) -> str | None:
    """In words, or None if they had none. What the two share by starting from the same row does not count."""
    ours, theirs = _unshared(runs, row, baseline), _unshared(runs, baseline, row)
    if len(ours) == len(theirs) == 1 and ours[0][0].pace == theirs[0][0].pace:
        if all(map(_had_equal_room, *ours, *theirs)):
            return "at equal updates and examples" + _how_long(ours[0] + theirs[0])
    elif all(math.isclose(*totals, rel_tol=UPDATES) for totals in zip(_totals(ours), _totals(theirs), strict=True)):
        return f"at equal updates and examples ({counted(round(_totals(ours)[0]), 'step')} in all)"
    limits = [side[0][0].settings.get("max_operations") if side else None for side in (ours, theirs)]
    if any(limits):  # a run that validation stopped needed no more of its budget
        allowed = [
            _operations(side[1:]) + limit if limit else _operations(side)
            for side, limit in zip((ours, theirs), limits, strict=True)
        ]
        is_used = all(
            run.converged or (run.operations or 0) >= run.settings.get("max_operations", 0)
            for side in (ours, theirs)
            for run in (side[0] if side else ())
        )
        if is_used and math.isclose(*allowed, rel_tol=OPERATIONS):
            return f"at equal operations ({allowed[0]:.2g})"
    return None


def control_for(runs: Runs, row: ShownRow, baseline: ShownRow) -> str:
    """What a baseline would need to have the row's budget."""
    own = trainings_of(runs, row.key)
    start = f" that starts from {next(x.name for x in runs.rows if x.key == row.starts[0])}," if row.starts else ""
    length = "early stopping" if all(run.converged for run in own) else own[0].length
    budgets = [f"batches of {own[0].step_size} and {length}"] if own[0].updates == own[0].steps else []
    budgets += [] if math.isnan(count := _operations([own])) else [f"{count:.3g} operations"]
    return f"a {baseline.method_in_words} row{start} with {', or else '.join(budgets)}"


def _unshared(runs: Runs, row: ShownRow, other: ShownRow) -> list[list[Training]]:
    """The row's own runs first, and then those that it started from."""
    return [trainings_of(runs, key) for key in (row.key, *row.starts) if key not in (other.key, *other.starts)]


def _how_long(runs: list[Training]) -> str:
    used_up = dict.fromkeys(run.length for run in runs if not run.converged)
    if not used_up:
        return ", with early stopping"
    if any(run.converged for run in runs):
        return f" (up to {listed(used_up)}, with early stopping)"
    return f" ({listed(used_up)})"


def _had_equal_room(one: Training, other: Training) -> bool:
    """A run that validation stopped would have been the same under any higher limit."""
    shorter, longer = sorted((one, other), key=lambda run: (run.steps, not run.converged))
    return shorter.converged or math.isclose(shorter.steps, longer.steps, rel_tol=UPDATES)


def _totals(stages: Sequence[list[Training]]) -> tuple[float, float]:
    """The updates and the examples, as means over the seeds."""
    updates = sum(fmean(run.updates for run in seeds) for seeds in stages)
    return updates, sum(fmean(run.steps * run.step_size for run in seeds) for seeds in stages)


def _operations(stages: Sequence[list[Training]]) -> float:
    return sum(fmean(math.nan if run.operations is None else run.operations for run in seeds) for seeds in stages)
