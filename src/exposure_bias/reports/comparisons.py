"""Paired differences from the baselines, the measures beyond the bound, and the verdicts."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import pandas as pd

from exposure_bias.measures import marginal
from exposure_bias.reports.parts import claims, style
from exposure_bias.reports.parts.document import Document, number, over_seeds, spread, write_csv
from exposure_bias.reports.parts.runs import Listing, Runs
from exposure_bias.reports.parts.statistics import LEVEL, Interval, t_interval
from exposure_bias.settings import Section
from exposure_bias.store.plan import Job
from exposure_bias.store.work import Work

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from exposure_bias.study.study import Study

MEASURES = {"test_nll": "Test NLL (the bound, for latent rows)", "importance_nll": "Importance-weighted test NLL"}
READINGS = {-1: "better", 0: "cannot tell", 1: "worse"}


class Settings(Section):
    listing: Listing
    weighting: marginal.Settings


def plan(study: Study) -> Job:
    rows, weighting = study.settings.rows, study.settings.evaluation.part(marginal.Settings)
    inputs = study.runs(rows, evaluate=study.evaluate, marginal=lambda run: study.measure(marginal, run, weighting))
    if study.settings.figure4:
        inputs["figure4"] = study.report("figure4")
    return study.add_report("comparisons", Settings(listing=study.listing(rows), weighting=weighting), inputs)


def run(work: Work, settings: Settings) -> None:
    runs = Runs(settings.listing, work.inputs)
    weighted = runs.measures("marginal")
    results = runs.evaluated().merge(weighted, validate="1:1")
    differences = _differences(runs, results)
    write_csv(work.folder / "comparisons.csv", differences)
    write_csv(work.folder / "marginal.csv", weighted)
    style.save(_forest(differences), work.folder, "comparisons")

    document = Document("Do the rows differ?")
    document.warning(runs.kept_notice())
    sweep = pd.read_csv(work.inputs["figure4"] / "figure4.csv") if "figure4" in work.inputs else None
    claims.add_verdicts(document, runs.rows, results, sweep)
    _add_differences(document, runs, differences)
    _add_marginal(document, runs, results, settings.weighting.importance_samples)
    document.save(work.folder, "comparisons")


def _differences(runs: Runs, results: pd.DataFrame) -> pd.DataFrame:
    """A row's baseline is the first likelihood row with the same latent flag. The VAE's own is the LM."""
    baselines = {row.latent: row for row in reversed(runs.rows) if row.method == "likelihood"}
    tables = {
        measure: results.pivot(index="seed", columns="row", values=measure).loc[runs.seeds] for measure in MEASURES
    }
    lines = []
    for row in runs.rows:
        baseline = baselines.get(row.latent and row is not baselines.get(True), row)
        for measure, table in tables.items() if baseline is not row else ():
            gaps = table[row.key] - table[baseline.key]
            lines.append(
                {"row": row.key, "label": row.label, "baseline": baseline.label, "measure": measure}
                | t_interval(gaps)._asdict()
                | {"sd": gaps.std(), **{f"seed_{seed}": gap for seed, gap in gaps.items()}}
            )
    columns = ["row", "label", "baseline", "measure", *Interval._fields, "sd", *(f"seed_{s}" for s in runs.seeds)]
    return pd.DataFrame(lines, columns=columns)


def _add_differences(document: Document, runs: Runs, differences: pd.DataFrame) -> None:
    document.heading("Paired differences")
    if differences.empty:
        document.text("Nothing to compare: a row needs a likelihood row with the same latent flag as its baseline.")
        return
    count = differences["row"].nunique()
    document.text(
        "Each row's test NLL minus its baseline's, in nats per sentence, so below zero is better. Rows with one seed "
        "share their initial decoder and batch order. "
        + (
            "With one seed no interval exists, and no two rows can be told apart."
            if len(runs.seeds) == 1
            else f"Intervals are paired {LEVEL:.0%} t intervals, and where one holds zero the seeds cannot tell the "
            f"two rows apart. {count} rows are being compared without a correction, so about {count * (1 - LEVEL):.1f} "
            "would seem to differ by chance alone. The intervals cover the seeds, not the choice of text."
        )
    )
    lines = []
    for _, pair in differences.groupby("row", sort=False):
        bound, weighted = pair.to_dict("records")
        seeds = ", ".join(number(bound[f"seed_{seed}"]) for seed in runs.seeds)
        lines.append([bound["label"], bound["baseline"], seeds, number(bound["sd"]), *_cells(bound), *_cells(weighted)])
    header = ["Row", "Baseline", "By seed", "SD", "Mean (interval)", "Reading", "Importance-weighted", "Reading"]
    document.table(header, lines, words=2)
    document.figure("comparisons", "The same differences. Filled marks are those whose interval excludes zero.")


def _cells(line: dict[str, Any]) -> list[str]:
    interval = Interval(line["mean"], line["low"], line["high"])
    return [interval.show(), READINGS[interval.sign]]


def _forest(differences: pd.DataFrame) -> Figure:
    figure, panels = style.panels(2, height=1.2 + 0.22 * differences["row"].nunique())
    for axes, (measure, title) in zip(panels, MEASURES.items(), strict=True):
        lines = differences[differences["measure"] == measure].to_dict("records")
        axes.axvline(0, color="black", linewidth=0.6)
        for place, line in enumerate(lines):
            sign = Interval(line["mean"], line["low"], line["high"]).sign
            axes.plot([line["low"], line["high"]], [-place, -place], color="#0072b2")
            axes.plot(line["mean"], -place, "o", color="#0072b2", markerfacecolor="#0072b2" if sign else "white")
        names = [f"{line['label']} vs {line['baseline']}" if axes is panels[0] else "" for line in lines]
        axes.set_yticks([-place for place in range(len(lines))], names)
        axes.set(title=title, xlabel="Difference from baseline (nats per sentence)")
    return figure


def _add_marginal(document: Document, runs: Runs, results: pd.DataFrame, samples: int) -> None:
    document.heading("Beyond the bound")
    document.text(
        f"On {results['sentences'].iloc[0]:,} test sentences, with {samples} importance samples. Perplexity is per "
        "token, the end symbol included, from the importance-weighted NLL, which is exact for a deterministic row. "
        f"Mutual information between sentence and z is in nats. {over_seeds(runs.seeds)}"
    )
    columns = {
        "bound_nll": "Bound",
        "importance_nll": "Importance-weighted NLL",
        "perplexity": "Perplexity",
        "mutual_information": "Mutual information",
        "active_units": "Active units",
    }
    lines = (
        [row.label, *(spread(seeds[name].astype(float)) for name in columns)] for row, seeds in runs.by_row(results)
    )
    document.table(["Row", *columns.values()], lines)
