"""The target `tune`: the points of each row's search."""

import math
from itertools import product
from typing import Any

from pydantic import ValidationError

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import Section, explain
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.listing import Shown, on_task
from exposure_bias.stages.likelihood.plan import NLL, criterion_info
from exposure_bias.stages.planner import Planned, Planner, Question
from exposure_bias.store.plan import Job
from exposure_bias.study import checks
from exposure_bias.study.rows import Row


class Trials(Section):
    """The search of one row."""

    row: str
    label: str
    space: dict[str, str]  # what each setting ranges over, in words
    seeds: list[int]
    tasks: list[str]
    points: dict[str, dict[str, Any]]  # the values of each point, by its key in the listing
    lines: dict[str, dict[str, Any]]  # the whole row that each point makes
    edges: dict[str, list[str]]  # the settings in which each lies on an edge
    criterion: MeasureInfo

    @property
    def title(self) -> str:
        return f"Validation {self.criterion.title}"


class Report(Shown):
    trials: list[Trials]
    styles: dict[str, int]  # as in `ShownRow`, by the key of the tuned row


def _plan(planner: Planner) -> Planned:
    if not planner.settings.tune:
        raise UserError("params.yaml has no section `tune`. Add one, such as `tune: {row: KEY, grid: {NAME: [1, 2]}}`.")
    settings, rows, inputs, trials = planner.settings, dict[str, Row](), dict[str, Job](), []
    for name, search in settings.searches.items():
        points, own = {f"{name}_{number}": point for number, point in enumerate(search.points)}, {}
        if (base := settings.written_rows.get(name)) is None:
            raise UserError(f"`tune.row`: there is no row '{name}'. Allowed: {', '.join(settings.written_rows)}.")
        for (key, point), task in product(points.items(), search.tasks):
            own[on_task(key, task)] = _at(planner, on_task(name, task), point)
        seeds, criterion = search.seeds or settings.seeds, _criterion_of(planner, list(own.values()))
        lines = {key: own[on_task(key, search.tasks[0])].written() | {"label": base.name} for key in points}
        edges = {key: search.edges(point) for key, point in points.items()}
        trials.append(
            Trials(
                row=name,
                label=base.name,
                space=search.space,
                seeds=seeds,
                tasks=search.tasks,
                points=points,
                lines=lines,
                edges=edges,
                criterion=criterion,
            )
        )
        rows |= own
        inputs |= {f"train/{key}/{seed}": planner.train(row, seed) for (key, row), seed in product(own.items(), seeds)}
    seeds = list(dict.fromkeys(seed for each in trials for seed in each.seeds))
    listing = planner.listing(rows).model_copy(update={"seeds": seeds})
    styles = {on_task(row.key, ""): row.style for row in planner.listing(settings.rows).rows}
    return Report(listing=listing, trials=trials, styles=styles), inputs


def _at(planner: Planner, key: str, point: dict[str, Any]) -> Row:
    base = planner.settings.rows[key]
    label = " ".join([base.name, *(f"{setting}={value}" for setting, value in point.items())])
    try:
        checks.check_row(planner.settings, key, row := base.changed(point | {"label": label}))
    except ValueError as error:
        why = explain(error) if isinstance(error, ValidationError) else f"  {error}"
        raise UserError(f"`tune` does not fit the row {key}:\n{why}") from error
    return row


def _runs_of_a_seed(settings: Any) -> int:
    runs = sum(each.size * len(each.seeds or settings.seeds) * len(each.tasks) for each in settings.searches.values())
    return math.ceil(runs / len(settings.seeds))


def _criterion_of(planner: Planner, points: list[Row]) -> MeasureInfo:
    criterion, *others = {planner.settings.training_of(row).criterion for row in points}
    corpora = {planner.settings.corpus_of(row).model_dump_json() for row in points if row.task == points[0].task}
    if others or (criterion == NLL.name and len(corpora) > 1):
        raise UserError("`tune`: points cannot be ranked by different criteria, or by the NLL of different corpora.")
    return criterion_info(criterion)


TUNE = Question(
    "tune",
    "stages.tuning.report:run",
    _plan,
    applies=lambda settings: bool(settings.tune),
    runs_of_a_seed=_runs_of_a_seed,
    in_all=False,
    holds_text=False,
)
