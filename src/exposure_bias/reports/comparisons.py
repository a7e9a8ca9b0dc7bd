"""Paired differences from the baselines, the measures beyond the bound, and the verdicts."""

import pandas as pd

from exposure_bias.files import write_json
from exposure_bias.measures import marginal
from exposure_bias.reports.parts import claims, differences, forest, scores, verdicts
from exposure_bias.reports.parts.document import Document, listed, over_seeds, spread, write_csv
from exposure_bias.reports.parts.listing import Listing
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.table import Cell, Ranked
from exposure_bias.settings import Section
from exposure_bias.store.work import Work

# The reports that measure generated text: where that stands, and what its scores are means over.
SOURCES = {
    "table2": ("in its outputs", "test sentences"),
    "generation": ("in unprompted samples", "samples"),
    "continuations": ("in continuations", "prompts"),
}


class Settings(Section):
    listing: Listing
    weighting: marginal.Settings


def run(work: Work, settings: Settings) -> None:
    everything = Runs(settings.listing, work.inputs)
    runs = everything.having("evaluate")
    weighted = runs.measures("marginal")
    results = runs.evaluated().merge(weighted, validate="1:1") if runs.rows else weighted
    nlls = differences.nll_scores(runs, results)
    tables = {"nll": differences.nll_differences(runs, nlls)}
    for name in (name for name in SOURCES if name in work.inputs):
        tables[name] = differences.paired(everything, scores.load(work.inputs[name]), name)
    write_csv(work.folder / "comparisons.csv", pd.concat(tables.values()))
    write_csv(work.folder / "marginal.csv", weighted)
    scores.save(work.folder, nlls)
    write_json(work.folder / "comparisons.json", differences.as_metrics(pd.concat(tables.values())))

    further = tables["nll"][tables["nll"]["measure"].isin(differences.further_nlls(results))]
    tables["nll"] = differences.deciding(runs, tables["nll"])
    if all(row.task != "text" for row in everything.rows):  # then the outputs come first, and their figure too
        tables["nll"] = tables.pop("nll")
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
            _add_texts(document, name, lines, seeds)
        forest.add(
            document, work.folder, f"comparisons_{name}" if place else "comparisons", lines, settings.listing.width
        )
    if shown:
        verdicts.add_outlook(document, pd.concat(shown.values()))
    if runs.rows:
        sweep = pd.read_csv(work.inputs["figure4"] / "figure4.csv") if "figure4" in work.inputs else None
        claims.add_verdicts(document, runs, results, nlls, sweep, settings.listing.effects["nll"])
        _add_marginal(document, runs, results, settings.weighting.importance_samples)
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
    verdicts.add_table(document, "comparisons", lines, seeds, "test sentences")
    for measure, own in further.groupby("measure", sort=False):
        verdicts.add_table(document, f"comparisons_{measure}", own, seeds, "test sentences")
    document.findings += verdicts.findings(lines, "in test NLL")


def _add_texts(document: Document, source: str, lines: pd.DataFrame, seeds: int) -> None:
    where, items = SOURCES[source]
    document.heading("Outputs for the test inputs" if source == "table2" else f"Generated text, {where}")
    document.text("A measure that is not simply better in one direction reads lower or higher.")
    for measure, own in lines.groupby("measure", sort=False):
        verdicts.add_table(document, f"comparisons_{source}_{measure}", own, seeds, items)
    document.findings += verdicts.findings(lines, where)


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
        return Ranked(spread(values.astype(float)), "lower" if is_ranked else None, runs.tokenizers[key])

    lines = ([row.label, *(cell(row.key, seeds[name]) for name in columns)] for row, seeds in runs.by_row(results))
    document.table("marginal", f"{title}. {over_seeds(runs.seeds)}", ["Row", *columns.values()], lines)
