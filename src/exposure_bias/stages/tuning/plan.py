"""The target `tune`: the points of each row's grid."""

from typing import Any

from pydantic import ValidationError

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import Section, explain
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.listing import Shown
from exposure_bias.stages.likelihood.plan import NLL, criterion_info
from exposure_bias.stages.planner import Planned, Planner, Question
from exposure_bias.study import checks, grids
from exposure_bias.study.rows import Row


class Trials(Section):
    """The grid of one row."""

    row: str
    label: str
    grid: dict[str, list[Any]]
    points: dict[str, dict[str, Any]]  # the values of each point, by its key in the listing
    lines: dict[str, dict[str, Any]]  # the whole row that each point makes
    criterion: MeasureInfo

    @property
    def title(self) -> str:
        return f"Validation {self.criterion.title}"


class Report(Shown):
    trials: list[Trials]


def _plan(planner: Planner) -> Planned:
    if not planner.settings.tune:
        raise UserError("params.yaml has no section `tune`. Add one, such as `tune: {row: KEY, grid: {NAME: [1, 2]}}`.")
    rows, trials = {}, []
    for name, grid in planner.settings.grids.items():
        base, points, lines = planner.row("tune.row", name), {}, {}
        for number, point in enumerate(grids.points(grid)):
            key = f"{name}_{number}"
            label = " ".join([base.label, *(f"{setting}={value}" for setting, value in point.items())])
            try:
                rows[key] = row = base.changed(point | {"label": label})
                checks.check_row(planner.settings, name, row)
            except ValueError as error:
                why = explain(error) if isinstance(error, ValidationError) else f"  {error}"
                raise UserError(f"`tune.grid` does not fit the row {name}:\n{why}") from error
            points[key], lines[key] = point, row.written() | {"label": base.label}
        criterion = _criterion_of(planner, [rows[key] for key in points])
        trials.append(Trials(row=name, label=base.label, grid=grid, points=points, lines=lines, criterion=criterion))
    return Report(listing=planner.listing(rows), trials=trials), planner.runs(rows)


def _criterion_of(planner: Planner, points: list[Row]) -> MeasureInfo:
    criterion, *others = {planner.settings.training_of(row).criterion for row in points}
    corpora = {planner.settings.corpus_of(row).model_dump_json() for row in points}
    if others or (criterion == NLL.name and len(corpora) > 1):
        raise UserError(
            "`tune.grid`: points cannot be ranked by different criteria, or by the NLL of different corpora."
        )
    return criterion_info(criterion)


TUNE = Question(
    "tune",
    "stages.tuning.report:run",
    _plan,
    applies=lambda settings: bool(settings.tune),
    runs_of_a_seed=lambda settings: sum(map(grids.size, settings.grids.values())),
    in_all=False,
    holds_text=False,
)
