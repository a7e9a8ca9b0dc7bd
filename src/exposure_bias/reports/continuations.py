"""Exposure bias in continuations of real prompts, under each decoder."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from exposure_bias.files import read_json
from exposure_bias.reports.parts import differences, rule, scores, style
from exposure_bias.reports.parts.document import Document, listed, over_seeds, spread, write_csv
from exposure_bias.reports.parts.listing import TITLES, Listing
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.scores import Score
from exposure_bias.reports.parts.table import Cell, Ranked
from exposure_bias.settings import Section
from exposure_bias.store.work import Work

if TYPE_CHECKING:
    from matplotlib.figure import Figure

REFERENCES = {"real": "real text", "oracle": "the oracle's own text"}
EXAMPLES = 2  # prompts whose continuations are shown
LOOPS = 0.1  # a text loops if its repetition exceeds that of real text by this much


class Settings(Section):
    listing: Listing
    oracle: str
    protocol: str | None
    own_measures: list[str]


def run(work: Work, settings: Settings) -> None:
    runs, given = Runs(settings.listing, work.inputs), read_json(work.inputs["prompts"] / "result.json")
    found = [*_scores(runs, bool(settings.protocol)), *scores.own_scores(runs, settings.own_measures)]
    scores.save(work.folder, [score for score in found if score.group not in REFERENCES])
    table, positions = _table(runs, found), _positions(runs)
    samples = runs.series("continued", "samples", "samples.json").drop(columns="tokens")
    for name, frame in {"": table, "_positions": positions, "_samples": samples}.items():
        write_csv(work.folder / f"continuations{name}.csv", frame)
    style.save(_figure(runs, positions), work.folder, "continuations")

    document = Document("Exposure bias in continuations")
    document.warning(runs.kept_notice())
    aroras = " As in Arora et al. (2022), a text may end, and the error counts from the prompt's first token."
    about = (
        f"{len(given['prompts']):,} prompts of {len(given['prompts'][0])} tokens from the test text were continued for "
        f"{len(given['references']['real'][0])} tokens.{aroras * bool(settings.protocol)} The error is KL(oracle || "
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
    _add_table(document, caption, runs, table, found, settings.own_measures)
    span = "the prompt and its continuation" if settings.protocol else "the continuation"
    document.figure("continuations", f"The error at each position of {span}, averaged over prompts and seeds.")
    _add_examples(document, runs, samples)
    document.save(work.folder, "continuations")


def _scores(runs: Runs, can_end: bool) -> Iterator[Score]:
    for names, folder in runs.each("continued"):
        results = {result["decoder"]: result["by_prompt"] for result in read_json(folder / "result.json")["decoders"]}
        for decoder, each in results.items():
            measures = {
                "excess": ("lower", scores.excess_by_prompt(each["own"], each["real"])),
                "excess_before_loop": (
                    "lower",
                    scores.excess_by_prompt(each["own_before_loop"], each["real_before_loop"]),
                ),
                "error": ("lower", each["error"]),
                "repetition": ("lower", each["repetition"]),
                "oracle_perplexity": (None, scores.perplexity_by_prompt(each["oracle_nll"])),
                **{f"distinct_{size}": ("higher", each[f"distinct_{size}"]) for size in (1, 2, 3)},
                **({"length": (None, each["length"])} if can_end else {}),
            }
            loops = np.mean(each["repetition"]) > np.mean(results["real"]["repetition"]) + LOOPS
            for name, (better, values) in measures.items():
                mean = float(np.mean(values)) if values else None
                obstacle = f"the text of {names['label']} loops" if loops and name in ("excess", "error") else None
                yield Score(names["row"], names["seed"], decoder, name, better, mean, values, obstacle=obstacle)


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


def _excesses(runs: Runs, found: list[Score], decoder: str, measure: str) -> dict[str, rule.Interval | None]:
    """By row. None where it is withheld."""
    wanted = [score for score in found if (score.group, score.measure) == (decoder, measure)]
    by_row = {row.key: [score for score in wanted if score.row == row.key] for row in runs.rows}
    intervals = rule.intervals([scores.evidence(by_row[row.key], varies=row.is_trained) for row in runs.rows])
    return {
        key: None if any(score.obstacle for score in own) else interval
        for (key, own), interval in zip(by_row.items(), intervals, strict=True)
    }


def _add_table(
    document: Document, caption: str, runs: Runs, table: pd.DataFrame, found: list[Score], own: list[str]
) -> None:
    columns = {"repetition": 2, "distinct_2": 2, "oracle_perplexity": 1, "length": 0} | dict.fromkeys(own, 3)
    columns = {name: decimals for name, decimals in columns.items() if name in table}
    measures, better = ("excess", "excess_before_loop"), {score.measure: score.better for score in found}
    compared = [score for score in found if score.group not in REFERENCES]
    readings = differences.readings(differences.paired(runs, compared, "continuations"))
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
                Ranked(spread(seeds[name], decimals), better[name], decoder, readings[row.key, name, decoder])
                for name, decimals in ({"error": 2} | columns).items()
            )
            lines.append([row.label, REFERENCES.get(decoder, decoder), error, *cells, *rest])
            if (
                row is runs.rows[0]
                and decoder not in REFERENCES
                and (one := whole or before)
                and not np.isnan(one.mean)
            ):
                shown.append(f"{one.show(0)} with {decoder}{'' if whole else ', before it loops'}")
    header = ["Row", "Text", "Error", *(TITLES.get(name, name) for name in (*measures, *columns))]
    document.table("continuations", caption, header, lines, words=2)
    if shown:
        document.findings.append(
            f"On its own continuations, the error of {runs.rows[0].label} exceeds that on real text by these "
            f"percentages: {listed(shown)}."
        )


def _figure(runs: Runs, positions: pd.DataFrame) -> Figure:
    decoders = list(positions["decoder"].unique())
    figure, panels = style.panels(len(decoders), runs.listing.width, height=130)
    looks = style.styles(runs.rows)
    window = max(1, int(positions["position"].max()) // 16)
    for axes, decoder in zip(panels, decoders, strict=True):
        axes.sharey(panels[0])
        for row, points in runs.by_row(positions[positions["decoder"] == decoder]):
            mean = points.groupby("position")["error"].mean().rolling(window, min_periods=1, center=True).mean()
            axes.plot(mean.index, mean, **looks[row.key], markevery=max(1, len(mean) // 4))
        axes.set(title=REFERENCES.get(decoder, decoder), xlabel="Position (tokens)")
    panels[0].set_ylim(bottom=0)
    figure.supylabel(
        "KL(oracle || model) in nats" + (f",\nsmoothed over {window} positions" if window > 1 else ""), size=style.TYPE
    )
    style.row_legend(figure, runs.rows)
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
