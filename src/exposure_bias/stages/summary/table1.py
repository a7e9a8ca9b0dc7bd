"""Table 1, with the training curves and the facts of the corpus."""

import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import pandas as pd

from exposure_bias.base.files import read_json, write_json
from exposure_bias.data.corpus import Corpus
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports import data_facts
from exposure_bias.reports.listing import on_task
from exposure_bias.reports.render.document import Document, in_prose, listed, over_seeds, write_csv
from exposure_bias.reports.render.table import Cell, mean_of, number
from exposure_bias.reports.rows import add_rows, in_words, training_line
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness, judging, wording
from exposure_bias.stages.decoding.scores import measures_shown, outputs_of
from exposure_bias.stages.likelihood import scores as nlls
from exposure_bias.stages.schmidt2019 import curves, published
from exposure_bias.stages.summary import average
from exposure_bias.stages.summary.answer import Answer
from exposure_bias.stages.summary.curves import add_figure, no_signal
from exposure_bias.stages.summary.plan import Table1
from exposure_bias.store import manifests
from exposure_bias.store.plan import Work

_SAME_TEXT = {"corpus.vocabulary", "corpus.min_count", "corpus.subwords"}

log = logging.getLogger(__name__)


def run(work: Work, settings: Table1) -> None:
    folder, runs = work.folder, Runs(settings.listing, work.inputs)
    trainings, results = runs.trainings(), average.numbers_of(runs)
    corpus = read_json(work.inputs["corpus"] / "corpus.json")
    vectors = read_json(work.inputs["vectors"] / "vectors.json") if "vectors" in work.inputs else {}

    unit, outputs = corpus.get("unit", "sentence"), outputs_of(runs)
    verdicts = average.verdicts(runs, results, settings.has_all_outputs)
    judged = judging.of_single_tasks(pd.concat(lines for _, lines in verdicts))
    header, cells = _table(runs, results, outputs, judged.set_index(["row", "measure"])["reading"].to_dict())
    heading, notes = _heading(settings, corpus, vectors, trainings), _notes(runs, unit, header)
    if names := {row.on_task: row.data for row in reversed(runs.rows) if row.on_task}:
        facts = {task: read_json(work.inputs[f"corpus/task/{task}"] / "corpus.json") for task in runs.listing.tasks}
        heading[:1] = [f"Task {task}. {data_facts.corpus_line(names[task], facts[task])}" for task in facts]
        corpus["warnings"] = [f"On {task}: {text}" for task in facts for text in facts[task].get("warnings", ())]
    if not outputs.empty:
        first = outputs.iloc[0]
        penalty = (
            f", with a length penalty of {first['length_penalty']:g}" if first["strategy"].startswith("beam") else ""
        )
        heading.append(f"Decoding: {first['decoding']}{penalty}.")
        heading += [*data_facts.scoring_lines(outputs, runs.listing), data_facts.cut_off_line(outputs)]
    if set(published.TITLES.values()) & set(header) and settings.model.of_kind.starts_from_vectors:
        heading.append(
            published.departures_line(settings.model, settings.training, corpus, vectors, settings.normalization)
        )
        notes += f" {published.NOTE}"
    document = Document("")
    answer = Answer(document, runs, *verdicts[runs.listing.main != "nll"])
    title, document.title = answer.title, f"Table 1: {in_prose(answer.title)}"
    answer.add_sentences()
    if answer.lines.empty and any(row.baseline for row in runs.rows):
        document.text("The verdicts need further measures, and are in comparisons.md and report.html.")
    document.answer = len(document.blocks)
    document.data_warnings += [*corpus.get("warnings", ()), *vectors.get("warnings", ())]
    caption = [f"{title}.", notes, *_own_settings(runs), wording.by_row(judged)]
    caption += [f"Outputs come from {how}." for how in outputs.get("decoding", pd.Series())[:1]]
    disguised, unfinished = data_facts.disguised(runs.rows, trainings), fairness.cut_off(runs)
    if not outputs.empty and outputs["cut_off"].any():
        caption.append(data_facts.cut_off_line(outputs))
    warnings = list(filter(None, [runs.kept_notice(), runs.tokenizer_notice(), disguised, no_signal(runs)]))
    if unfinished:
        warnings.append(f"The limit on epochs, and not validation, stopped runs of: {', '.join(unfinished)}.")
    document.table("table1", " ".join(filter(None, caption + warnings)), header, cells, 1 + bool(names))
    if outputs.empty and not names:
        notes += f" A unigram model's test NLL is {corpus['unigram_test_nll']:.2f}."
    document.text(notes)
    for warning in document.data_warnings + warnings:
        document.warning(warning + data_facts.UNDISGUISE if warning is disguised else warning)
    document.heading("The experiment")
    document.items([*heading, *_groups(runs)])
    curves.add_figures(document, folder, runs)
    add_figure(document, folder, runs, settings.criteria)
    document.heading("The rows")
    add_rows(document, "table1_rows", runs.rows)
    if vectors:
        data_facts.add_vectors(
            document,
            [row for row in runs.rows if not {"model.pretrained", "corpus.source"} & row.differs.keys()],
            vectors,
        )
    data_facts.add_reading(document, corpus, runs.rows[0].on_task)
    document.save(folder, "table1")
    for block in document.blocks:
        if block["kind"] == "warning":
            log.warning("warning: %s", block["text"])

    write_csv(folder / "sentences.csv", _sentences(runs, Corpus.load(work.inputs["corpus/shown"])))
    write_json(folder / "corpus.json", corpus | {"vocabulary_file": str(work.inputs["corpus"] / "vocabulary.txt")})
    made = (manifests.read(place) for _, place in runs.each("train"))
    write_json(
        folder / "_records.json", {"format": 1, "runs": [r.facts | {"code_digest": r.code_digest} for r in made]}
    )


