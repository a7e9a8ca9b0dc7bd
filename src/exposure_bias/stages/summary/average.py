"""Every run's numbers in one table, and their mean and deviation over seeds."""

import pandas as pd

from exposure_bias.base.files import write_json
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.render.document import write_csv
from exposure_bias.reports.render.table import number, spread
from exposure_bias.reports.rows import describe
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness, judging
from exposure_bias.reports.verdicts.scores import ItemScores
from exposure_bias.stages.decoding.scores import measures_of, output_scores, outputs_of
from exposure_bias.stages.likelihood import scores as nlls
from exposure_bias.stages.schmidt2019 import published
from exposure_bias.stages.summary.plan import Average
from exposure_bias.store.plan import Work

_NAMES = ["row", "label", "seed"]


def run(work: Work, settings: Average) -> None:
    runs = Runs(settings.listing, work.inputs)
    results = numbers_of(runs)
    summary = _summary(runs, results)
    write_csv(work.folder / "runs.csv", runs.by_task(results))
    write_csv(work.folder / "table1.csv", runs.by_task(summary))
    write_csv(work.folder / "curves.csv", runs.by_task(runs.series("train", "curve", "training.json")))
    metrics = {
        key: line.dropna().to_dict() for key, line in summary.set_index("row")[_columns(runs, results)].iterrows()
    }
    judged = pd.concat(lines for _, lines in verdicts(runs, results, settings.has_all_outputs))
    write_json(work.folder / "metrics.json", {"rows": metrics, "against_baseline": judging.as_metrics(judged)})


def verdicts(runs: Runs, results: pd.DataFrame, has_all_outputs: bool) -> list[tuple[list[ItemScores], pd.DataFrame]]:
    """The scores and the judged lines: first of the NLL, and then of the outputs.

    Only lines that `comparisons` has too. With a latent row, its verdicts on the NLL need importance weighting.
    """
    of_nll, of_outputs = nlls.nll_scores(runs, results), output_scores(runs, outputs_of(runs))
    return [
        (of_nll, nlls.judged(runs, [] if any(row.latent for row in runs.rows) else of_nll)),
        (of_outputs, fairness.judged(runs, of_outputs if has_all_outputs else [])),
    ]


def numbers_of(runs: Runs) -> pd.DataFrame:
    """The lines of `runs.csv`."""
    results, trainings = runs.results("evaluate"), runs.trainings()
    results = results.astype(dict.fromkeys(results.columns.difference(_NAMES), float))  # an NLL may be null
    if not (outputs := outputs_of(runs)).empty:
        first = outputs.drop_duplicates(_NAMES)[[*_NAMES, *(info.name for info in measures_of(runs)), "cut_off"]]
        results = results.merge(first, "left", validate="1:1")
    trainings = trainings.drop(columns=["best_valid_nll", "best_valid_error"], errors="ignore")
    return results.merge(trainings.rename(columns=lambda name: name.replace("best_valid", "valid")), validate="1:1")


def of_outputs(runs: Runs, results: pd.DataFrame) -> list[MeasureInfo]:
    return [info for info in measures_of(runs) if info.name in results]


def _columns(runs: Runs, results: pd.DataFrame) -> list[str]:
    usual = ["train_nll", "valid_nll", "test_nll", "kl", "gold_share"]
    return [*usual, *nlls.further_nlls(results), *(info.name for info in of_outputs(runs, results))]


def _summary(runs: Runs, results: pd.DataFrame) -> pd.DataFrame:
    of_paper, lines = published.columns(runs.rows), []
    for row, seeds in runs.by_row(results):
        line = {"row": row.key, "label": row.label, "seeds": len(seeds)}
        for name in _columns(runs, results):
            line |= {name: seeds[name].mean(skipna=False), f"{name}_sd": seeds[name].std(skipna=False)}
        lines.append(line | of_paper[row.key] | {"differs": describe(row.differs)})
    return pd.DataFrame(lines)


def progress(runs: Runs) -> list[list[str]]:
    """The header and the lines of Table 1 for the runs that have finished."""
    results = numbers_of(runs)
    titles = {info.name: info.title for info in of_outputs(runs, results)} | {
        "train_nll": "Train NLL",
        "test_nll": "Test NLL",
    }
    lines = [["Row", "Seeds", *titles.values(), "KL", "Gold share"]]
    for row, seeds in runs.by_row(results):
        kl, cells = number(seeds["kl"].mean()) if row.latent else "", (spread(seeds[name]) for name in titles)
        lines.append([row.label, f"{len(seeds)} of {len(runs.seeds)}", *cells, kl, number(seeds["gold_share"].mean())])
    return lines
