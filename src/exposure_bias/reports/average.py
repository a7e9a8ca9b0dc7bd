"""Every run's numbers in one table, and their mean and deviation over seeds."""

import pandas as pd

from exposure_bias.files import write_json
from exposure_bias.reports.parts import differences, scores
from exposure_bias.reports.parts.differences import describe, further_nlls
from exposure_bias.reports.parts.document import number, spread, write_csv
from exposure_bias.reports.parts.listing import TITLES, Listing
from exposure_bias.reports.parts.published import TABLE_1, paper_names, repeats_the_paper
from exposure_bias.reports.parts.runs import OF_OUTPUTS, Runs
from exposure_bias.settings import Section
from exposure_bias.store.work import Work

MEASURES = ["train_nll", "valid_nll", "test_nll", "kl", "gold_share"]
READINGS = "_readings.json"


class Settings(Section):
    listing: Listing
    has_all_outputs: bool  # whether every row that decodes an input is among these


def run(work: Work, settings: Settings) -> None:
    runs = Runs(settings.listing, work.inputs)
    results = runs.evaluated()
    summary = summarise(runs, results)
    write_csv(work.folder / "runs.csv", results)
    write_csv(work.folder / "table1.csv", summary)
    write_csv(work.folder / "curves.csv", runs.series("train", "curve", "training.json"))
    metrics = {
        key: line.dropna().to_dict() for key, line in summary.set_index("row")[measures(runs, results)].iterrows()
    }
    judged = _judged(runs, results, settings.has_all_outputs)
    write_json(work.folder / "metrics.json", {"rows": metrics, "against_baseline": differences.as_metrics(judged)})
    write_json(
        work.folder / READINGS, {"format": 1, "lines": judged[["row", "measure", "reading"]].to_numpy().tolist()}
    )


def _judged(runs: Runs, results: pd.DataFrame, has_all_outputs: bool) -> pd.DataFrame:
    """Only lines that `comparisons` has too. With a latent row, its verdicts on the NLL need importance weighting."""
    nlls = [] if any(row.latent for row in runs.rows) else differences.nll_scores(runs, results)
    outputs = list(scores.output_scores(runs, runs.outputs(), runs.own_measures)) if has_all_outputs else []
    return pd.concat([differences.nll_differences(runs, nlls), differences.paired(runs, outputs, "table2")])


def measures(runs: Runs, results: pd.DataFrame) -> list[str]:
    return [*MEASURES, *further_nlls(results), *of_outputs(runs, results)]


def of_outputs(runs: Runs, results: pd.DataFrame) -> list[str]:
    return [name for name in (*OF_OUTPUTS, *runs.own_measures) if name in results]


def summarise(runs: Runs, results: pd.DataFrame) -> pd.DataFrame:
    names, lines = paper_names(runs.rows) if repeats_the_paper(runs.rows) else {}, []
    for row, seeds in runs.by_row(results):
        line = {"row": row.key, "label": row.label, "seeds": len(seeds)}
        for name in measures(runs, results):
            line |= {name: seeds[name].mean(skipna=False), f"{name}_sd": seeds[name].std(skipna=False)}
        paper = TABLE_1.get(names.get(row.key, ""))
        line["paper_train_nll"] = paper.train_nll if paper else None
        line["paper_test_nll"] = paper.test_nll if paper else None
        lines.append(line | {"differs": describe(row.differs)})
    return pd.DataFrame(lines)


def progress(runs: Runs) -> list[list[str]]:
    """The header and the lines of Table 1 for the runs that have finished."""
    results = runs.evaluated()
    names = of_outputs(runs, results)
    lines = [["Row", "Seeds", *(TITLES.get(name, name) for name in names), "Train NLL", "Test NLL", "KL", "Gold share"]]
    for row, seeds in runs.by_row(results):
        kl = number(seeds["kl"].mean()) if row.latent else ""
        cells = (spread(seeds[name]) for name in (*names, "train_nll", "test_nll"))
        lines.append([row.label, f"{len(seeds)} of {len(runs.seeds)}", *cells, kl, number(seeds["gold_share"].mean())])
    return lines
