"""Reading what the jobs that decode have measured."""

import math

import pandas as pd

from exposure_bias.base.files import read_json
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts.scores import ItemScores


def measures_of(runs: Runs) -> list[MeasureInfo]:
    return [runs.listing.measures[name] for name in runs.listing.of_text]


def outputs_of(runs: Runs) -> pd.DataFrame:
    """One line for each run, test set and strategy. `by_sentence` holds each measure's scores of the items."""
    further = {
        (names["row"], names["seed"], group["file"], info.name): group for names, info, group in runs.further_scores()
    }
    lines = []
    for names, folder in runs.each("decode"):
        result = read_json(folder / "result.json", newest=2)
        for line in result["results"]:
            for name in (name for name in runs.listing.of_text if name not in line["by_sentence"]):
                group = further.get((names["row"], names["seed"], line["file"], name), {})
                line[name], line["by_sentence"][name] = group.get("value", math.nan), group.get("items")
            run = runs.folders[f"train/{names['row']}/{names['seed']}"]
            lines.append(
                names | line | result["tests"][line["test"]] | {"file": str(folder / line["file"]), "folder": str(run)}
            )
    return pd.DataFrame(lines)


def output_scores(runs: Runs, outputs: pd.DataFrame) -> list[ItemScores]:
    """`outputs` holds lines of `outputs_of`."""
    return [
        ItemScores(
            *(line["row"], line["seed"], info, line[info.name], items, line["test"], line["strategy"], line["basis"]),
            obstacle=line["obstacles"].get(info.name),
            groups=runs.groups(line["row"], line["test"]) if len(items) * line["draws"] == line["lines"] else None,
        )
        for line in outputs.to_dict("records")
        for info in measures_of(runs)
        if (items := line["by_sentence"][info.name])
    ]


def measures_shown(runs: Runs, outputs: pd.DataFrame) -> list[MeasureInfo]:
    """One that cannot tell right from wrong on any of the test sets is left out, unless it is the main one."""
    return [
        info
        for info in measures_of(runs)
        if info.name == runs.listing.main or not all(info.name in each for each in outputs.get("obstacles", ()))
    ]
