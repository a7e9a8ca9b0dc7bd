"""Exposure bias in continuations of real prompts, under each decoder."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from exposure_bias.files import read_json
from exposure_bias.reports.parts import scores, style
from exposure_bias.reports.parts.document import Document, listed, number, over_seeds, spread, write_csv
from exposure_bias.reports.parts.listing import TITLES, Listing, ShownRow
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.scores import Score
from exposure_bias.reports.parts.statistics import LEVEL, Interval, t_interval
from exposure_bias.settings import Section
from exposure_bias.store.work import Work

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REFERENCES = {"real": "real text", "oracle": "the oracle's own text"}
EXAMPLES = 2  # prompts whose continuations are shown


class Settings(Section):
    listing: Listing
    oracle: str
    own_measures: list[str]


def run(work: Work, settings: Settings) -> None:
    runs, given = Runs(settings.listing, work.inputs), read_json(work.inputs["prompts"] / "result.json")
    found = [*_scores(runs), *scores.own_scores(runs, settings.own_measures)]
    scores.save(work.folder, [score for score in found if score.group not in REFERENCES])
    table, positions = _table(runs, found), _positions(runs)
    samples = runs.series("continued", "samples", "samples.json").drop(columns="tokens")
    for name, frame in {"": table, "_positions": positions, "_samples": samples}.items():
        write_csv(work.folder / f"continuations{name}.csv", frame)
    style.save(_figure(runs, positions), work.folder, "continuations")

    document = Document("Exposure bias in continuations")
    document.warning(runs.kept_notice())
    about = (
        f"{len(given['prompts']):,} prompts of {len(given['prompts'][0])} tokens from the test text were continued for "
        f"{len(given['references']['real'][0])} tokens. The error is KL(oracle || model) of the next token, with "
        f"{settings.oracle} as the oracle. The excess is how much larger it is on a text than on the real "
        f"continuation, with a {LEVEL:.0%} t interval. The oracle's own text is a control. Repetition is 1 - distinct "
        "/ all 4-grams within a continuation. A loop is easy to predict, so it can lower both the error and the "
        f"oracle's perplexity: read them beside the repetition, and against real text. {over_seeds(runs.seeds)}"
    )
    document.text(about)
    _add_table(document, about, runs, table, found, settings.own_measures)
    document.figure("continuations", "The error at each position of the continuation, averaged over prompts and seeds.")
    _add_examples(document, runs, samples)
    document.save(work.folder, "continuations")


def _scores(runs: Runs) -> Iterator[Score]:
    for names, folder in runs.each("continued"):
        results = {result["decoder"]: result["by_prompt"] for result in read_json(folder / "result.json")["decoders"]}
        for decoder, each in results.items():
            measures = {
                "excess": ("lower", scores.excess_by_prompt(each["error"], results["real"]["error"])),
                "error": ("lower", each["error"]),
                "repetition": ("lower", each["repetition"]),
                "oracle_perplexity": (None, scores.perplexity_by_prompt(each["oracle_nll"])),
                **{f"distinct_{size}": ("higher", each[f"distinct_{size}"]) for size in (1, 2, 3)},
            }
            for name, (better, values) in measures.items():
                mean = float(np.mean(values)) if values else None
                yield Score(names["row"], names["seed"], decoder, name, better, mean, values)


def _table(runs: Runs, found: list[Score]) -> pd.DataFrame:
    """A line for each row, seed and decoder. The two references count as decoders."""
    labels = {row.key: row.label for row in runs.rows}
    lines: dict[tuple[str, int, str], dict[str, object]] = {}
    for score in found:
        names = {"row": score.row, "label": labels[score.row], "seed": score.seed, "decoder": score.group}
        line = lines.setdefault((score.row, score.seed, score.group), dict(names))
        line[score.measure] = np.nan if score.value is None else score.value
    return pd.DataFrame(lines.values())


def _positions(runs: Runs) -> pd.DataFrame:
    results = runs.series("continued", "decoders").drop(columns="by_prompt").explode("by_position")
    results["position"] = results.groupby(level=0).cumcount() + 1
    return results.assign(error=results["by_position"].astype(float)).drop(columns="by_position").reset_index(drop=True)


def _excess(row: ShownRow, decoder: str, found: list[Score]) -> tuple[Interval, str]:
    own = [score for score in found if (score.row, score.group, score.measure) == (row.key, decoder, "excess")]
    if len(own) > 1 and row.is_trained:
        return t_interval(np.array([score.value for score in own], float)), "seeds"
    return t_interval(own[0].by_item or [np.nan]), "prompts"


def _add_table(
    document: Document, about: str, runs: Runs, table: pd.DataFrame, found: list[Score], own: list[str]
) -> None:
    columns = {"repetition": 2, "distinct_2": 2, "oracle_perplexity": 1} | dict.fromkeys(own, 3)
    lines, shown = [], []
    for row, results in runs.by_row(table):
        for decoder, seeds in results.groupby("decoder", sort=False):
            excess, over = _excess(row, decoder, found)
            seeds = seeds if row.is_trained else seeds[:1]
            judgement = ["", ""] if decoder == "real" else [excess.show(0), over]
            rest = (spread(seeds[name], decimals) for name, decimals in columns.items())
            lines.append([row.label, REFERENCES.get(decoder, decoder), spread(seeds["error"]), *judgement, *rest])
            if row is runs.rows[0] and decoder not in REFERENCES and not np.isnan(excess.mean):
                shown.append(
                    f"{number(excess.mean, 0)}% with {decoder}{'' if excess.sign else ' (not told apart from 0)'}"
                )
    header = ["Row", "Text", "Error", "Excess, %", "Interval over", *(TITLES.get(name, name) for name in columns)]
    document.table("continuations", about, header, lines, words=2)
    if shown:
        document.findings.append(
            f"On its own continuations, the error of {runs.rows[0].label} exceeds that on real text by {listed(shown)}."
        )


def _figure(runs: Runs, positions: pd.DataFrame) -> Figure:
    decoders = list(positions["decoder"].unique())
    figure, panels = style.panels(len(decoders), height=2.2, across=3)
    looks = style.styles(runs.rows)
    for look in looks.values():
        look["marker"] = ""
    window = max(1, int(positions["position"].max()) // 16)
    for axes, decoder in zip(panels, decoders, strict=True):
        axes.sharey(panels[0])
        for row, points in runs.by_row(positions[positions["decoder"] == decoder]):
            mean = points.groupby("position")["error"].mean().rolling(window, min_periods=1, center=True).mean()
            axes.plot(mean.index, mean, **looks[row.key])
        axes.set(title=REFERENCES.get(decoder, decoder), xlabel="Position (tokens)")
    panels[0].set_ylim(bottom=0)
    figure.supylabel("KL(oracle || model) in nats" + f", smoothed over {window} positions" * (window > 1), fontsize=8)
    style.legend(figure, [(row.label, looks[row.key]) for row in runs.rows])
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
        document.table(f"continuations_prompt{index + 1}", caption, ["Row", *decoders], lines, words=1 + len(decoders))


def _start(text: str, words: int = 40) -> str:
    parts = text.split()
    return " ".join(parts[:words]) + " ..." * (len(parts) > words) or "(only white space)"
