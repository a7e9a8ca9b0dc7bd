"""Table 2: the outputs of every row that decodes an input, for each test set, beam and length penalty."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING

import pandas as pd

from exposure_bias.files import read_json
from exposure_bias.reports.parts import data_facts, differences, fairness, rule, scores, style, verdicts
from exposure_bias.reports.parts.document import Document, counted, listed, over_seeds, span, spread, write_csv
from exposure_bias.reports.parts.listing import TITLES, Listing
from exposure_bias.reports.parts.runs import OF_OUTPUTS, Runs
from exposure_bias.reports.parts.table import Cell, Ranked
from exposure_bias.settings import Section
from exposure_bias.store import records
from exposure_bias.store.work import Work

if TYPE_CHECKING:
    from matplotlib.figure import Figure

COLUMNS = ["system", "beam", "seed", "bleu", "folder", "row", "test", "length_penalty", "chrf", "length_ratio", "file"]
CONDITIONS = {"data": "Data", "test": "Test set", "length_penalty": "Length penalty"}
PUBLISHED = {  # Wiseman and Rush (2016), at test beams 1, 5 and 10
    "ordering": (
        "word ordering on the Penn Treebank",
        [["seq2seq", "25.2", "29.8", "31.0"], ["BSO", "28.0", "33.2", "34.3"], ["ConBSO", "28.6", "34.3", "34.5"]],
    ),
    "pairs": (
        "IWSLT 2014 German to English",
        [["seq2seq", "22.53", "24.03", "23.87"], ["BSO", "23.83", "26.36", "25.48"]],
    ),
}


class Settings(Section):
    listing: Listing
    own_measures: list[str]


def run(work: Work, settings: Settings) -> None:
    runs = Runs(settings.listing, work.inputs)
    names = {row.key: f"word ordering on {row.data}" if row.task == "ordering" else row.data for row in runs.rows}
    results = runs.outputs()
    results = results.assign(system=results["label"], data=results["row"].map(names))
    first = results.drop_duplicates(["row", "seed", "test"])  # with the first beam and penalty
    by_beam = pd.concat(
        run.sort_values("beam", kind="stable") for _, run in results.groupby(["row", "seed"], sort=False)
    )
    write_csv(work.folder / "table2.csv", by_beam[[*COLUMNS, *settings.own_measures, "cut_off"]])
    scores.save(work.folder, list(scores.output_scores(runs, first, settings.own_measures)))
    gains = _gains(runs, results, settings.own_measures, first)
    style.save(_figure(runs, results), work.folder, "table2")

    document = Document(f"Table 2: BLEU for {listed(dict.fromkeys(names.values()))}")
    document.items([*_heading(runs, names), *data_facts.scoring_lines(results), over_seeds(runs.seeds)])
    document.warning(runs.kept_notice())
    for measure in OF_OUTPUTS:
        _add_measure(document, runs, results, gains, measure)
        if measure == "bleu":
            _add_gains(document, runs, gains[gains["measure"] == "bleu"])
            document.figure("table2", f"BLEU against the width of the beam. {over_seeds(runs.seeds)}")
    for measure in settings.own_measures:
        _add_measure(document, runs, first, gains, measure)
    _add_cut_off(document, results)
    for (data, beam), lines in first[first["test"] == "test"].groupby(["data", "beam"], sort=False):
        document.findings.append(
            f"For {data} with a beam of {beam}, the test BLEU is {span(lines.groupby('row')['bleu'].mean())}."
        )
    _add_published(document, runs)
    _add_examples(document, first[(first["test"] == "test") & (first["seed"] == runs.seeds[0])])
    document.save(work.folder, "table2")


def _gains(runs: Runs, results: pd.DataFrame, own_measures: list[str], first: pd.DataFrame) -> pd.DataFrame:
    """Each row minus its baseline, for each test set, beam and length penalty. Users' measures have only `first`."""
    keys, parts = ["test", "length_penalty", "beam"], []
    for values, lines in results.groupby(keys, sort=False):
        found = scores.output_scores(runs, lines, own_measures if lines.index[0] in first.index else [])
        parts.append(differences.paired(runs, list(found), "table2").assign(**dict(zip(keys, values, strict=True))))
    return pd.concat(parts).merge(results[["row", "data"]].drop_duplicates())


def _heading(runs: Runs, names: dict[str, str]) -> Iterator[str]:
    corpora = {names[row.key]: read_json(runs.folders[f"corpus/{row.key}"] / "corpus.json") for row in runs.rows}
    for name, corpus in corpora.items():
        yield " ".join([data_facts.corpus_line(name, corpus), *corpus.get("warnings", ())])
    labels = {row.key: row.label for row in runs.rows}
    made: dict[str, list[str]] = {}
    for row in runs.rows:
        settings = (record := records.read(runs.folders[f"train/{row.key}/{runs.seeds[0]}"])).settings
        start = f"from {labels[row.starts[0]]}" if row.starts else _model(record)
        steps = settings.get("max_steps")
        limit = counted(steps, "step") if steps else counted(settings["max_epochs"], "epoch")
        made.setdefault(f"{start}, for up to {limit}" if row.is_trained else "not trained", []).append(row.label)
    devices = dict.fromkeys(records.read(folder).facts["device"] for _, folder in runs.each("train"))
    yield f"Training, on {'; '.join(devices)}. " + " ".join(f"{listed(rows)}: {how}." for how, rows in made.items())


def _model(record: records.Record) -> str:
    if "pretrained" in record.inputs:
        return "a pretrained model"
    settings = record.settings
    return f"{'an LSTM' if settings['kind'] == 'lstm' else 'a Transformer'} of {settings['hidden']} units from scratch"


