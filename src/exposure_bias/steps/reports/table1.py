"""Table 1, Figures 2 and 3, and the files that hold their numbers."""

import logging
from typing import Any

import pandas as pd

from exposure_bias.files import read_json, write_json, write_text
from exposure_bias.report import data_facts, paper_figures, style
from exposure_bias.report.document import Document, latex_table, number, over_seeds, spread, write_csv
from exposure_bias.report.published import TABLE_1, paper_name
from exposure_bias.report.runs import Runs
from exposure_bias.steps.work import Work

HEADER = ["Row", "Train NLL", "Test NLL", "KL", "Gold share", "Paper's train NLL", "Paper's test NLL"]
MEASURES = ["train_nll", "valid_nll", "test_nll", "kl", "gold_share"]

log = logging.getLogger(__name__)


def run(work: Work) -> None:
    folder, runs = work.folder, Runs(work.settings["rows"], work.settings["seeds"], work.inputs)
    results, curves = runs.evaluated(), runs.series("train", "curve", "training.json")
    corpus = read_json(work.inputs["corpus"] / "corpus.json")
    vectors = read_json(work.inputs["vectors"] / "vectors.json")

    summary, cells = _summarise(runs, results)
    heading = _heading(work.settings, corpus, vectors, results)
    notes = (
        f"NLL and KL are in nats per sentence. For a latent row NLL is the negative ELBO, and KL its part on test. "
        f"{over_seeds(runs.seeds)} A unigram model's test NLL is {corpus['unigram_test_nll']:.2f}. "
        "The paper's columns are published values (Schmidt 2019, on 1M sentences of BooksCorpus), not results of "
        "this run. On other data, only their order can be compared."
    )
    document = Document(f"Table 1: training and test NLL on {work.settings['corpus']}")
    document.items(heading)
    document.table(HEADER, cells)
    document.text(notes)
    if unfinished := ", ".join(results.loc[~results["converged"], "label"].unique()):
        document.warning(f"training.max_epochs, not validation, stopped runs of: {unfinished}.")
    averaging = "Seeds are averaged up to the first one's stop, and the spread is one standard deviation."
    document.figure(
        "figure2",
        f"Test against train NLL at each evaluation, on fixed subsets (training.curve_sentences), so the level can "
        f"differ from the table's. Crosses mark deterministic rows. {averaging}",
    )
    document.figure("figure3", f"The share of decoder inputs that are the gold word. {averaging}")
    data_facts.add_vectors(document, runs.rows, vectors)
    data_facts.add_reading(document, corpus)
    document.save(folder, "table1")
    for block in document.blocks:
        if block["kind"] == "warning":
            log.warning("warning: %s", block["text"])

    write_text(folder / "table1.tex", latex_table(HEADER, cells, " ".join([*heading, notes])))
    write_csv(folder / "table1.csv", summary)
    write_csv(folder / "runs.csv", results)
    write_csv(folder / "curves.csv", curves)
    write_json(folder / "corpus.json", corpus | {"vocabulary_file": str(work.inputs["corpus"] / "vocabulary.txt")})
    metrics = {key: line.dropna().to_dict() for key, line in summary.set_index("row")[MEASURES].iterrows()}
    write_json(folder / "metrics.json", {"format": 1, "rows": metrics})
    write_json(
        folder / "_records.json", {"format": 1, "runs": [read_json(f / "job.json") for _, f in runs.each("train")]}
    )
    style.save(paper_figures.figure2(runs, curves), folder, "figure2")
    style.save(paper_figures.figure3(runs, curves), folder, "figure3")


def _summarise(runs: Runs, results: pd.DataFrame) -> tuple[pd.DataFrame, list[list[str]]]:
    lines, cells = [], []
    for row, seeds in runs.by_row(results):
        paper = TABLE_1.get(paper_name(row) or "")
        published = {
            "paper_train_nll": paper.train_nll if paper else None,
            "paper_test_nll": paper.test_nll if paper else None,
        }
        line = {"row": row["key"], "label": row["label"], "seeds": len(seeds)}
        for name in MEASURES:
            line |= {name: seeds[name].mean(skipna=False), f"{name}_sd": seeds[name].std(skipna=False)}
        lines.append(line | published)
        kl = number(line["kl"]) if row["latent"] else ""
        nlls = (spread(seeds["train_nll"]), spread(seeds["test_nll"]))
        cells.append([row["label"], *nlls, kl, number(line["gold_share"]), *map(number, published.values())])
    return pd.DataFrame(lines), cells


def _heading(
    settings: dict[str, Any], corpus: dict[str, Any], vectors: dict[str, Any], results: pd.DataFrame
) -> list[str]:
    hardware = "; ".join((results["device"] + " in " + results["precision"]).unique())
    return [
        data_facts.corpus_line(settings["corpus"], corpus),
        f"Model: a GRU of {settings['hidden']} units, with z of {settings['code']} dimensions. Trained on {hardware}.",
        f"Vectors: {settings['vectors']}, {vectors['dimensions']} dimensions, "
        f"{data_facts.NORMALIZATIONS[settings['normalization']]}.",
    ]
