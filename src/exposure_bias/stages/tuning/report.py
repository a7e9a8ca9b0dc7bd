"""The best point of each row's grid, by its criterion on validation. No test number reaches this report."""

import json
import logging
import math
import re
from collections.abc import Iterable
from typing import Any

import pandas as pd

from exposure_bias.base.files import write_json
from exposure_bias.data.locations import short_name
from exposure_bias.reports.render.document import Document, listed, over_seeds, write_csv
from exposure_bias.reports.render.table import Cell, mean_of, spread
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import rule
from exposure_bias.stages.tuning.plan import Report, Trials
from exposure_bias.store.plan import Work
from exposure_bias.study.grids import on_edge

BEST = "_best.json"

log = logging.getLogger(__name__)


def run(work: Work, settings: Report) -> None:
    runs = Runs(settings.listing, work.inputs)
    results = runs.trainings().rename(columns=lambda name: name.replace("best_valid", "valid"))
    means = {
        trials.row: _values(trials, results).mean() * (-1 if trials.criterion.better == "higher" else 1)
        for trials in settings.trials
    }
    best = {row: errors.idxmin() for row, errors in means.items()}
    write_csv(work.folder / "tune.csv", _table(settings.trials, results, best))
    chosen = {trials.row: trials.points[best[trials.row]] for trials in settings.trials}
    write_json(work.folder / BEST, {"format": 1, "points": chosen})

    document = Document(f"Tuning {listed(trials.label for trials in settings.trials)}")
    title = " or ".join(dict.fromkeys(trials.title for trials in settings.trials))
    by = title.replace("Validation", "validation")
    about = f"Each row's best point by mean {by}. No test number is used. {over_seeds(runs.seeds)}"
    document.text(about)
    summary = (
        [
            trials.label,
            _flow(_short(trials.points[best[trials.row]])),
            str(len(trials.points)),
            spread(_values(trials, results)[best[trials.row]]),
        ]
        for trials in settings.trials
    )
    document.table("tune", about, ["Row", "Best point", "Trials", title], summary, words=2)
    document.text("`exposure-bias use-best` writes these points into the rows of params.yaml.")
    if (
        len({math.prod(len(values) for name, values in each.grid.items() if "." in name) for each in settings.trials})
        > 1
    ):
        document.warning("The rows had different numbers of trials of the shared settings, which favours some.")
    document.warning(runs.kept_notice())
    for trials in settings.trials:
        _add_row(document, trials, results, best[trials.row])
    document.save(work.folder, "tune")


def _values(trials: Trials, results: pd.DataFrame) -> pd.DataFrame:
    """A line for each seed, and a column for each point."""
    return results.pivot(index="seed", columns="row", values=f"valid_{trials.criterion.name}")[list(trials.points)]


def _table(all_trials: list[Trials], results: pd.DataFrame, best: dict[str, str]) -> pd.DataFrame:
    parts = []
    for trials in all_trials:
        own = results[results["row"].isin(trials.points)]
        measured = own.reindex(
            columns=[*dict.fromkeys(["seed", "valid_nll", f"valid_{trials.criterion.name}", "gold_share", "folder"])]
        )
        points = pd.DataFrame([trials.points[key] for key in own["row"]], index=own.index)
        points = points.rename(columns={name: f"{name} (setting)" for name in (*measured, "best", "row", "trials")})
        parts.append(
            points.join(measured).assign(best=own["row"] == best[trials.row], row=trials.row, trials=len(trials.points))
        )
    return pd.concat(parts)


def _add_row(document: Document, trials: Trials, results: pd.DataFrame, best: str) -> None:
    line = f"{trials.row}: {_yaml(trials.lines[best])}"
    log.info("best on validation, which `exposure-bias use-best` writes into params.yaml:\n  %s", line)
    document.heading(f"{trials.label}: {len(trials.points)} trials")
    document.text("The row at its best point:")
    document.code(line)
    if edges := on_edge(trials.grid, trials.points[best]):
        warning = (
            f"The best point of {trials.label} lies on the edge of its grid in {listed(edges)}. A better one may "
            "lie beyond."
        )
        document.warning(warning)
        log.warning("warning: %s", warning)
    values, shares = _values(trials, results), results.pivot(index="seed", columns="row", values="gold_share")
    behind = values.sub(values[best], axis=0) * (-1 if trials.criterion.better == "higher" else 1)
    others = [key for key in trials.points if key != best]
    intervals = dict(zip(others, rule.intervals([rule.Evidence.of(behind[key]) for key in others]), strict=True))
    names = list(trials.points[best])
    lines: Iterable[list[Cell]] = (
        [
            *map(_yaml, _short(point).values()),
            mean_of(values[key], trials.criterion._replace(decimals=2)),
            "best" if key == best else intervals[key].show(),
            spread(shares[key], 3),
        ]
        for key, point in trials.points.items()
    )
    header = [*names, trials.title, "Behind the best (95% interval)", "Gold share"]
    document.table(f"tune_{trials.row}", f"Every trial of {trials.label}.", header, lines, words=len(names))


def _short(point: dict[str, Any]) -> dict[str, Any]:
    return {name: short_name(value) if isinstance(value, str) else value for name, value in point.items()}


def _flow(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name}: {_yaml(value)}" for name, value in settings.items())


def _yaml(value: Any) -> str:
    if isinstance(value, dict):
        return f"{{{_flow(value)}}}"
    plain = isinstance(value, str) and re.fullmatch(r"[A-Za-z][\w./-]*", value)
    reserved = str(value).lower() in ("y", "n", "yes", "no", "on", "off", "true", "false", "null")
    return value if plain and not reserved else json.dumps(value, ensure_ascii=False)
