"""Paired differences from the baselines, the measures beyond the bound, and the verdicts."""

import math
from typing import Any

import pandas as pd

from exposure_bias.measures import marginal
from exposure_bias.reports.parts import claims, differences, fairness, scores, style, text_differences
from exposure_bias.reports.parts.differences import READINGS, interval_of
from exposure_bias.reports.parts.document import Document, listed, number, over_seeds, spread, write_csv
from exposure_bias.reports.parts.listing import Listing
from exposure_bias.reports.parts.power import MOST_SEEDS, POWER
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.statistics import LEVEL
from exposure_bias.settings import Section
from exposure_bias.store.work import Work

SOURCES = {
    "table2": "in its outputs",
    "generation": "in unprompted samples",
    "continuations": "in continuations",
}  # of generated text


class Settings(Section):
    listing: Listing
    weighting: marginal.Settings
    effect: float


def run(work: Work, settings: Settings) -> None:
    everything = Runs(settings.listing, work.inputs)
    runs = everything.having("evaluate")
    weighted = runs.measures("marginal")
    results = runs.evaluated().merge(weighted, validate="1:1") if runs.rows else weighted
    gaps = differences.nll_differences(runs, results, settings.effect)
    sources = (name for name in SOURCES if name in work.inputs)
    texts = {name: differences.paired(everything, scores.load(work.inputs[name]), name) for name in sources}
    texts = {name: lines for name, lines in texts.items() if not lines.empty}
    write_csv(work.folder / "comparisons.csv", pd.concat([gaps, *texts.values()]))
    write_csv(work.folder / "marginal.csv", weighted)

    # In a study of pairs the outputs come first, and their figure opens the report.
    lead = "table2" if "table2" in texts and all(row.task != "text" for row in everything.rows) else "nll"
    shown = differences.deciding(runs, gaps)
    figures = {name: text_differences.forest(lines) for name, lines in texts.items()}
    figures = {"nll": differences.forest(shown)} | figures if lead == "nll" or not gaps.empty else figures
    pages = {name: "comparisons" if name == lead else f"comparisons_{name}" for name in figures}
    style.save(figures.pop(lead), work.folder, "comparisons", **{pages[name]: figures[name] for name in figures})

    document = Document("Do the rows differ?")
    document.warning(everything.kept_notice())
    document.warning(runs.tokenizer_notice())
    document.warning(_distillation_notice(everything))
    if lead != "nll":
        _add_texts(document, lead, texts.pop(lead), pages[lead])
    if not gaps.empty:
        decided = shown.to_dict("records")
        _add_differences(document, runs, decided, int(results["sentences"].iloc[0]), pages["nll"])
        _add_further_tests(document, gaps[gaps["measure"].isin(differences.further_nlls(results))])
        _add_outlook(document, decided, settings.effect)
        document.findings += _findings(decided, len(runs.seeds), settings.effect)
    elif lead == "nll":
        document.text("No NLLs to compare: a row needs a `baseline`, or a likelihood row with the same latent flag.")
    for name, lines in texts.items():
        _add_texts(document, name, lines, pages[name])
    if runs.rows:
        sweep = pd.read_csv(work.inputs["figure4"] / "figure4.csv") if "figure4" in work.inputs else None
        claims.add_verdicts(document, runs, results, sweep)
        _add_marginal(document, runs, results, settings.weighting.importance_samples)
    document.save(work.folder, "comparisons")


def _add_texts(document: Document, source: str, lines: pd.DataFrame, page: str) -> None:
    document.heading("Outputs for the test inputs" if source == "table2" else f"Generated text, {SOURCES[source]}")
    text_differences.add_tables(document, f"comparisons_{source}", lines)
    document.figure(
        page, f"Each row minus its baseline, {SOURCES[source]}. A filled mark is a verdict.", pdf="comparisons"
    )
    document.findings += text_differences.findings(lines, SOURCES[source])


def _add_further_tests(document: Document, gaps: pd.DataFrame) -> None:
    if not gaps.empty:
        about = "The same differences in NLL on the further test sets, with their intervals over seeds."
        lines = (
            [line["label"], line["baseline"], line["measure"][5:-4], interval_of(line).show(), fairness.shown(line)]
            for line in gaps.to_dict("records")
        )
        document.text(about)
        document.table(
            "comparisons_tests", about, ["Row", "Baseline", "Test set", "Difference", "Reading"], lines, words=3
        )


def _distillation_notice(runs: Runs) -> str | None:
    students = [row for row in runs.rows if row.method == "distillation"]
    off_policy = [row.settings for row in students if row.settings["on_policy"] == 0]
    if alone := [row.label for row in students if row.settings | {"on_policy": 0} not in off_policy]:
        return (
            f"{listed(alone)} may gain from the teacher's soft labels alone. To see the effect of its own prefixes, "
            "add the same row with `on_policy: 0` as its `baseline`."
        )
    return None


