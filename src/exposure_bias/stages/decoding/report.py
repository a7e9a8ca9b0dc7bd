"""Table 2: the outputs of every row that decodes an input, for each test set, beam and length penalty."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

from exposure_bias.base.files import read_json
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports import data_facts
from exposure_bias.reports.listing import Shown
from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, counted, in_prose, listed, over_seeds, write_csv
from exposure_bias.reports.render.table import Cell, Number, mean_of
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness, judging, rule, scores, wording
from exposure_bias.reports.verdicts.scores import ItemScores
from exposure_bias.stages.decoding import wiseman2016
from exposure_bias.stages.decoding.scores import measures_of, measures_shown, output_scores, outputs_of
from exposure_bias.store import manifests
from exposure_bias.store.plan import Work

COLUMNS = ["system", "beam", "seed", "bleu", "folder", "row", "test", "length_penalty", "chrf", "length_ratio", "file"]
_TITLES = {"length_ratio": "Length of the outputs over that of the references"}
CONDITIONS = {"data": "Data", "test": "Test set", "length_penalty": "Length penalty"}


def run(work: Work, settings: Shown) -> None:
    runs = Runs(settings.listing, work.inputs)
    names = {row.key: f"word ordering on {row.data}" if row.task == "ordering" else row.data for row in runs.rows}
    names |= {row.key: row.on_task for row in runs.rows if row.on_task}
    results = outputs_of(runs)
    results = results.assign(label=results["row"].map({row.key: row.name for row in runs.rows}))
    results = results.assign(system=results["label"], data=results["row"].map(names))
    first = results.drop_duplicates(["row", "seed", "test"])  # with the first strategy
    of_runs = results.groupby(["row", "seed"], sort=False)
    by_beam = runs.by_task(pd.concat(run.sort_values("beam", kind="stable") for _, run in of_runs))
    columns = dict.fromkeys([*COLUMNS, *runs.listing.of_text, "cut_off", "strategy", "task"])
    write_csv(work.folder / "table2.csv", by_beam.reindex(columns=list(columns)).astype({"beam": "Int64"}))
    judged: dict[tuple[object, ...], ItemScores] = {}  # for each measure, the first strategy that has it
    for each in output_scores(runs, results):
        judged.setdefault((each.row, each.seed, each.test, each.measure.name), each)
    scores.save(work.folder, judged.values())

    # A strategy that has no length penalty is shown beside the beams that have the first.
    penalties = results["length_penalty"].where(results["strategy"].str.startswith("beam")).astype(float)
    results = results.assign(length_penalty=penalties.fillna(next(iter(penalties.dropna()), 1)))
    main, gains = measures_of(runs)[0], _gains(runs, results)
    figures.save(_figure(runs, results, main), work.folder, "table2")

    document = Document(f"Table 2: {in_prose(main.title)} for {listed(dict.fromkeys(names.values()))}")
    document.items([*_heading(runs, names), *data_facts.scoring_lines(results, runs.listing), over_seeds(runs.seeds)])
    document.warning(runs.kept_notice())
    for measure in measures_shown(runs, results):
        _add_measure(document, runs, results.dropna(subset=measure.name), gains, measure, measure is main)
        if measure is main:
            _add_gains(document, runs, gains[gains["measure"] == main.name], main)
            against = "against the width of the beam" if _are_beams(results) else "under each strategy"
            document.figure("table2", f"{main.title} {against}. {over_seeds(runs.seeds)}")
    _add_cut_off(document, results)
    wiseman2016.add_published(document, runs)
    _add_examples(document, first[(first["test"] == "test") & (first["seed"] == runs.seeds[0])])
    document.save(work.folder, "table2")


def _are_beams(results: pd.DataFrame) -> bool:
    return bool(results["strategy"].str.startswith("beam").all())


def _strategies(results: pd.DataFrame) -> list[str]:
    """Beams by their width, and any others as they are listed."""
    names = list(results["strategy"].unique())
    return sorted(names, key=lambda name: int(name.split()[1])) if _are_beams(results) else names


def _gains(runs: Runs, results: pd.DataFrame) -> pd.DataFrame:
    """Each row minus its baseline, for each test set, strategy and length penalty."""
    keys, parts, comparisons = ["test", "length_penalty", "strategy"], [], fairness.comparisons_of(runs)
    for values, lines in results.groupby(keys, sort=False):
        judged = judging.of_single_tasks(judging.judge(output_scores(runs, lines), comparisons))
        parts.append(judged.assign(**dict(zip(keys, values, strict=True))))
    return pd.concat(parts).merge(results[["row", "data"]].drop_duplicates())


def _heading(runs: Runs, names: dict[str, str]) -> Iterator[str]:
    corpora = {names[row.key]: read_json(runs.folders[f"corpus/{row.key}"] / "corpus.json") for row in runs.rows}
    for name, corpus in corpora.items():
        yield " ".join([data_facts.corpus_line(name, corpus), *corpus.get("warnings", ())])
    labels = {row.key: row.label for row in runs.rows}
    made: dict[str, list[str]] = {}
    for row in runs.rows:
        settings = manifests.read(runs.folders[f"train/{row.key}/{runs.seeds[0]}"]).settings
        start = f"from {labels[row.starts[0]]}" if row.starts else row.network
        steps = settings.get("max_steps")
        limit = counted(steps, "step") if steps else counted(settings["max_epochs"], "epoch")
        made.setdefault(f"{start}, for up to {limit}" if row.is_trained else "not trained", []).append(row.label)
    devices = dict.fromkeys(manifests.read(folder).facts["device"] for _, folder in runs.each("train"))
    yield f"Training, on {'; '.join(devices)}. " + " ".join(f"{listed(rows)}: {how}." for how, rows in made.items())


def _add_grid(
    document: Document,
    name: str,
    caption: str,
    lines: pd.DataFrame,
    cell: Callable[[pd.DataFrame], Cell],
    also: dict[str, str],
) -> None:
    """A table with a column for each strategy, and a line for each row under each condition that varies."""
    varying = {column: title for column, title in CONDITIONS.items() if lines[column].nunique() > 1}
    strategies, table = _strategies(lines), []
    for _, condition in lines.groupby(list(CONDITIONS), sort=False):
        for _, own in condition.groupby("row", sort=False):
            words = (own[column].iloc[0] for column in ("label", *also, *varying))
            parts = (own[own["strategy"] == strategy] for strategy in strategies)
            cells = ("" if part.empty else cell(part) for part in parts)
            table.append([*(word if isinstance(word, str) else f"{word:g}" for word in words), *cells])
    header = ["System", *also.values(), *varying.values(), *map(_title, strategies)]
    document.table(name, caption, header, table, words=len(header) - len(strategies))


def _title(strategy: str) -> str:
    return re.sub(r"(?<=\d) ", ", ", strategy[0].upper() + strategy[1:]).replace("_", "-")


def _add_measure(
    document: Document, runs: Runs, results: pd.DataFrame, gains: pd.DataFrame, measure: MeasureInfo, is_main: bool
) -> None:
    title = _TITLES.get(measure.name, measure.title)
    if not is_main:
        document.heading(title)
    keys = ["row", "test", "length_penalty", "strategy"]
    readings = gains[gains["measure"] == measure.name].set_index(keys)["reading"].to_dict()

    def cell(seeds: pd.DataFrame) -> Number:
        line = seeds.iloc[0]
        among = line["basis"], line["test"], line["length_penalty"]
        return mean_of(seeds[measure.name], measure, among, readings.get(tuple(line[keys]), ""))

    name = "table2" if is_main else f"table2_{measure.name}"
    caveats = wording.by_row(gains[gains["measure"] == measure.name])
    _add_grid(document, name, f"{title}. {over_seeds(runs.seeds)} {caveats}".strip(), results, cell, {})


def _add_gains(document: Document, runs: Runs, gains: pd.DataFrame, measure: MeasureInfo) -> None:
    if gains.empty:
        return
    about = (
        f"The gain in {in_prose(measure.title)} over the baseline. "
        if measure.better == "higher"
        else f"{measure.title} minus that of the baseline. "
    )
    about += rule.statement(len(runs.seeds), gains["label"].nunique(), "test sentences")
    document.text(f"{about} The verdicts are in comparisons.md.")
    _add_grid(
        document,
        "table2_gains",
        about,
        gains,
        lambda own: wording.interval_of(own.iloc[0]).show(),
        {"baseline": "Baseline"},
    )
    for reason, own in gains[gains["reading"] == judging.WITHHELD].groupby("reason", sort=False):
        document.warning(f"No verdict is given on {listed(own['label'].unique())}: {reason}.")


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


def _add_examples(document: Document, first: pd.DataFrame) -> None:
    document.heading(f"The first test lines, with {first['decoding'].iloc[0]} and seed {first['seed'].iloc[0]}")
    document.text("In table2.csv, the column named file gives the path of all the outputs behind each number.")
    lines = []
    for _, rows in first.groupby("basis", sort=False):
        texts = [("Input", rows["inputs"].iloc[0]), ("Reference", rows["references"].iloc[0])]
        texts += zip(rows["label"], rows["examples"], strict=True)
        lines += [[name, examples[index]] for index in range(len(texts[0][1])) for name, examples in texts]
    document.table("table2_samples", "The first test lines.", ["", "Text"], lines, words=2, quotes=True)


def _figure(runs: Runs, results: pd.DataFrame, measure: MeasureInfo) -> Figure:
    """A panel for each test set and length penalty."""
    conditions, across = (
        results.groupby(list(CONDITIONS), sort=False),
        2 if results["length_penalty"].nunique() == 2 else 3,
    )
    figure, panels = figures.panels(len(conditions), runs.listing.width, height=150, across=across)
    styles, strategies = figures.styles(runs.rows), _strategies(results)
    for axes, ((data, test, penalty), lines) in zip(panels, conditions, strict=True):
        for place, (key, own) in enumerate(lines.groupby("row", sort=False)):
            mean, deviation = (
                each[measure.name]
                for each in figures.averaged(own, "beam" if _are_beams(results) else "strategy", [measure.name])
            )
            if _are_beams(results):
                figures.band(axes, mean, deviation, styles[key])
            else:
                places = [strategies.index(name) + 0.6 * ((place + 0.5) / len(runs.rows) - 0.5) for name in mean.index]
                style: Any = styles[key] | {"linestyle": ""}
                axes.errorbar(places, mean, deviation, **style)
        title = (f"{data}\n" if results["data"].nunique() > 1 else "") + test
        if _are_beams(results):
            figures.logarithmic(axes, "x")
            axes.set_xticks(sorted(results["beam"].unique()))
            axes.set(xlabel="Width of the beam")
        else:
            axes.set_xticks(range(len(strategies)), [_title(name).replace(", ", ",\n") for name in strategies])
            axes.set_xlim(-0.5, len(strategies) - 0.5)
        has_penalty = _are_beams(results) or results["length_penalty"].nunique() > 1
        axes.set(ylabel=measure.title, title=title + (f", length penalty {penalty:g}" if has_penalty else ""))
    figures.row_legend(figure, runs.rows)
    return figure
