"""Exposure bias against the oracle: by position, in sum, and after a corrupted word."""

import pandas as pd
from matplotlib.figure import Figure

from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, over_seeds, write_csv
from exposure_bias.reports.render.table import Cell, mean_of, spread
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness, rule, wording
from exposure_bias.reports.verdicts.scores import ItemScores
from exposure_bias.stages.oracle.plan import Report
from exposure_bias.store.plan import Work

READINGS = {-1: "lower on own prefixes", 0: "no effect shown", 1: "higher on own prefixes"}


def run(work: Work, settings: Report) -> None:
    runs = Runs(settings.listing, work.inputs)
    totals = (
        runs.results("exposure").drop(columns=["positions", "recovery"]).astype({"excess": float, "half_life": float})
    )
    positions = runs.series("exposure", "positions").astype(
        dict.fromkeys(["oracle_error", "own_error", "ratio"], float)
    )
    recovery = runs.series("exposure", "recovery").reindex(columns=["row", "label", "seed", "distance", "extra_error"])
    for name, frame in {"oracle": totals, "oracle_positions": positions, "oracle_recovery": recovery}.items():
        write_csv(work.folder / f"{name}.csv", frame)
    figures.save(_figure(runs, positions, recovery), work.folder, "oracle")

    document = Document("Exposure bias against a known oracle")
    document.warning(runs.kept_notice())
    document.text(
        f"The oracle is {settings.teacher} with seed {runs.seeds[0]}, and each row was trained on text sampled from "
        f"it. The error is KL(oracle || model) of the next word in nats, averaged over {settings.measuring.prefixes:,} "
        "prefixes at each position and then over positions. The excess is how much larger it is on the model's own "
        f"prefixes. {rule.statement(len(runs.seeds), len(runs.rows), None)} "
        "The half-life is the number of further words until the error from "
        f"one random word at position {settings.measuring.corrupt_at} has halved. {over_seeds(runs.seeds)}"
    )
    lines: list[list[Cell]] = []
    intervals = rule.intervals([rule.Evidence.of(seeds["excess"]) for _, seeds in runs.by_row(totals)])
    for (row, seeds), excess in zip(runs.by_row(totals), intervals, strict=True):
        errors = (mean_of(seeds[f"{on}_error"], MeasureInfo("error", "Error", "lower")) for on in ("oracle", "own"))
        half_life = spread(seeds["half_life"], 1) or "undefined"
        lines.append([row.label, *errors, excess.show(1), READINGS[excess.sign], half_life])
    document.table(
        "oracle",
        f"KL(oracle || model) of the next word, in nats. {over_seeds(runs.seeds)}",
        ["Row", "Error on oracle prefixes", "On own prefixes", "Excess, %", "Reading", "Half-life"],
        lines,
    )
    info = runs.listing.measures["excess"]
    excesses = [
        ItemScores(line.row, line.seed, info, line.excess, strategy="ancestral", basis=runs.tokenizers[line.row])
        for line in totals.itertuples()
    ]
    if not (gaps := fairness.judged(runs, excesses)).empty:
        document.text(how := wording.about(gaps, len(runs.seeds), None))
        wording.add_table(document, "oracle_excess", gaps, how)
    document.figure("oracle", "The error by position, its ratio, and the recovery from a corrupted word.")
    document.save(work.folder, "oracle")


def _figure(runs: Runs, positions: pd.DataFrame, recovery: pd.DataFrame) -> Figure:
    figure, (errors, ratio, after) = figures.panels(3, runs.listing.width, height=140)
    row_styles, faint = figures.styles(runs.rows), {"marker": "", "linestyle": "-", "alpha": 0.35, "linewidth": 2}
    for (row, points), (_, later) in zip(runs.by_row(positions), runs.by_row(recovery), strict=True):
        look = row_styles[row.key]
        for axes, frame, by, column, shown in (
            (errors, points, "position", "oracle_error", look | faint),
            (errors, points, "position", "own_error", look),
            (ratio, points, "position", "ratio", look),
            (after, later, "distance", "extra_error", look),
        ):
            mean, deviation = figures.averaged(frame.dropna(subset=column), by, [column])
            figures.band(axes, mean[column], deviation[column], shown)
    ratio.axhline(1, color="black", linewidth=0.6)
    errors.set(xlabel="Position (words)", ylabel="Error on own prefixes (nats)")
    ratio.set(xlabel="Position (words)", ylabel="Own over oracle prefixes (ratio)")
    after.set(xlabel="Words after the corrupted one", ylabel="Extra error (nats)")
    figures.row_legend(figure, runs.rows, ("On oracle prefixes", faint | {"color": "black"}))
    return figure