def _about_seeds(seeds: int, rows: int) -> str:
    if seeds == 1:
        return "With one seed no interval exists over seeds, and no two rows can be told apart."
    interval = f"The interval over seeds is a paired {LEVEL:.0%} t interval, and it decides the reading."
    if rows == 1:
        return interval
    return (
        f"{interval} {rows} rows are compared without a correction, "
        f"so about {rows * (1 - LEVEL):.1f} would seem to differ by chance."
    )


def _add_differences(document: Document, runs: Runs, decided: list[dict[str, Any]], weighted: int, page: str) -> None:
    about = "Each row's test NLL minus its baseline's, in nats per sentence, so below zero is better."
    if latent := [line["label"] for line in decided if line["measure"] == "importance_nll"]:
        about += (
            f" Table 1 has only a bound for a latent row, so for {listed(latent)} both sides use the tighter "
            f"importance-weighted NLL of the same {weighted:,} sentences."
        )
    about_seeds = _about_seeds(len(runs.seeds), len(decided))
    document.heading("Paired differences")
    document.text(
        f"{about} Rows with the same seed share their initial decoder and batch order. {about_seeds} The interval over "
        "sentences says how much the choice of test text matters, for these very models. It ignores the "
        "luck of training."
    )
    header = [
        "Row",
        "Baseline",
        "Differs in",
        "By seed",
        "SD",
        "Mean (interval over seeds)",
        "Over sentences",
        "Reading",
    ]
    lines = [
        [
            *(line[name] for name in ("label", "baseline", "differs")),
            ", ".join(number(line[f"seed_{seed}"]) for seed in runs.seeds),
            number(line["sd"]),
            interval_of(line).show(),
            f"{number(line['sentences_low'])} to {number(line['sentences_high'])}",
            fairness.shown(line),
        ]
        for line in decided
    ]
    if not (overrides := any(line["differs"] for line in decided)):
        for cells in (header, *lines):
            del cells[2]
    document.table("comparisons", f"{about} Intervals are {LEVEL:.0%} t intervals.", header, lines, words=2 + overrides)
    document.figure(
        page,
        "Each row's test NLL minus its baseline's. A filled mark is a verdict, and a grey one is withheld.",
        pdf="comparisons",
    )


def _add_outlook(document: Document, decided: list[dict[str, Any]], effect: float) -> None:
    about = (
        "The largest gain is the far end of the interval over seeds, in nats per sentence. The seeds are those that "
        f"would detect a gain of {effect:g} (evaluation.effect) with {POWER:.0%} power. The first number takes the SD "
        "above as exact. The advised one allows for its having been estimated from few seeds."
    )
    header = ["Row", "Baseline", "Largest gain still possible", "Seeds, if the SD is exact", "Seeds advised"]
    lines = [
        [
            *(line["label"], line["baseline"], number(line["largest_gain"])),
            *(_seeds(line["seeds_needed"]), _seeds(line["seeds_advised"])),
        ]
        for line in decided
        if line["reading"] != fairness.WITHHELD
    ]
    if not lines:
        return
    document.heading("What is still possible, and what would settle it")
    document.text(about)
    document.table("comparisons_outlook", about, header, lines, words=2)


def _seeds(count: float) -> str:
    return f"over {MOST_SEEDS:,}" if math.isinf(count) else number(count, 0)


def _findings(decided: list[dict[str, Any]], seeds: int, effect: float) -> list[str]:
    if seeds == 1:
        return ["With one seed, differences in test NLL cannot be told from the luck of training. Use three or more."]
    better, unclear, worse, withheld = (
        [line for line in decided if line["reading"] == reading] for reading in (*READINGS.values(), fairness.WITHHELD)
    )

    def amounts(lines: list[dict[str, Any]]) -> str:
        return listed(
            f"{line['label']} (by {abs(line['mean']):.2f} nats, against {line['baseline']} {line['reason']}".rstrip()
            + ")"
            for line in lines
        )

    found = [
        f"Better than its baseline in test NLL: {amounts(better)}."
        if better
        else "No row is shown to beat its baseline in test NLL."
    ]
    if worse:
        found.append(f"Worse than its baseline: {amounts(worse)}.")
    if withheld:
        reasons = (f"{line['label']} ({line['reason']})" for line in withheld)
        found.append(f"No verdict can be given on {listed(reasons)}.")
    if unclear:
        widest = max(unclear, key=lambda line: line["largest_gain"])
        found.append(
            f"The {seeds} seeds cannot tell {listed(line['label'] for line in unclear)} from the baseline. Among them, "
            f"the largest gain still possible is {widest['largest_gain']:.2f} nats ({widest['label']}), where "
            f"{_seeds(widest['seeds_advised'])} seeds are advised to detect a gain of {effect:g}."
        )
    return found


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
    lines = (
        [row.label, *(spread(seeds[name].astype(float)) for name in columns)] for row, seeds in runs.by_row(results)
    )
    document.table("marginal", f"{title}. {over_seeds(runs.seeds)}", ["Row", *columns.values()], lines)
