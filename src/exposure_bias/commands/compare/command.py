"""`exposure-bias compare`: verdicts from systems' output files, or from a table of scores."""

import logging
from collections.abc import Hashable
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from pydantic import ValidationError

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import copy
from exposure_bias.base.settings import explain
from exposure_bias.commands.compare import outputs, scores
from exposure_bias.data import languages, tables
from exposure_bias.data.archives import read_lines
from exposure_bias.data.references import References
from exposure_bias.modeling.measures.base import GeneratedText, MeasureInfo
from exposure_bias.modeling.measures.overlap import BLEU, ChrF, streams_of
from exposure_bias.modeling.measures.registry import info_of
from exposure_bias.modeling.measures.scoring import with_references
from exposure_bias.reports.render.document import Document, listed, over_seeds, write_csv
from exposure_bias.reports.render.table import Cell, Number, mean_of
from exposure_bias.reports.verdicts import forest, rule, wording
from exposure_bias.study.sections import Report

OVERLAPS = {"bleu": BLEU(), "chrf": ChrF()}


@dataclass(frozen=True)
class Options:
    files: list[str]
    references: list[str] | None
    baseline: str | None  # by default the first
    effect: float | None
    output: Path | None
    width: str  # of the figure
    higher_is_better: bool  # of scores
    language: str  # these four are of output files
    lowercase: bool
    tokenized: bool
    check_alignment: bool


def run(options: Options) -> str:
    """Returns the report as Markdown."""
    try:
        width = Report.model_validate({"width": options.width}).width
    except ValidationError as error:
        raise UserError(f"--{explain(error).strip()}") from None
    document = Document("Do the systems differ?")
    rows, values, bootstrap = (_of_outputs if options.references else _of_table)(options, document)
    baseline, seeds = options.baseline or rows[0], next(iter(values.values())).shape[1]
    measures = {name: _info(name, options) for name in values}
    parts = {name: scores.judged(rows, each, baseline, measures[name]) for name, each in values.items()}

    about = over_seeds([1]) if seeds == 1 else f"Mean ± standard deviation over {seeds} seeds."

    def cell(at: int, name: str) -> Number:
        reading = parts[name].set_index("row")["reading"].to_dict().get(rows[at], "")
        return mean_of(pd.Series(values[name][at].mean(1)), measures[name], reading=reading)

    means: list[list[Cell]] = [[str(row), *(cell(at, name) for name in values)] for at, row in enumerate(rows)]
    document.table("compare_scores", about, ["Row", *(info.title for info in measures.values())], means)
    if bootstrap:
        document.text(
            "With one seed, p is that of sacrebleu's paired bootstrap. It is not corrected for the number of rows, "
            "and is about half of a two-sided p. The interval gives the reading."
        )
    for name, lines in parts.items():
        lines["p"] = lines["row"].map(bootstrap[name]) if bootstrap else lines["p"]
        items = ("test sentences" if options.references else "items") if values[name].shape[2] > 1 else None
        wording.add_table(document, f"compare_{name}" if options.references else "compare", lines, seeds, items)
    if options.output:
        _save(document, pd.concat(parts.values()), options.output, width)
    return document.markdown()


Measured = tuple[list[Hashable], dict[str, rule.Floats], dict[str, dict[Hashable, float]]]


def _info(name: str, options: Options) -> MeasureInfo:
    of_table = MeasureInfo(name, name, "higher" if options.higher_is_better else "lower", decimals=2)
    info = info_of(name) if options.references else of_table
    return info if options.effect is None else info._replace(effect=options.effect)


def _of_table(options: Options, document: Document) -> Measured:
    if len(options.files) != 1:
        raise UserError("Give one table of scores, or else the systems' outputs together with --references.")
    lines = read_lines(Path(name := options.files[0]), advice="Save it as UTF-8.")
    try:
        table = tables.find_table(name, lines[:1000], "value", certain=True)
    except UserError:
        table = None
    if table is None or not table.header:
        raise UserError(
            f"{name} must be a table with the columns row, seed, item and value. Outputs need --references."
        )
    header = [column.strip().lower() for column in table.header]
    if repeated := [column for column in scores.COLUMNS if header.count(column) > 1]:
        raise UserError(f"{name} has the column {repeated[0]} twice.")
    cells = ([cell.strip() or None for cell in row] for _, row in table.rows(name, lines))
    rows, values = scores.cube_of(pd.DataFrame(dict(zip(header, row, strict=False)) for row in cells if any(row)))
    document.text(f"{'Higher' if options.higher_is_better else 'Lower'} values are better.")
    return rows, {"value": values}, {}


def _of_outputs(options: Options, document: Document) -> Measured:
    assert options.references
    systems, texts = outputs.systems_of(options.files), outputs.references_of(options.references)
    firsts = [each[0] for each in texts]
    try:
        language = languages.code_of(options.language)
    except ValueError as error:
        raise UserError(f"--language: {error}") from None
    if languages.needs_naming(" ".join(firsts[:300]), language):
        raise UserError("The references are in a script without spaces. Name their --language, such as zh or ja.")
    references = References([""] * len(texts), texts, options.tokenized, False, options.lowercase, language)
    written = {file: outputs.lines_like(file, len(texts), options.references[0]) for file in chain(*systems.values())}
    for file, lines in written.items() if options.check_alignment else ():
        outputs.refuse_if_misaligned(file, lines, firsts)

    generated = {
        file: with_references([{"text": line, "tokens": [], "item": at} for at, line in enumerate(lines)], references)
        for file, lines in written.items()
    }
    values = {
        name: np.array([[measure.of_corpus(generated[file]).items for file in files] for files in systems.values()])
        for name, measure in OVERLAPS.items()
    }
    document.items(
        f"{measure.title}: {measure.signature(next(iter(generated.values())))}" for measure in OVERLAPS.values()
    )
    if any(len(files) > 1 for files in systems.values()):
        document.items(f"{name}: {listed(files)}" for name, files in systems.items())
        return list(systems), values, {}
    first = sorted(systems, key=lambda name: name != options.baseline)
    return list(systems), values, _bootstrap({name: generated[systems[name][0]] for name in first})


def _bootstrap(systems: dict[str, list[GeneratedText]]) -> dict[str, dict[Hashable, float]]:
    """The baseline comes first."""
    from sacrebleu.significance import PairedTest

    logging.getLogger("sacrebleu").setLevel(logging.ERROR)
    baseline = next(iter(systems.values()))
    metrics = {name: measure.metric(baseline[0]._conventions) for name, measure in OVERLAPS.items()}
    numbered: Any = [(str(at), streams_of(generated)[0]) for at, generated in enumerate(systems.values())]
    streams = streams_of(baseline)[1]
    _, results = PairedTest(numbered, metrics, streams, test_type="bs", n_samples=1000)()
    _, *by_metric = results.values()
    return {
        name: {row: getattr(result, "p_value") for row, result in zip(systems, found, strict=True)}  # noqa: B009
        for name, found in zip(OVERLAPS, by_metric, strict=True)
    }


def _save(document: Document, lines: pd.DataFrame, folder: Path, width: float) -> None:
    columns = ["row", "baseline", "measure", "mean", "low", "high", "p", "reading", "reason"]
    with TemporaryDirectory() as scratch:
        write_csv(Path(scratch, "compare.csv"), lines[columns].rename(columns={"mean": "difference"}))
        forest.add(document, Path(scratch), "compare", lines, width)
        document.save(Path(scratch), "compare")
        folder.mkdir(parents=True, exist_ok=True)
        for file in Path(scratch).glob("compare*"):
            copy(file, folder / file.name)
