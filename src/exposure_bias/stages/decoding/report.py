"""Table 2: the outputs of every row that decodes an input, for each test set, beam and length penalty."""

from collections.abc import Callable, Iterator

import pandas as pd
from matplotlib.figure import Figure

from exposure_bias.base.files import read_json
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.modeling.measures.registry import USUAL
from exposure_bias.reports import data_facts
from exposure_bias.reports.listing import Shown
from exposure_bias.reports.render import figures
from exposure_bias.reports.render.document import Document, counted, listed, over_seeds, span, write_csv
from exposure_bias.reports.render.table import Cell, Number, mean_of
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness, judging, rule, scores, wording
from exposure_bias.stages.decoding import wiseman2016
from exposure_bias.stages.decoding.scores import measures_of, output_scores, outputs_of
from exposure_bias.store import manifests
from exposure_bias.store.plan import Work

COLUMNS = ["system", "beam", "seed", "bleu", "folder", "row", "test", "length_penalty", "chrf", "length_ratio", "file"]
_TITLES = {"length_ratio": "Length of the outputs over that of the references"}
CONDITIONS = {"data": "Data", "test": "Test set", "length_penalty": "Length penalty"}


def run(work: Work, settings: Shown) -> None:
    runs = Runs(settings.listing, work.inputs)
    names = {row.key: f"word ordering on {row.data}" if row.task == "ordering" else row.data for row in runs.rows}
    results = outputs_of(runs)
    results = results.assign(system=results["label"], data=results["row"].map(names))
    first = results.drop_duplicates(["row", "seed", "test"])  # with the first beam and penalty
    by_beam = pd.concat(
        run.sort_values("beam", kind="stable") for _, run in results.groupby(["row", "seed"], sort=False)
    )
    write_csv(work.folder / "table2.csv", by_beam[[*COLUMNS, *runs.listing.further, "cut_off"]])
    scores.save(work.folder, output_scores(runs, first))
    gains = _gains(runs, results)
    figures.save(_figure(runs, results), work.folder, "table2")

    document = Document(f"Table 2: BLEU for {listed(dict.fromkeys(names.values()))}")
    document.items([*_heading(runs, names), *data_facts.scoring_lines(results), over_seeds(runs.seeds)])
    document.warning(runs.kept_notice())
    for measure in measures_of(runs):
        _add_measure(document, runs, results if measure.name in USUAL else first, gains, measure)
        if measure.name == "bleu":
            _add_gains(document, runs, gains[gains["measure"] == "bleu"])
            document.figure("table2", f"BLEU against the width of the beam. {over_seeds(runs.seeds)}")
    _add_cut_off(document, results)
    for (data, beam), lines in first[first["test"] == "test"].groupby(["data", "beam"], sort=False):
        document.findings.append(
            f"For {data} with a beam of {beam}, the test BLEU is {span(lines.groupby('row')['bleu'].mean())}."
        )
    wiseman2016.add_published(document, runs)
    _add_examples(document, first[(first["test"] == "test") & (first["seed"] == runs.seeds[0])])
    document.save(work.folder, "table2")


def _gains(runs: Runs, results: pd.DataFrame) -> pd.DataFrame:
    """Each row minus its baseline, for each test set, beam and length penalty."""
    keys, parts, comparisons = ["test", "length_penalty", "beam"], [], fairness.comparisons_of(runs)
    for values, lines in results.groupby(keys, sort=False):
        judged = judging.judge(output_scores(runs, lines), comparisons)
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


def _add_measure(
    document: Document, runs: Runs, results: pd.DataFrame, gains: pd.DataFrame, measure: MeasureInfo
) -> None:
    title = _TITLES.get(measure.name, measure.title)
    if measure.name != "bleu":
        document.heading(title)
    keys = ["row", "test", "length_penalty", "beam"]
    readings = gains[gains["measure"] == measure.name].set_index(keys)["reading"].to_dict()

    def cell(seeds: pd.DataFrame) -> Number:
        line = seeds.iloc[0]
        among = line["basis"], line["test"], line["length_penalty"]
        return mean_of(seeds[measure.name], measure, among, readings.get(tuple(line[keys]), ""))

    name = "table2" if measure.name == "bleu" else f"table2_{measure.name}"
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
        lambda own: wording.interval_of(own.iloc[0]).show(),
        {"baseline": "Baseline"},
    )
    for line in gains[gains["reading"] == judging.WITHHELD].drop_duplicates("row").to_dict("records"):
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
    figure, panels = figures.panels(
        len(conditions), runs.listing.width, height=150, across=2 if results["length_penalty"].nunique() == 2 else 3
    )
    row_styles, beams = figures.styles(runs.rows), sorted(results["beam"].unique())
    for axes, ((data, test, penalty), lines) in zip(panels, conditions, strict=True):
        for key, own in lines.groupby("row"):
            mean, deviation = figures.averaged(own, "beam", ["bleu"])
            figures.band(axes, mean["bleu"], deviation["bleu"], row_styles[key])
        figures.logarithmic(axes, "x")
        axes.set_xticks(beams)
        title = (f"{data}\n" if results["data"].nunique() > 1 else "") + f"{test}, length penalty {penalty:g}"
        axes.set(xlabel="Width of the beam", ylabel="BLEU", title=title)
    figures.row_legend(figure, runs.rows)
    return figure
