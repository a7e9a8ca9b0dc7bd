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
from exposure_bias.stages.summary import data_sizes
from exposure_bias.stages.summary.answer import Answer
from exposure_bias.stages.summary.average import numbers_of
from exposure_bias.stages.summary.plan import Comparisons
from exposure_bias.store.plan import Work

_OF_NLL = Judged("The NLL of the test set", "in its NLL", "test sentences")


def run(work: Work, settings: Comparisons) -> None:
    everything = Runs(settings.listing, work.inputs)
    runs = everything.having("evaluate")
    weighted = nlls.marginals(runs)
    results = numbers_of(runs).merge(weighted, validate="1:1") if runs.rows else weighted
    of_nll = nlls.nll_scores(runs, results)
    found = {"nll": of_nll} | {name: scores.load(work.inputs[name]) for name in settings.judged}
    tables = {name: fairness.judged(everything, found[name]).assign(source=name) for name in settings.judged}
    main = "nll" if settings.listing.main == "nll" else next(iter(tables))
    tables["nll"] = nlls.judged(runs, of_nll)
    tables = {main: tables[main]} | tables
    write_csv(work.folder / "comparisons.csv", everything.by_task(judging.for_csv(pd.concat(tables.values()))))
    write_csv(work.folder / "marginal.csv", runs.by_task(weighted))
    scores.save(work.folder, of_nll)
    write_json(work.folder / "comparisons.json", judging.as_metrics(pd.concat(tables.values())))

    document, width = Document(""), settings.listing.width
    answer = Answer(document, everything, found[main], tables[main])
    document.title = answer.title
    answer.add_sentences()
    answer.add_table()
    forest.add(document, work.folder, "comparisons", answer.lines, width)
    data_sizes.add(document, work.folder, everything, settings.series, answer.lines)
    document.answer = len(document.blocks)

    tables["nll"] = nlls.deciding(runs, tables["nll"], further=True)
    if not (shown := {name: lines for name, lines in tables.items() if not lines.empty}):
        document.text("Nothing is compared: a row needs a `baseline`, or a likelihood row with the same latent flag.")
    for warning in (everything.kept_notice(), runs.tokenizer_notice(), _missing_controls(everything)):
        document.warning(warning)
    for name, lines in shown.items():
        words = settings.judged.get(name, _OF_NLL)
        _add_tables(document, name, words, lines, len(everything.seeds), results)
        if not (others := lines.drop(answer.lines.index) if name == main else lines).empty:
            document.findings += wording.findings(others, words.where)
            has_verdicts = (others["reading"] != judging.WITHHELD).groupby(others["title"]).transform("any")
            forest.add(document, work.folder, f"comparisons_{name}", others[has_verdicts | ~has_verdicts.any()], width)
    if shown:
        wording.add_outlook(document, pd.concat(shown.values()), {nlls.WEIGHTED: "evaluation.importance_sentences"})
    if runs.rows:
        claims.add_verdicts(document, runs, results, of_nll)
        _add_marginal(document, runs, results, settings.importance_samples)
    document.save(work.folder, "comparisons")


def _add_tables(
    document: Document, source: str, words: Judged, lines: pd.DataFrame, seeds: int, results: pd.DataFrame
) -> None:
    document.heading(words.heading)
    text = how = wording.about(lines, seeds, words.items)
    if latent := list(lines["label"][lines["measure"] == nlls.WEIGHTED].unique()):
        text += (
            f" Table 1 has only a bound for a latent row, so for {listed(latent)} both sides use the tighter "
            f"importance-weighted NLL of the same {int(results['sentences'].iloc[0]):,} sentences."
        )
    document.text(text + " Each measure is corrected for its rows, but not for the other measures.")
    for measure, own in lines.groupby(lines["measure"].replace(nlls.WEIGHTED, nlls.TEST), sort=False):
        of_nll = "comparisons" if measure == nlls.TEST else f"comparisons_{measure}"
        wording.add_table(document, of_nll if source == "nll" else f"comparisons_{source}_{measure}", own, how)


def _missing_controls(runs: Runs) -> str | None:
    present = [(row.method, row.settings) for row in runs.rows]
    labels: dict[str, list[str]] = {}
    for row in runs.of_first_task().rows:
        if (control := row.needs.control) and (row.method, {**row.settings, **control.settings}) not in present:
            labels.setdefault(control.advice, []).append(row.name)
    return " ".join(f"{listed(names)} {advice}" for advice, names in labels.items()) or None


def _add_marginal(document: Document, runs: Runs, results: pd.DataFrame, samples: int) -> None:
    sentences, columns = (
        f"On {'up to ' * bool(runs.listing.tasks)}{results['sentences'].max():,} test sentences",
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
