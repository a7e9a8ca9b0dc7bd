"""Quality against coverage, and samples from every row."""

from collections.abc import Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from exposure_bias.base.files import read_json
from exposure_bias.reports import data_facts
from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, over_seeds, write_csv
from exposure_bias.reports.render.table import Cell, Number, mean_of, number
from exposure_bias.reports.runs import Runs, groups_in
from exposure_bias.reports.verdicts import fairness, judging, scores
from exposure_bias.reports.verdicts.scores import ItemScores
from exposure_bias.stages.generation.plan import MEASURES, Report
from exposure_bias.stages.generation.quality import compared_at
from exposure_bias.store.plan import Work

REAL = "Real text"
REAL_LOOK: dict[str, Any] = {"marker": "*", "markersize": 11, "color": "#f0c000", "mec": "black", "linestyle": ""}
SHOWN = ("quality", "coverage", "distinct_2", "distinct_3", "copied", "length")


def run(work: Work, settings: Report) -> None:
    runs = Runs(settings.listing, work.inputs)
    sweep, real = runs.series("generate", "sweep"), read_json(work.inputs["reference"] / "result.json")
    temperatures = sorted(settings.sampling.temperatures)
    shown, measures = compared_at(temperatures), runs.listing.measures
    further, strategy = list(runs.further_scores()), f"temperature {shown:g}"
    for name in runs.listing.of_text:  # in the order of the sweep's lines
        sweep[name] = [group["value"] for _, info, group in further if info.name == name]
        real[name] = groups_in(work.inputs[f"own/{name}"])[0]["value"]
    columns = [measures[name] for name in (*SHOWN, *runs.listing.of_text)]

    blocks = {(run["row"], run["seed"]): read_json(at / "result.json")["by_block"] for run, at in runs.each("generate")}
    found = [
        (line, measures[info.name], line[info.name], blocks[line["row"], line["seed"]][info.name])
        for line in sweep[sweep["temperature"] == shown].to_dict("records")
        for info in MEASURES
    ]
    found += [
        (run, info, group["value"], group["items"]) for run, info, group in further if group["temperature"] == shown
    ]
    compared = [
        ItemScores(run["row"], run["seed"], info, value, items, strategy=strategy, basis=runs.tokenizers[run["row"]])
        for run, info, value, items in found
    ]
    scores.save(work.folder, compared)
    readings = judging.readings(fairness.judged(runs, compared))

    lines = pd.DataFrame([*sweep.to_dict("records"), real | {"label": REAL}]).astype(
        {"seed": "Int64", "cut_off": "Int64"}
    )
    write_csv(work.folder / "generation.csv", lines.drop(columns=["examples", "format"]))
    write_csv(work.folder / "samples.csv", runs.series("generate", "samples", "samples.json").drop(columns="tokens"))
    figures.save(_figure(runs, sweep, real, shown), work.folder, "generation")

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

    def cells(key: str, seeds: pd.DataFrame) -> Iterator[Number]:
        for info in columns:
            yield mean_of(seeds[info.name], info, runs.tokenizers[key], readings[key, info.name, strategy])

    body: list[list[Cell]] = [[row.label, *cells(row.key, seeds)] for row, seeds in rows]
    document.table(
        "generation",
        f"Text sampled at temperature {shown:g}. Quality is the perplexity of the samples under an n-gram model of the "
        "training text: lower is more fluent, but repetition lowers it too. Coverage is the test text's perplexity "
        f"under such a model of the samples. {over_seeds(runs.seeds)}",
        ["Row", *(info.title for info in columns)],
        [[REAL, *(number(real[info.name], info.decimals) for info in columns)], *body],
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
    figure, (whole, detail) = figures.panels(2, runs.listing.width)
    row_styles = figures.styles(runs.rows)
    for row, points in runs.by_row(sweep):
        mean, deviation = figures.averaged(points, "temperature", ["quality", "coverage"])
        figures.crosshairs(whole, mean, deviation, row_styles[row.key])
        figures.crosshairs(detail, mean.loc[[shown]], deviation.loc[[shown]], row_styles[row.key])
    for temperature, points in sweep.groupby("temperature"):  # each label stands above the highest point
        highest = points.groupby("row")[["quality", "coverage"]].mean().nlargest(1, "coverage").iloc[0]
        whole.annotate(f"T = {temperature:g}", tuple(highest), (-2, 6), textcoords="offset points")
    for axes in (whole, detail):
        axes.plot(real["quality"], real["coverage"], **REAL_LOOK)
        axes.set_xlabel("Quality: perplexity of the samples")
    figures.logarithmic(whole, "x", (1, 2, 5) if sweep["quality"].max() < 30 * sweep["quality"].min() else (1,))
    whole.margins(0.12)
    whole.set(ylabel="Coverage: perplexity of the test text", title="All temperatures; lower left is better")
    detail.set_title(f"Temperature {shown:g} alone")
    figures.row_legend(figure, runs.rows, (REAL, REAL_LOOK))
    return figure