def _add_grid(
    document: Document,
    name: str,
    caption: str,
    lines: pd.DataFrame,
    cell: Callable[[pd.DataFrame], Cell],
    also: dict[str, str],
) -> None:
    """A table with a column for each beam, and a line for each row under each condition that varies."""
    varying = {column: title for column, title in CONDITIONS.items() if lines[column].nunique() > 1}
    beams, table = sorted(lines["beam"].unique()), []
    for _, condition in lines.groupby(list(CONDITIONS), sort=False):
        for _, own in condition.groupby("row", sort=False):
            words = (own[column].iloc[0] for column in ("label", *also, *varying))
            cells = (cell(own[own["beam"] == beam]) for beam in beams)
            table.append([*(word if isinstance(word, str) else f"{word:g}" for word in words), *cells])
    header = ["System", *also.values(), *varying.values(), *(f"Beam {beam}" for beam in beams)]
    document.table(name, caption, header, table, words=len(header) - len(beams))


def _add_measure(document: Document, runs: Runs, results: pd.DataFrame, gains: pd.DataFrame, measure: str) -> None:
    title = (
        "Length of the outputs over that of the references"
        if measure == "length_ratio"
        else TITLES.get(measure, measure)
    )
    if measure != "bleu":
        document.heading(title)
    name, decimals = "table2" if measure == "bleu" else f"table2_{measure}", 2 if measure in ("bleu", "chrf") else 3
    better = next(
        each.better for each in scores.output_scores(runs, results[:1], runs.own_measures) if each.measure == measure
    )
    keys = ["row", "test", "length_penalty", "beam"]
    readings = gains[gains["measure"] == measure].set_index(keys)["reading"].to_dict()

    def cell(seeds: pd.DataFrame) -> Ranked:
        line = seeds.iloc[0]
        among = line["basis"], line["test"], line["length_penalty"]
        return Ranked(spread(seeds[measure], decimals), better, among, readings.get(tuple(line[keys]), ""))

    _add_grid(document, name, f"{title}. {over_seeds(runs.seeds)}", results, cell, {})


def _add_gains(document: Document, runs: Runs, gains: pd.DataFrame) -> None:
    if gains.empty:
        return
    about = "The gain in BLEU over the baseline. "
    about += rule.statement(len(runs.seeds), gains["row"].nunique(), "test sentences")
    document.text(f"{about} The verdicts are in comparisons.md.")
    _add_grid(
        document,
        "table2_gains",
        about,
        gains,
        lambda own: verdicts.interval_of(own.iloc[0]).show(),
        {"baseline": "Baseline"},
    )
    for line in gains[gains["reading"] == fairness.WITHHELD].drop_duplicates("row").to_dict("records"):
        document.warning(f"The gain of {line['label']} cannot be read as its method's: {line['reason']}.")


def _add_cut_off(document: Document, results: pd.DataFrame) -> None:
    document.heading("Outputs that were cut off")
    if not results["cut_off"].any():
        document.text(data_facts.cut_off_line(results))
        return
    caption = "The outputs that were cut off at the limit on length, over all seeds."
    document.text(f"{caption} Unless `decoding.max_tokens` sets that limit, it leaves room for every reference.")

    def cell(seeds: pd.DataFrame) -> str:
        return f"{seeds['cut_off'].sum():,} of {seeds['lines'].sum():,}"

    _add_grid(document, "table2_cut_off", caption, results, cell, {})


def _add_published(document: Document, runs: Runs) -> None:
    """Only for a study that has the paper's method on the paper's model."""
    for task in [row.task for row in runs.rows if (row.method, row.kind) == ("bso", "lstm")][:1]:
        data, published = PUBLISHED[task]
        document.heading("Published figures, from other data")
        document.text(f"Wiseman and Rush (2016), {data}. These are not results of this run.")
        caption = f"BLEU published by Wiseman and Rush (2016): {data}."
        document.table("table2_published", caption, ["System", "Beam 1", "Beam 5", "Beam 10"], published)


def _add_examples(document: Document, first: pd.DataFrame) -> None:
    document.heading(f"The first test lines, at beam {first['beam'].iloc[0]} and seed {first['seed'].iloc[0]}")
    document.text("In table2.csv, the column named file gives the path of all the outputs behind each number.")
    lines = []
    for _, rows in first.groupby("basis", sort=False):
        texts = [("Input", rows["inputs"].iloc[0]), ("Reference", rows["references"].iloc[0])]
        texts += zip(rows["label"], rows["examples"], strict=True)
        lines += [[name, examples[index]] for index in range(len(texts[0][1])) for name, examples in texts]
    document.table("table2_samples", "The first test lines.", ["", "Text"], lines, words=2, quotes=True)


def _figure(runs: Runs, results: pd.DataFrame) -> Figure:
    """A panel for each test set and length penalty."""
    conditions = results.groupby(list(CONDITIONS), sort=False)
    figure, panels = style.panels(
        len(conditions), runs.listing.width, height=150, across=2 if results["length_penalty"].nunique() == 2 else 3
    )
    looks, beams = style.styles(runs.rows), sorted(results["beam"].unique())
    for axes, ((data, test, penalty), lines) in zip(panels, conditions, strict=True):
        for key, own in lines.groupby("row"):
            mean, deviation = style.averaged(own, "beam", ["bleu"])
            style.band(axes, mean["bleu"], deviation["bleu"], looks[key])
        style.logarithmic(axes, "x")
        axes.set_xticks(beams)
        title = (f"{data}\n" if results["data"].nunique() > 1 else "") + f"{test}, length penalty {penalty:g}"
        axes.set(xlabel="Width of the beam", ylabel="BLEU", title=title)
    style.row_legend(figure, runs.rows)
    return figure
