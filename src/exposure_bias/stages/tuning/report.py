"""The best point of each row's search, by its criterion on validation. No test number reaches this report."""

import json
import logging
import math
import re
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from exposure_bias.base.files import write_json
from exposure_bias.data.locations import short_name
from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, listed, over_seeds, write_csv
from exposure_bias.reports.render.table import Cell, mean_of, spread
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import rule
from exposure_bias.stages.tuning.plan import Report, Trials
from exposure_bias.store.plan import Work

BEST = "_best.json"

log = logging.getLogger(__name__)


def run(work: Work, settings: Report) -> None:
    runs = Runs(settings.listing, work.inputs)
    results = runs.by_task(runs.trainings()).rename(columns=lambda name: name.replace("best_valid", "valid"))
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
    tasks = dict.fromkeys(listed(trials.tasks) for trials in settings.trials)
    over = f" It is the mean over {', or over '.join(tasks)}." if settings.listing.tasks else ""
    about = f"Each row's best point by mean {by}.{over} No test number is used. {over_seeds(runs.seeds)}"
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
    if len({len(trials.points) for trials in settings.trials}) > 1:
        document.warning("The rows had different numbers of trials. A verdict that this could explain is withheld.")
    figures.save(_figure(settings, results), work.folder, "tune")
    document.figure("tune", "The best validation score to expect from so many of each row's trials, drawn at random.")
    document.warning(runs.kept_notice())
    for trials in settings.trials:
        _add_row(document, trials, results, best[trials.row])
    document.save(work.folder, "tune")


def _values(trials: Trials, results: pd.DataFrame, column: str = "") -> pd.DataFrame:
    """A line for each seed, and a column for each point. By default it is of the criterion."""
    own = results[results["row"].isin(trials.points)]
    means = own.groupby(["seed", "row"])[column or f"valid_{trials.criterion.name}"].mean()
    return means.unstack()[list(trials.points)]


def expected_best(from_the_worst: Sequence[float], trials: int) -> float:
    """The mean of the best score over all sets of so many trials, after Dodge et al. (2019)."""
    sets = math.comb(len(from_the_worst), trials)
    return sum(math.comb(worse, trials - 1) / sets * value for worse, value in enumerate(from_the_worst))


def _figure(settings: Report, results: pd.DataFrame) -> Figure:
    """A panel for each criterion."""
    titles = list(dict.fromkeys(trials.title for trials in settings.trials))
    figure, panels = figures.panels(len(titles), settings.listing.width, height=150)
    for trials in settings.trials:
        ranked = sorted(_values(trials, results).mean(), reverse=trials.criterion.better == "lower")
        counts, axes = range(1, len(ranked) + 1), panels[titles.index(trials.title)]
        axes.plot(counts, [expected_best(ranked, n) for n in counts], **figures.look(settings.styles[trials.row]))
        axes.set(xlabel="Trials", ylabel=trials.title)
        axes.locator_params(axis="x", integer=True)
    figures.legend(figure, [(trials.label, figures.look(settings.styles[trials.row])) for trials in settings.trials])
    return figure


def _table(all_trials: list[Trials], results: pd.DataFrame, best: dict[str, str]) -> pd.DataFrame:
    parts = []
    for trials in all_trials:
        own = results[results["row"].isin(trials.points)]
        measured = own.reindex(
            columns=[*dict.fromkeys(["seed", "valid_nll", f"valid_{trials.criterion.name}", "gold_share", "folder"])]
        )
        points = pd.DataFrame([trials.points[key] for key in own["row"]], index=own.index)
        points = points.rename(
            columns={name: f"{name} (setting)" for name in (*measured, "best", "row", "trials", "task")}
        )
        parts.append(
            points.join(measured).assign(
                best=own["row"] == best[trials.row], row=trials.row, trials=len(trials.points), task=own["task"]
            )
        )
    return pd.concat(parts)


def _add_row(document: Document, trials: Trials, results: pd.DataFrame, best: str) -> None:
    line = f"{trials.row}: {_yaml(trials.lines[best])}"
    log.info("best on validation, which `exposure-bias use-best` writes into params.yaml:\n  %s", line)
    document.heading(f"{trials.label}: {len(trials.points)} trials")
    document.text("The row at its best point:")
    document.code(line)
    if edges := trials.edges[best]:
        warning = (
            f"The best point of {trials.label} lies on the edge of its search in {listed(edges)}. A better one may "
            "lie beyond."
        )
        document.warning(warning)
        log.warning("warning: %s", warning)
    values, shares = _values(trials, results), _values(trials, results, "gold_share")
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
