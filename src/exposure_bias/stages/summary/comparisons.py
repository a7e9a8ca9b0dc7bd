"""Paired differences from the baselines, the measures beyond the bound, and the verdicts."""

import pandas as pd

from exposure_bias.base.files import write_json
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.render.document import Document, listed, over_seeds, write_csv
from exposure_bias.reports.render.table import Cell, mean_of
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness, forest, judging, scores, wording
from exposure_bias.stages.likelihood import scores as nlls
from exposure_bias.stages.planner import Judged
from exposure_bias.stages.schmidt2019 import claims
from exposure_bias.stages.summary.average import numbers_of
from exposure_bias.stages.summary.plan import Comparisons
from exposure_bias.store.plan import Work


def run(work: Work, settings: Comparisons) -> None:
    everything = Runs(settings.listing, work.inputs)
    runs = everything.having("evaluate")
    weighted = runs.results("marginal")
    results = numbers_of(runs).merge(weighted, validate="1:1") if runs.rows else weighted
    of_nll = nlls.nll_scores(runs, results)
    tables = {"nll": nlls.judged(runs, of_nll)}
    for name in settings.judged:
        tables[name] = fairness.judged(everything, scores.load(work.inputs[name])).assign(source=name)
    if settings.listing.main != "nll":  # then the outputs come first, and their figure too
        tables["nll"] = tables.pop("nll")
    write_csv(work.folder / "comparisons.csv", pd.concat(tables.values()).drop(columns="title"))
    write_csv(work.folder / "marginal.csv", weighted)
    scores.save(work.folder, of_nll)
    write_json(work.folder / "comparisons.json", judging.as_metrics(pd.concat(tables.values())))

    further = tables["nll"][tables["nll"]["measure"].isin(nlls.further_nlls(results))]
    tables["nll"] = nlls.deciding(runs, tables["nll"])
    shown = {name: lines for name, lines in tables.items() if not lines.empty}

    document, seeds = Document("Do the rows differ?"), len(everything.seeds)
    document.warning(everything.kept_notice())
    document.warning(runs.tokenizer_notice())
    document.warning(_missing_controls(everything))
    if not shown:
        document.text("No NLLs to compare: a row needs a `baseline`, or a likelihood row with the same latent flag.")
        forest.add(document, work.folder, "comparisons", tables["nll"], settings.listing.width)
    for place, (name, lines) in enumerate(shown.items()):
        if name == "nll":
            _add_nlls(document, lines, further, seeds, int(results["sentences"].iloc[0]))
        else:
            _add_texts(document, name, settings.judged[name], lines, seeds)
        forest.add(
            document, work.folder, f"comparisons_{name}" if place else "comparisons", lines, settings.listing.width
        )
    if shown:
        wording.add_outlook(document, pd.concat(shown.values()))
    if runs.rows:
        claims.add_verdicts(document, runs, results, of_nll)
        _add_marginal(document, runs, results, settings.importance_samples)
    document.save(work.folder, "comparisons")


def _add_nlls(document: Document, lines: pd.DataFrame, further: pd.DataFrame, seeds: int, weighted: int) -> None:
    about = "The NLL is in nats per sentence, so below zero is better."
    if latent := list(lines["label"][lines["measure"] == "importance_nll"]):
        about += (
            f" Table 1 has only a bound for a latent row, so for {listed(latent)} both sides use the tighter "
            f"importance-weighted NLL of the same {weighted:,} sentences."
        )
    document.heading("Paired differences")
    document.text(about)
    wording.add_table(document, "comparisons", lines, seeds, "test sentences")
    for measure, own in further.groupby("measure", sort=False):
        wording.add_table(document, f"comparisons_{measure}", own, seeds, "test sentences")
    document.findings += wording.findings(lines, "in test NLL")


def _add_texts(document: Document, source: str, words: Judged, lines: pd.DataFrame, seeds: int) -> None:
    heading, where, items = words
    document.heading(heading)
    document.text("A measure that is not simply better in one direction reads lower or higher.")
    for measure, own in lines.groupby("measure", sort=False):
        wording.add_table(document, f"comparisons_{source}_{measure}", own, seeds, items)
    document.findings += wording.findings(lines, where)


def _missing_controls(runs: Runs) -> str | None:
    present = [(row.method, row.settings) for row in runs.rows]
    labels: dict[str, list[str]] = {}
    for row in runs.rows:
        if (control := row.needs.control) and (row.method, {**row.settings, **control.settings}) not in present:
            labels.setdefault(control.advice, []).append(row.label)
    return " ".join(f"{listed(names)} {advice}" for advice, names in labels.items()) or None


def _add_marginal(document: Document, runs: Runs, results: pd.DataFrame, samples: int) -> None:
    sentences, columns = (
        f"On {results['sentences'].iloc[0]:,} test sentences",
        {"bound_nll": "NLL", "perplexity": "Perplexity"},
    )
    title, about = "Perplexity", f"{sentences}. Perplexity is per token, the end symbol included."
    if any(row.latent for row in runs.rows):
        title, about = (
            "Beyond the bound",
            (
                f"{sentences}, with {samples} importance samples. Perplexity is per token, the end symbol included, "
                "from the importance-weighted NLL, which is exact for a deterministic row. Mutual information between "
                "sentence and z is in nats."
            ),
        )
        columns = {
            "bound_nll": "Bound",
            "importance_nll": "Importance-weighted NLL",
            "perplexity": "Perplexity",
            "mutual_information": "Mutual information",
            "active_units": "Active units",
        }
    document.heading(title)
    document.text(f"{about} {over_seeds(runs.seeds)}")

    def cell(key: str, values: pd.Series) -> Cell:
        is_ranked = values.name in ("bound_nll", "importance_nll", "perplexity")
        return mean_of(
            values.astype(float), MeasureInfo("", "", "lower" if is_ranked else None, decimals=2), runs.tokenizers[key]
        )

    lines = ([row.label, *(cell(row.key, seeds[name]) for name in columns)] for row, seeds in runs.by_row(results))
    document.table("marginal", f"{title}. {over_seeds(runs.seeds)}", ["Row", *columns.values()], lines)
