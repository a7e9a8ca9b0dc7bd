"""The best point of a grid, by validation NLL. No test number reaches this report."""

from __future__ import annotations

import json
import logging
import math
import re
from itertools import product
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import Field, ValidationError, field_validator

from exposure_bias.errors import UserError
from exposure_bias.reports.parts.document import Document, over_seeds, spread, write_csv
from exposure_bias.reports.parts.runs import Listing, Runs
from exposure_bias.reports.parts.statistics import t_interval
from exposure_bias.settings import Section, Several, Text, explain
from exposure_bias.store.plan import Job
from exposure_bias.store.work import Work

if TYPE_CHECKING:
    from exposure_bias.study.study import Study

MAX_POINTS = 10_000

log = logging.getLogger(__name__)


class Tuning(Section):
    """The section `tune`."""

    row: Text
    grid: Annotated[dict[str, Several[Any]], Field(min_length=1)]

    @field_validator("grid")
    @classmethod
    def _size(cls, grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
        if (points := math.prod(map(len, grid.values()))) > MAX_POINTS:
            raise ValueError(f"has {points:,} points, and the limit is {MAX_POINTS:,}")
        return grid


class Settings(Section):
    listing: Listing
    row: str
    label: str
    grid: list[str]


def plan(study: Study) -> Job:
    tuning: Tuning = study.section("tune")
    base, rows = study.row("tune.row", tuning.row), {}
    for number, values in enumerate(product(*tuning.grid.values())):
        point = dict(zip(tuning.grid, values, strict=True))
        label = " ".join([base.label, *(f"{name}={value}" for name, value in point.items())])
        try:
            rows[f"point{number}"] = base.changed(**point | {"label": label})
        except ValidationError as error:
            raise UserError(f"`tune.grid` does not fit the row {tuning.row}:\n{explain(error)}") from error
    settings = Settings(listing=study.listing(rows), row=tuning.row, label=base.label, grid=list(tuning.grid))
    return study.add_report("tune", settings, study.runs(rows))


def run(work: Work, settings: Settings) -> None:
    grid, runs = settings.grid, Runs(settings.listing, work.inputs)
    points = {row.key: {"method": row.method, "latent": row.latent, **row.settings} for row in runs.rows}
    results = runs.trainings().rename(columns={"best_valid_nll": "valid_nll"})
    nll = results.pivot(index="seed", columns="row", values="valid_nll")[list(points)]
    best = nll.mean().idxmin()
    table = results[["seed", "valid_nll", "gold_share", "folder"]].assign(best=results["row"] == best)
    for name in reversed(grid):
        table.insert(0, name, [points[key][name] for key in results["row"]], allow_duplicates=True)
    write_csv(work.folder / "tune.csv", table)

    fields = {"label": settings.label, **points[best]}
    shown = ", ".join(f"{name}: {_yaml(value)}" for name, value in fields.items() if value is not None)
    line = f"{settings.row}: {{{shown}}}"
    log.info("best on validation; paste it under `rows:` in params.yaml:\n  %s", line)

    document = Document(f"Tuning {settings.label}")
    document.warning(runs.kept_notice())
    document.text(
        f"The best point by mean validation NLL, to paste under rows in params.yaml. {over_seeds(runs.seeds)}"
    )
    document.code(line)
    document.table(
        [*grid, "Validation NLL", "Behind the best (95% interval)", "Gold share"],
        (
            [
                *(_yaml(points[row.key][name]) for name in grid),
                spread(seeds["valid_nll"]),
                "best" if row.key == best else t_interval(nll[row.key] - nll[best]).show(),
                spread(seeds["gold_share"], 3),
            ]
            for row, seeds in runs.by_row(results)
        ),
        words=len(grid),
    )
    document.save(work.folder, "tune")


def _yaml(value: Any) -> str:
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*", value)
    reserved = str(value).lower() in ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
    return value if plain and not reserved else json.dumps(value, ensure_ascii=False)
