"""`exposure-bias compare`: verdicts from systems' output files, or from a table of scores."""

import logging
import re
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
from exposure_bias.commands.compare import harness, outputs, scores, tables
from exposure_bias.commands.compare.scores import Cube
from exposure_bias.data import languages
from exposure_bias.data.references import References
from exposure_bias.modeling.measures.base import GeneratedText, MeasureInfo
from exposure_bias.modeling.measures.overlap import BLEU, ChrF, streams_of
from exposure_bias.modeling.measures.registry import BUILT_IN, info_of
from exposure_bias.modeling.measures.scoring import Measures, with_references
from exposure_bias.reports.render.document import Document, listed, over_seeds, write_csv
from exposure_bias.reports.render.table import Cell, Number, mean_of
from exposure_bias.reports.verdicts import forest, judging, wording
from exposure_bias.study.sections import Report

OF_OUTPUTS = ("bleu", "chrf", "exact", "rouge")
BOOTSTRAPPED = {"bleu": BLEU(), "chrf": ChrF()}
_HIGHER = re.compile(r"(?i)^(?!.*(?:err|loss)).*(?<![a-z])(acc|accuracy|bleu|chrf|rouge|f1|exact)(?![a-z])")
FIRST = "each task's first metric"
LONG = 4  # words. A reference of this length that comes twice is the same item, and no answer that many items have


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
    measured, bootstrap = _measured(options, document)
    rows, seeds = (first := next(iter(measured.values()))[0]).rows, first.values.shape[1]
    parts = {info: scores.judged(cubes, options.baseline or rows[0], info) for info, cubes in measured.items()}
    everything = pd.concat(parts.values())
    _add_means(document, measured, everything)

    items = "test items" if first.values.shape[2] > 1 else None
    are_copies = all(judging.ONE_SEED in notes for notes in everything["notes"])
    document.text(how := wording.about(everything, 1 if are_copies else seeds, items))
    if bootstrap:
        document.text(
            "With one seed, the p of BLEU and chrF is that of sacrebleu's paired bootstrap. It is not corrected for "
            "the number of rows, and is about half of a two-sided p. The interval gives the reading."
        )
    for info, lines in parts.items():
        if info.name in bootstrap:
            lines["p"] = lines["label"].map(bootstrap[info.name]).where(lines["mean"] != 0, 1)
        name = "compare" if info.name == "value" else "compare_" + re.sub(r"\W+", "_", info.name)
        wording.add_table(document, name, lines, how)
        for label, own in judging.of_single_tasks(lines).groupby("label", sort=False) if first.task else ():
            document.text(f"{label} {wording.tally(own)}.")
    if options.output:
        _save(document, pd.concat(parts.values()), options.output, width)
    return document.markdown()


Measured = dict[MeasureInfo, list[Cube]]  # with a cube for each task
Bootstrap = dict[str, dict[Hashable, float]]  # p, by measure and row


def _add_means(document: Document, measured: Measured, lines: pd.DataFrame) -> None:
    readings, tasks = lines.set_index(["measure", "row"])["reading"].to_dict(), next(iter(measured.values()))
    seeds, has_tasks = tasks[0].values.shape[1], bool(tasks[0].task)

    def cell(info: MeasureInfo, cube: Cube, row: Hashable) -> Number:
        means = pd.Series(cube.values[cube.rows.index(row)].mean(1))
        return mean_of(means, info, cube.task, readings.get((info.name, (row, cube.task)), ""))

    means: list[list[Cell]] = [
        [str(row), *[str(task.task)] * has_tasks, *(cell(info, cubes[at], row) for info, cubes in measured.items())]
        for at, task in enumerate(tasks)
        for row in tasks[0].rows
    ]
    about = over_seeds([1]) if seeds == 1 else f"Mean ± standard deviation over {seeds} seeds."
    header = ["Row", *["Task"] * has_tasks, *(info.title for info in measured)]
    document.table("compare_scores", f"{about} {wording.by_row(lines)}".strip(), header, means, 1 + has_tasks)


def _measured(options: Options, document: Document) -> tuple[Measured, Bootstrap]:
    measured: Measured
    if len(options.files) == 1 and not options.references:
        table = tables.read_scores(options.files[0])
        names = [name for name in table if name not in scores.KEYS]
        is_higher = options.higher_is_better or all(map(_HIGHER.search, names))
        document.text(f"{'Higher' if is_higher else 'Lower'} values are better.")
        info = MeasureInfo("value", "value", "higher" if is_higher else "lower", decimals=2)
        table = table.rename(columns={names[0]: "value"}) if "row" in table else table
        measured, bootstrap = {info: scores.cubes_of(table)}, Bootstrap()
    else:
        systems = outputs.systems_of(options.files)
        if any(len(files) > 1 for files in systems.values()):
            document.items(f"{name}: {listed(files)}" for name, files in systems.items())
        files = list(chain(*systems.values()))
        samples = {file: harness.read_samples(file) for file in files} if all(map(harness.is_json, files)) else {}
        if samples and all(each.scores for each in samples.values()):
            measured, bootstrap = _of_harness(systems, samples), {}
        else:
            measured, bootstrap = _of_outputs(options, document, systems, samples)
    effect = {"effect": options.effect} if options.effect is not None else {}
    return {info._replace(**effect): cubes for info, cubes in measured.items()}, bootstrap  # type: ignore[arg-type]


