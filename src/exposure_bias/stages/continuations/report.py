"""Exposure bias in continuations of real prompts, under each decoder."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from exposure_bias.base.files import read_json
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, listed, over_seeds, write_csv
from exposure_bias.reports.render.table import Cell, mean_of
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness, judging, rule, scores
from exposure_bias.reports.verdicts.scores import ItemScores
from exposure_bias.stages.continuations.plan import Report
from exposure_bias.store.plan import Work

REFERENCES = {"real": "real text", "oracle": "the oracle's own text"}
EXAMPLES = 2  # prompts whose continuations are shown
LOOPS = 0.1  # a text loops if its repetition exceeds that of real text by this much


def run(work: Work, settings: Report) -> None:
    runs, given = Runs(settings.listing, work.inputs), read_json(work.inputs["prompts"] / "result.json")
    found = list(_scores(runs, bool(settings.protocol)))
    scores.save(work.folder, [score for score in found if score.strategy not in REFERENCES])
    table, positions = _table(runs, found), _positions(runs)
    samples = runs.series("continued", "samples", "samples.json").drop(columns="tokens")
    for name, frame in {"": table, "_positions": positions, "_samples": samples}.items():
        write_csv(work.folder / f"continuations{name}.csv", frame)
    figures.save(_figure(runs, positions), work.folder, "continuations")

    document = Document("Exposure bias in continuations")
    document.warning(runs.kept_notice())
    aroras = " As in Arora et al. (2022), a text may end, and the error counts from the prompt's first token."
    about = (
        f"{len(given['prompts']):,} prompts of {len(given['prompts'][0])} tokens from the test text were continued for "
        f"{len(given['references']['real'][0])} tokens.{aroras if settings.protocol else ''} The error is KL(oracle || "
        f"model) of the next token, with {settings.oracle} as the oracle. The excess is how much larger it is on a "
        f"text than on the real continuation. {rule.statement(len(runs.seeds), len(runs.rows), 'prompts')} The "
        "oracle's own text is a control. Repetition is 1 - distinct / all 4-grams within a continuation. A loop is "
        "easy to predict, so the excess of text that loops is withheld. Read the excess before the first repeated "
        f"4-gram there. {over_seeds(runs.seeds)}"
    )
    document.text(about)
    caption = (
        f"Continuations of {len(given['prompts']):,} test prompts. The error is KL(oracle || model) of the next token "
        f"in nats, with {settings.oracle} as the oracle. The excess is how much larger it is than on real text, with "
        f"its 95% interval. Repetition is the share of repeated 4-grams. {over_seeds(runs.seeds)}"
    )
    _add_table(document, caption, runs, table, found)
    span = "the prompt and its continuation" if settings.protocol else "the continuation"
    document.figure("continuations", f"The error at each position of {span}, averaged over prompts and seeds.")
    _add_examples(document, runs, samples)
    document.save(work.folder, "continuations")


def _scores(runs: Runs, can_end: bool) -> Iterator[ItemScores]:
    def of_run(
        run: dict[str, Any], info: MeasureInfo, value: float | None, items: Any, text: str, obstacle: str | None
    ) -> ItemScores:
        return ItemScores(run["row"], run["seed"], info, value, items, "", text, runs.tokenizers[run["row"]], obstacle)

    for names, folder in runs.each("continued"):
        results = {result["decoder"]: result["by_prompt"] for result in read_json(folder / "result.json")["decoders"]}
        for decoder, each in results.items():
            by_prompt = {
                "excess": excess_by_prompt(each["own"], each["real"]),
                "excess_before_loop": excess_by_prompt(each["own_before_loop"], each["real_before_loop"]),
                **{name: each[name] for name in ("error", "repetition")},
                "oracle_perplexity": perplexity_by_prompt(each["oracle_nll"]),
                **{
                    name: each[name]
                    for name in ("distinct_1", "distinct_2", "distinct_3", *(["length"] if can_end else []))
                },
            }
            loops = np.mean(each["repetition"]) > np.mean(results["real"]["repetition"]) + LOOPS
            for name, items in by_prompt.items():
                obstacle = f"the text of {names['label']} loops" if loops and name in ("excess", "error") else None
                yield of_run(
                    names,
                    runs.listing.measures[name],
                    float(np.mean(items)) if items else None,
                    items,
                    decoder,
                    obstacle,
                )
    for names, info, group in runs.further_scores():
        yield of_run(names, info, group["value"], group["items"], group["decoder"], None)


def excess_by_prompt(own: list[float], real: list[float]) -> list[float] | None:
    """100 * (mean(own) / mean(real) - 1), spread over the prompts by the delta method.

    None if the model is the oracle.
    """
    if (scale := float(np.mean(real))) <= 0:
        return None
    ratio = float(np.mean(own)) / scale
    return [100 * (ratio - 1 + (above - ratio * below) / scale) for above, below in zip(own, real, strict=True)]


def perplexity_by_prompt(nlls: list[float]) -> list[float]:
    """exp(mean(nlls)), spread over the prompts in the same way."""
    mean = float(np.mean(nlls))
    return [math.exp(mean) * (1 + nll - mean) for nll in nlls]


def _table(runs: Runs, found: list[ItemScores]) -> pd.DataFrame:
    """A line for each row, seed and decoder. The two references count as decoders."""
    labels = {row.key: row.label for row in runs.rows}
    lines: dict[tuple[object, ...], dict[str, object]] = {}
    for score in found:
        names = {"row": score.row, "label": labels[str(score.row)], "seed": score.seed, "decoder": score.strategy}
        line = lines.setdefault((score.row, score.seed, score.strategy), dict(names))
        line[score.measure.name] = np.nan if score.value is None else score.value
    return pd.DataFrame(lines.values())


def _positions(runs: Runs) -> pd.DataFrame:
    results = runs.series("continued", "decoders").drop(columns="by_prompt").explode("by_position")
    results["position"] = results.groupby(level=0).cumcount() + 1
    return results.assign(error=results["by_position"].astype(float)).drop(columns="by_position").reset_index(drop=True)


def _excesses(runs: Runs, found: list[ItemScores], decoder: str, measure: str) -> dict[str, rule.Interval | None]:
    """By row. None where it is withheld."""
    wanted = [score for score in found if (score.strategy, score.measure.name) == (decoder, measure)]
    by_row = {row.key: [score for score in wanted if score.row == row.key] for row in runs.rows}
    intervals = rule.intervals([scores.evidence(by_row[row.key], varies=row.is_trained) for row in runs.rows])
    return {
        key: None if any(score.obstacle for score in own) else interval
        for (key, own), interval in zip(by_row.items(), intervals, strict=True)
    }


def _add_table(document: Document, caption: str, runs: Runs, table: pd.DataFrame, found: list[ItemScores]) -> None:
    names = ("error", "repetition", "distinct_2", "oracle_perplexity", "length", *runs.listing.of_text)
    columns, measures = (
        [runs.listing.measures[name] for name in names if name in table],
        ("excess", "excess_before_loop"),
    )
    compared = [score for score in found if score.strategy not in REFERENCES]
    readings = judging.readings(fairness.judged(runs, compared))
    lines: list[list[Cell]] = []
    shown = []
    excesses = {name: [_excesses(runs, found, name, each) for each in measures] for name in table["decoder"].unique()}
    for row, results in runs.by_row(table):
        for decoder in results["decoder"].unique():
            seeds = results[results["decoder"] == decoder]
            whole, before = (by_row[row.key] for by_row in excesses[decoder])
            seeds = seeds if row.is_trained else seeds[:1]
            cells = [
                "" if decoder == "real" else one.show(0) if one else "withheld: it loops" for one in (whole, before)
            ]
            error, *rest = (
                mean_of(seeds[info.name], info, decoder, readings[row.key, info.name, decoder]) for info in columns
            )
            lines.append([row.label, REFERENCES.get(decoder, decoder), error, *cells, *rest])
            if (
                row is runs.rows[0]
                and decoder not in REFERENCES
                and (one := whole or before)
                and not np.isnan(one.mean)
            ):
                shown.append(f"{one.show(0)} with {decoder}{'' if whole else ', before it loops'}")
    header = [
        "Row",
        "Text",
        "Error",
        *(runs.listing.measures[name].title for name in measures),
        *(info.title for info in columns[1:]),
    ]
    document.table("continuations", caption, header, lines, words=2)
    if shown:
        document.findings.append(
            f"On its own continuations, the error of {runs.rows[0].label} exceeds that on real text by these "
            f"percentages: {listed(shown)}."
        )


def _figure(runs: Runs, positions: pd.DataFrame) -> Figure:
    decoders = list(positions["decoder"].unique())
    figure, panels = figures.panels(len(decoders), runs.listing.width, height=130)
    row_styles = figures.styles(runs.rows)
    window = max(1, int(positions["position"].max()) // 16)
    for axes, decoder in zip(panels, decoders, strict=True):
        axes.sharey(panels[0])
        for row, points in runs.by_row(positions[positions["decoder"] == decoder]):
            mean = points.groupby("position")["error"].mean().rolling(window, min_periods=1, center=True).mean()
            axes.plot(mean.index, mean, **row_styles[row.key], markevery=max(1, len(mean) // 4))
        axes.set(title=REFERENCES.get(decoder, decoder), xlabel="Position (tokens)")
    panels[0].set_ylim(bottom=0)
    figure.supylabel(
        "KL(oracle || model) in nats" + (f",\nsmoothed over {window} positions" if window > 1 else ""),
        size=figures.TYPE,
    )
    figures.row_legend(figure, runs.rows)
    return figure


def _add_examples(document: Document, runs: Runs, samples: pd.DataFrame) -> None:
    """For the first prompts, a line for each row and a column for each decoder."""
    first = samples[samples["seed"] == runs.seeds[0]]
    decoders = [name for name in first["decoder"].unique() if name not in REFERENCES]
    texts = first.groupby(["row", "decoder"])["text"].agg(list)
    for index, example in enumerate(first[:EXAMPLES].itertuples()):
        document.heading(f"Prompt {index + 1}")
        document.items([f"Prompt: {example.prompt}", f"Real text: {_start(example.reference)}"])
        lines = ([row.label, *(_start(texts[row.key, name][index]) for name in decoders)] for row in runs.rows)
        caption = f"The start of each continuation of: {example.prompt}"
        document.table(
            f"continuations_prompt{index + 1}", caption, ["Row", *decoders], lines, 1 + len(decoders), quotes=True
        )


def _start(text: str, words: int = 40) -> str:
    parts = text.split()
    return " ".join(parts[:words]) + (" ..." if len(parts) > words else "") or "(only white space)"