def _notes(runs: Runs, unit: str, header: list[str]) -> str:
    gold = "The gold share is that of the decoder's inputs in training. " * ("Gold share" in header)
    if all(row.task == "text" for row in runs.rows):
        has_latent = any(row.latent for row in runs.rows)
        latent = "For a latent row it is the negative ELBO, and KL its part on test. " if has_latent else ""
        return f"NLL is in nats per {unit}. {latent}{gold}{over_seeds(runs.seeds)}"
    raw = [row.label for row in runs.rows if not row.has_nll]
    no_nll = f"There is no NLL for {listed(raw)}, for lack of probabilities or of references. " if raw else ""
    ratio = (
        "The length ratio is that of the outputs to the references. " if "length_ratio" in runs.listing.of_text else ""
    )
    nll = f"NLL is in nats per output, given its input. {no_nll}" if len(raw) < len(runs.rows) else ""
    return f"Outputs are scored on the test set. {ratio}{nll}{gold}{over_seeds(runs.seeds)}"


def _groups(runs: Runs) -> Iterator[str]:
    for task, row in {row.on_task: row for row in reversed(runs.rows)}.items():
        result = runs.corpus_facts(row.key)
        if groups := result["groups"]["test"]:
            seen = f" {result['in_train']:,} of those are in the training split too." * bool(result["in_train"])
            where = f" of {task}" * bool(task)
            yield f"The test items{where} form {len(set(groups)):,} groups, which the intervals allow for.{seen}"


def _own_settings(runs: Runs) -> list[str]:
    """For the caption, so that a larger model or a longer training is not taken for the method's doing."""
    groups: dict[str, list[str]] = {}
    for row in (row for row in runs.of_first_task().rows if row.differs):
        groups.setdefault(in_words(row.differs), []).append(row.name)
    return [f"{listed(labels)}: {settings}." for settings, labels in groups.items()]