def _untrained(systems: dict[str, list[str]]) -> frozenset[Hashable]:
    """Those whose one file is named for every seed."""
    return frozenset(name for name, files in systems.items() if len(set(files)) == 1 < len(files))


def _of_harness(systems: dict[str, list[str]], samples: dict[str, harness.Samples]) -> Measured:
    """By the metrics that all its files have. If there is none, each task has its first."""
    metrics = [name for name in next(iter(samples.values())).scores if all(name in x.scores for x in samples.values())]
    measured: Measured = {MeasureInfo(name, name, "higher"): [] for name in metrics or [FIRST]}
    tasks, seeds = dict.fromkeys(map(harness.task_of, samples)), set()
    for task in tasks:
        own = {name: [file for file in files if harness.task_of(file) == task] for name, files in systems.items()}
        outputs.refuse_unequal_seeds(own)
        harness.refuse_if_unlike({file: samples[file] for file in chain(*own.values())})
        first, *others = next(iter(own.values()))
        documents = samples[first].documents
        groups = pd.factorize(np.array(list(documents.values()), object))[0]
        seeds.add(len(others))
        for info, cubes in measured.items():
            metric = info.name if metrics else next(iter(samples[first].scores))
            values = [
                [list(map(samples[file].scores.get(metric, {}).get, documents)) for file in each]
                for each in own.values()
            ]
            if not np.isfinite(cube := np.array(values, float)).all() or len(seeds) > 1:
                raise UserError(f"Every sample needs a number for {metric}, and every task as many files.")
            cubes.append(Cube(list(own), cube, groups, task if len(tasks) > 1 else "", _untrained(own)))
    return measured


def _of_outputs(
    options: Options, document: Document, systems: dict[str, list[str]], samples: dict[str, harness.Samples]
) -> tuple[Measured, Bootstrap]:
    outputs.refuse_unequal_seeds(systems)
    if options.references:
        source, texts = options.references[0], outputs.references_of(options.references)
    elif samples:
        source, targets = next((file, each.targets) for file, each in samples.items())
        texts = [[outputs.cleaned(str(targets[item]))] for item in sorted(targets)]
    else:
        raise UserError("Give one table of scores, or else the systems' outputs together with --references.")
    firsts = [each[0] for each in texts]
    try:
        language = languages.code_of(options.language)
    except ValueError as error:
        raise UserError(f"--language: {error}") from None
    if languages.needs_naming(" ".join(firsts[:300]), language):
        raise UserError("The references are in a script without spaces. Name their --language, such as zh or ja.")
    references = References([""] * len(texts), texts, options.tokenized, False, options.lowercase, language)
    written = {file: outputs.lines_like(file, len(texts), source) for file in chain(*systems.values())}
    for file, lines in written.items() if options.check_alignment else ():
        outputs.refuse_if_misaligned(file, lines, firsts)
        outputs.refuse_if_tokenized_unlike(file, lines, firsts)

    generated = {
        file: with_references([{"text": line, "tokens": [], "item": at} for at, line in enumerate(lines)], references)
        for file, lines in written.items()
    }
    any_one, measured = next(iter(generated.values())), Measured()
    groups = pd.factorize(
        np.array([text if len(text.split()) >= LONG else at for at, text in enumerate(firsts)], object)
    )[0]
    for name in OF_OUTPUTS:
        items = {file: Measures().of_corpus(name, each).items for file, each in generated.items()}
        values = np.array([list(map(items.get, files)) for files in systems.values()])
        obstacle = BUILT_IN[name]().obstacle(any_one)
        measured[info_of(name)] = [Cube(list(systems), values, groups, "", _untrained(systems), obstacle)]
    document.items(f"{measure.title}: {measure.signature(any_one)}" for measure in BOOTSTRAPPED.values())
    if any(len(files) > 1 for files in systems.values()):
        return measured, {}
    first = sorted(systems, key=lambda name: name != options.baseline)
    return measured, _bootstrap({name: generated[systems[name][0]] for name in first})


def _bootstrap(systems: dict[str, list[GeneratedText]]) -> Bootstrap:
    """The baseline comes first."""
    from sacrebleu.significance import PairedTest

    logging.getLogger("sacrebleu").setLevel(logging.ERROR)
    baseline = next(iter(systems.values()))
    metrics = {name: measure.metric(baseline[0]._conventions) for name, measure in BOOTSTRAPPED.items()}
    numbered: Any = [(str(at), streams_of(generated)[0]) for at, generated in enumerate(systems.values())]
    streams = streams_of(baseline)[1]
    _, results = PairedTest(numbered, metrics, streams, test_type="bs", n_samples=1000)()
    _, *by_metric = results.values()
    return {
        name: {row: getattr(result, "p_value") for row, result in zip(systems, found, strict=True)}  # noqa: B009
        for name, found in zip(BOOTSTRAPPED, by_metric, strict=True)
    }


def _save(document: Document, lines: pd.DataFrame, folder: Path, width: float) -> None:
    columns = ["row", "baseline", "measure", "mean", "low", "high", "p", "reading", "reason", "task"]
    with TemporaryDirectory() as scratch:
        write_csv(
            Path(scratch, "compare.csv"),
            lines.assign(row=lines["label"])[columns].rename(columns={"mean": "difference"}),
        )
        forest.add(document, Path(scratch), "compare", lines, width)
        document.save(Path(scratch), "compare")
        folder.mkdir(parents=True, exist_ok=True)
        for file in Path(scratch).glob("compare*"):
            copy(file, folder / file.name)
