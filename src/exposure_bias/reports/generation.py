"""Quality against coverage, and samples from every row."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import pandas as pd

from exposure_bias.files import read_json
from exposure_bias.measures import generate
from exposure_bias.reports.parts import data_facts, differences, scores, style
from exposure_bias.reports.parts.document import Document, number, over_seeds, spread, write_csv
from exposure_bias.reports.parts.listing import Listing, title_of
from exposure_bias.reports.parts.runs import Runs, own_values
from exposure_bias.reports.parts.scores import Score
from exposure_bias.reports.parts.table import Cell, Ranked
from exposure_bias.settings import Section
from exposure_bias.store.work import Work

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REAL = "Real text"
REAL_LOOK: dict[str, Any] = {"marker": "*", "markersize": 11, "color": "#f0c000", "mec": "black", "linestyle": ""}
DECIMALS = {"quality": 1, "coverage": 1, "distinct_2": 2, "distinct_3": 2, "copied": 3, "length": 1}
# Quality rewards repetition and distinct n-grams reward noise, so neither is simply better in one direction.
BETTER = {"quality": None, "coverage": "lower", "copied": "lower", "length": None} | {
    f"distinct_{size}": None for size in (1, 2, 3)
}


class Settings(Section):
    listing: Listing
    sampling: generate.Settings
    own_measures: list[str]


def run(work: Work, settings: Settings) -> None:
    runs = Runs(settings.listing, work.inputs)
    sweep, real = runs.series("generate", "sweep"), read_json(work.inputs["reference"] / "result.json")
    temperatures = sorted(settings.sampling.temperatures)
    shown = settings.sampling.compared
    own = list(scores.own_scores(runs, settings.own_measures))
    for name in settings.own_measures:  # in the order of the sweep's lines
        sweep[name] = [score.value for score in own if score.measure == name]
        real[name] = statistics.mean(own_values(work.inputs[f"own/{name}"])[1][None])
    columns = DECIMALS | dict.fromkeys(settings.own_measures, 3)
    group = f"temperature {shown:g}"
    blocks = {(run["row"], run["seed"]): read_json(at / "result.json")["by_block"] for run, at in runs.each("generate")}
    built_in = (
        Score(line["row"], line["seed"], group, name, better, line[name], blocks[line["row"], line["seed"]][name])
        for line in sweep[sweep["temperature"] == shown].to_dict("records")
        for name, better in BETTER.items()
    )
    compared = [*built_in, *(score for score in own if score.group == group)]
    scores.save(work.folder, compared)
    better = {score.measure: score.better for score in compared}
    readings = differences.readings(differences.paired(runs, compared, "generation"))
    lines = pd.DataFrame([*sweep.to_dict("records"), real | {"label": REAL}]).astype(
        {"seed": "Int64", "cut_off": "Int64"}
    )
    write_csv(work.folder / "generation.csv", lines.drop(columns=["examples", "format"]))
    write_csv(work.folder / "samples.csv", runs.series("generate", "samples", "samples.json").drop(columns="tokens"))
    style.save(_figure(runs, sweep, real, shown), work.folder, "generation")

    document = Document("Generated text")
    document.warning(runs.kept_notice())
    document.warning(runs.tokenizer_notice())
    document.text(
        f"Quality is the perplexity of {real['sentences']:,} samples under a Kneser-Ney {settings.sampling.order}-gram "
        "model of the training text. Coverage is the test text's perplexity under such a model of the samples. Lower "
        "is better for both, but quality alone rewards repetition: read them together. The reference is as many "
        f"validation sentences. {over_seeds(runs.seeds)}"
    )
    listed = ", ".join(f"{temperature:g}" for temperature in temperatures)
    document.figure("generation", f"Quality against coverage at the temperatures T = {listed}.")
    document.heading(f"At temperature {shown:g}")
    rows = list(runs.by_row(sweep[sweep["temperature"] == shown]))

    def cells(key: str, seeds: pd.DataFrame) -> Iterator[Ranked]:
        for name, decimals in columns.items():
            yield Ranked(spread(seeds[name], decimals), better[name], runs.tokenizers[key], readings[key, name, group])

    body: list[list[Cell]] = [[row.label, *cells(row.key, seeds)] for row, seeds in rows]
    document.table(
        "generation",
        f"Text sampled at temperature {shown:g}. Quality is the perplexity of the samples under an n-gram model of the "
        "training text: lower is more fluent, but repetition lowers it too. Coverage is the test text's perplexity "
        f"under such a model of the samples. {over_seeds(runs.seeds)}",
        ["Row", *map(title_of, columns)],
        [[REAL, *(number(real[name], decimals) for name, decimals in columns.items())], *body],
    )
    at_shown = sweep[sweep["temperature"] == shown].rename(columns={"sentences": "lines"})
    document.text(data_facts.cut_off_line(at_shown, "samples"))
    document.heading(f"The first samples of seed {runs.seeds[0]}")
    examples = [(REAL, real["examples"]), *((row.label, seeds["examples"].iloc[0]) for row, seeds in rows)]
    document.table(
        "generation_samples",
        f"The first samples at temperature {shown:g}.",
        ["Row", "Sample"],
        ([label, text] for label, texts in examples for text in texts[:3]),
        words=2,
        quotes=True,
    )
    document.save(work.folder, "generation")


def _figure(runs: Runs, sweep: pd.DataFrame, real: dict[str, Any], shown: float) -> Figure:
    figure, (whole, detail) = style.panels(2, runs.listing.width)
    looks = style.styles(runs.rows)
    for row, points in runs.by_row(sweep):
        mean, deviation = style.averaged(points, "temperature", ["quality", "coverage"])
        style.crosshairs(whole, mean, deviation, looks[row.key])
        style.crosshairs(detail, mean.loc[[shown]], deviation.loc[[shown]], looks[row.key])
    for temperature, points in sweep.groupby("temperature"):  # each label stands above the highest point
        highest = points.groupby("row")[["quality", "coverage"]].mean().nlargest(1, "coverage").iloc[0]
        whole.annotate(f"T = {temperature:g}", tuple(highest), (-2, 6), textcoords="offset points")
    for axes in (whole, detail):
        axes.plot(real["quality"], real["coverage"], **REAL_LOOK)
        axes.set_xlabel("Quality: perplexity of the samples")
    style.logarithmic(whole, "x", (1, 2, 5) if sweep["quality"].max() < 30 * sweep["quality"].min() else (1,))
    whole.margins(0.12)
    whole.set(ylabel="Coverage: perplexity of the test text", title="All temperatures; lower left is better")
    detail.set_title(f"Temperature {shown:g} alone")
    style.row_legend(figure, runs.rows, (REAL, REAL_LOOK))
    return figure