def _table(
    runs: Runs, results: pd.DataFrame, outputs: pd.DataFrame, readings: dict[tuple[str, str], str]
) -> tuple[list[str], list[list[Cell]]]:
    """The header, and a line for each row."""
    of_text = [info._replace(decimals=2) for info in measures_shown(runs, outputs) if info.name in results]
    train = nlls.info_of(runs, "train_nll")._replace(title="Train NLL")
    of_nll = [train, *(nlls.info_of(runs, name) for name in (nlls.TEST, *nlls.further_nlls(results)))]
    of_nll = of_nll if any(row.has_nll for row in runs.rows) else []
    shown = [*of_nll[1::-1], *of_nll[2:], *of_text] if of_text and runs.listing.main == "nll" else [*of_text, *of_nll]
    bases = dict(zip(outputs["row"], outputs["basis"], strict=True)) if of_text else {}
    of_paper = published.columns(runs.rows)
    means = ({"kl": "KL"} if any(row.latent for row in runs.rows) else {}) | (
        {"gold_share": "Gold share"} if results["gold_share"].notna().any() else {}
    )
    means |= published.TITLES if any(any(values.values()) for values in of_paper.values()) else {}

    def cell(key: str, seeds: pd.DataFrame, info: MeasureInfo) -> Cell:
        among = bases.get(key) if info in of_text else runs.tokenizers[key]
        found = mean_of(seeds[info.name], info, among, readings.get((key, info.name), ""))
        return found if found.text else ""

    lines: list[list[Cell]] = []
    task = ["Task"] if runs.listing.tasks else []
    for row, seeds in runs.by_row(results):
        values = {
            "kl": seeds["kl"].mean() if row.latent else None,
            "gold_share": seeds["gold_share"].mean(skipna=False),
        }
        plain = (number((values | of_paper[row.key])[name]) for name in means)
        lines.append([row.name, *[row.on_task] * len(task), *(cell(row.key, seeds, info) for info in shown), *plain])
    return ["Row", *task, *(info.title for info in shown), *means.values()], lines


def _sentences(runs: Runs, corpus: Corpus) -> pd.DataFrame:
    """Each test sentence as the models saw it, and its NLL under every run."""
    test, words = corpus.splits["test"], corpus.input_vocabulary
    inputs = {"input": list(map(words.text, test.inputs))} if test.inputs and words else {}
    own = [
        row.key
        for row in runs.of_first_task().rows
        if not any(name.startswith("corpus.") for name in row.differs.keys() - _SAME_TEXT)
    ]
    columns = {
        f"{on_task(row, '')}_seed{seed}": values.round(6)
        for (row, seed), values in nlls.by_sentence(runs).items()
        if row in own
    }
    return pd.DataFrame({**inputs, "text": list(map(corpus.vocabulary.text, test)), **columns})


def _heading(settings: Table1, corpus: dict[str, Any], vectors: dict[str, Any], trainings: pd.DataFrame) -> list[str]:
    trained = trainings[trainings["row"].isin([row.key for row in settings.listing.rows if row.is_trained])]
    hardware, model = "; ".join((trained["device"] + " in " + trained["precision"]).unique()), settings.model
    layers = f"{model.depth} + {model.depth} layers" if "input" in corpus["text"] else f"{model.depth} layers"
    network = model.of_kind.description.format(
        kind=Path(model.kind).name,
        pretrained=settings.model_name,
        hidden=model.hidden,
        layers=layers,
        depth=model.depth,
        heads=model.head_count,
    )
    if model.of_kind.can_be_latent and any(row.latent for row in settings.listing.rows):
        network += f", with z of {model.code} dimensions"
    first = ", on the first task" * bool(settings.listing.tasks)
    lines = [data_facts.corpus_line(settings.corpus, corpus), f"Model{first}: {network}."]
    if hardware:
        lines[-1] += f" Trained on {hardware}."
        lines.append(training_line(model, settings.training, settings.criterion_title))
    if vectors:
        source = "the model's embeddings" if settings.model_name else settings.vectors
        how = data_facts.NORMALIZATIONS[settings.normalization]
        lines.append(f"Vectors: {source}, {vectors['dimensions']} dimensions, {how}.")
    return lines
