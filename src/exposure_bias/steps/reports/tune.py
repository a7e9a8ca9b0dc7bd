"""The best point of a grid, by validation NLL. No test number reaches this report."""

import json
import logging
import re
from typing import Any

from exposure_bias.report.document import Document, over_seeds, spread, write_csv
from exposure_bias.report.runs import Runs
from exposure_bias.report.statistics import t_interval
from exposure_bias.steps.work import Work

log = logging.getLogger(__name__)


def run(work: Work) -> None:
    grid, runs = work.settings["grid"], Runs(work.settings["rows"], work.settings["seeds"], work.inputs)
    points = {row["key"]: {"method": row["method"], "latent": row["latent"], **row["settings"]} for row in runs.rows}
    results = runs.trainings().rename(columns={"best_valid_nll": "valid_nll"})
    nll = results.pivot(index="seed", columns="row", values="valid_nll")[list(points)]
    best = nll.mean().idxmin()
    table = results[["seed", "valid_nll", "gold_share", "folder"]].assign(best=results["row"] == best)
    for name in reversed(grid):
        table.insert(0, name, [points[key][name] for key in results["row"]], allow_duplicates=True)
    write_csv(work.folder / "tune.csv", table)

    fields = {"label": work.settings["label"], **points[best]}
    shown = ", ".join(f"{name}: {_yaml(value)}" for name, value in fields.items() if value is not None)
    line = f"{work.settings['row']}: {{{shown}}}"
    log.info("best on validation; paste it under `rows:` in params.yaml:\n  %s", line)

    document = Document(f"Tuning {work.settings['label']}")
    document.text(
        f"The best point by mean validation NLL, to paste under rows in params.yaml. {over_seeds(runs.seeds)}"
    )
    document.code(line)
    document.table(
        [*grid, "Validation NLL", "Behind the best (95% interval)", "Gold share"],
        (
            [
                *(_yaml(points[row["key"]][name]) for name in grid),
                spread(seeds["valid_nll"]),
                "best" if row["key"] == best else t_interval(nll[row["key"]] - nll[best]).show(),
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
