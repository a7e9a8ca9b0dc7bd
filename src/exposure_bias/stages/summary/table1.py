"""Table 1, with the training curves and the facts of the corpus."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from exposure_bias.base.files import read_json, write_json
from exposure_bias.data.corpus import Corpus
from exposure_bias.modeling.measures.base import MeasureInfo
from exposure_bias.reports import data_facts
from exposure_bias.reports.render.document import Document, in_prose, listed, over_seeds, span, write_csv
from exposure_bias.reports.render.table import Cell, mean_of, number
from exposure_bias.reports.rows import add_rows, describe, training_line
from exposure_bias.reports.runs import Runs
from exposure_bias.reports.verdicts import fairness
from exposure_bias.stages.decoding.scores import outputs_of
from exposure_bias.stages.likelihood import scores as nlls
from exposure_bias.stages.schmidt2019 import curves, published
from exposure_bias.stages.summary.average import READINGS, numbers_of, of_outputs
from exposure_bias.stages.summary.plan import Table1
from exposure_bias.store import manifests
from exposure_bias.store.plan import Work

_SAME_TEXT = {"corpus.vocabulary", "corpus.min_count", "corpus.subwords"}

log = logging.getLogger(__name__)


def run(work: Work, settings: Table1) -> None:
    folder, runs = work.folder, Runs(settings.listing, work.inputs)
    trainings, results = runs.trainings(), numbers_of(runs)
    corpus = read_json(work.inputs["corpus"] / "corpus.json")
    vectors = read_json(work.inputs["vectors"] / "vectors.json") if "vectors" in work.inputs else {}

    unit, outputs = corpus.get("unit", "sentence"), outputs_of(runs)
    readings = {(row, name): reading for row, name, reading in read_json(work.inputs["average"] / READINGS)["lines"]}
    header, cells = _table(runs, results, outputs, readings)
    heading, notes = _heading(settings, corpus, vectors, trainings), _notes(runs, unit)
    if not outputs.empty:
        first = outputs.iloc[0]
        penalty = (
            f", with a length penalty of {first['length_penalty']:g}" if first["strategy"].startswith("beam") else ""
        )
        heading.append(f"Decoding: {first['decoding']}{penalty}.")
        heading += [*data_facts.scoring_lines(outputs, runs.listing), data_facts.cut_off_line(outputs)]
    if set(published.TITLES.values()) & set(header) and vectors:
        heading.append(
            published.departures_line(settings.model, settings.training, corpus, vectors, settings.normalization)
        )
        notes += f" {published.NOTE}"
    title = f"{'training and test NLL' if outputs.empty else in_prose(_main(runs).title)} on {settings.corpus}"
    document = Document(f"Table 1: {title}")
    document.data_warnings += [*corpus.get("warnings", ()), *vectors.get("warnings", ())]
    for warning in document.data_warnings:
        document.warning(warning)
    document.items(heading)
    caption = [f"{title[0].upper()}{title[1:]}.", notes, *_own_settings(runs)]
    caption += [f"Outputs come from {how}." for how in outputs.get("decoding", pd.Series())[:1]]
    disguised, unfinished = data_facts.disguised(runs.rows, trainings), fairness.cut_off(runs)
    if not outputs.empty and outputs["cut_off"].any():
        caption.append(data_facts.cut_off_line(outputs))
    warnings = list(filter(None, [runs.kept_notice(), runs.tokenizer_notice(), disguised]))
    if unfinished:
        warnings.append(f"`training.max_epochs`, not validation, stopped runs of: {', '.join(unfinished)}.")
    document.table("table1", " ".join(caption + warnings), header, cells)
    if outputs.empty:
        notes += f" A unigram model's test NLL is {corpus['unigram_test_nll']:.2f}."
    document.text(notes)
    for warning in warnings:
        document.warning(warning + data_facts.UNDISGUISE if warning is disguised else warning)
    if outputs.empty:
        nlls_of_rows = span(results.groupby("row")["test_nll"].mean())
        document.findings.append(
            runs.tokenizer_notice()
            or f"On {settings.corpus}, the test NLL is {nlls_of_rows} nats a {unit}, where a unigram "
            f"model has {corpus['unigram_test_nll']:.2f}."
        )
    curves.add_figures(document, folder, runs)
    document.heading("The rows")
    add_rows(document, "table1_rows", runs.rows)
    if vectors:
        data_facts.add_vectors(
            document,
            [row for row in runs.rows if not {"model.pretrained", "corpus.source"} & row.differs.keys()],
            vectors,
        )
    data_facts.add_reading(document, corpus)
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


def _main(runs: Runs) -> MeasureInfo:
    return runs.listing.measures[runs.listing.main]


def _notes(runs: Runs, unit: str) -> str:
    if all(row.task == "text" for row in runs.rows):
        has_latent = any(row.latent for row in runs.rows)
        latent = "For a latent row it is the negative ELBO, and KL its part on test. " if has_latent else ""
        gold = "The gold share is that of the decoder's inputs in training."
        return f"NLL is in nats per {unit}. {latent}{gold} {over_seeds(runs.seeds)}"
    raw = [row.label for row in runs.rows if not row.has_nll]
    no_nll = f"There is no NLL for {listed(raw)}, for lack of probabilities or of references. " if raw else ""
    ratio = (
        "The length ratio is that of the outputs to the references. " if "length_ratio" in runs.listing.of_text else ""
    )
    nll = f"NLL is in nats per output, given its input. {no_nll}" if len(raw) < len(runs.rows) else ""
    return f"Outputs are scored on the test set. {ratio}{nll}{over_seeds(runs.seeds)}"


def _own_settings(runs: Runs) -> list[str]:
    """For the caption, so that a larger model or a longer training is not taken for the method's doing."""
    groups: dict[str, list[str]] = {}
    for row in (row for row in runs.rows if row.differs):
        groups.setdefault(describe(row.differs), []).append(row.label)
    return [f"{listed(labels)}: {settings}." for settings, labels in groups.items()]


def _table(
    runs: Runs, results: pd.DataFrame, outputs: pd.DataFrame, readings: dict[tuple[str, str], str]
) -> tuple[list[str], list[list[Cell]]]:
    """The header, and a line for each row."""
    of_text = [info._replace(decimals=2) for info in of_outputs(runs, results)]
    train = nlls.info_of(runs, "train_nll")._replace(title="Train NLL")
    of_nll = [train, *(nlls.info_of(runs, name) for name in (nlls.TEST, *nlls.further_nlls(results)))]
    of_nll = of_nll if any(row.has_nll for row in runs.rows) else []
    shown = [*of_nll[1::-1], *of_nll[2:], *of_text] if of_text and runs.listing.main == "nll" else [*of_text, *of_nll]
    bases = dict(zip(outputs["row"], outputs["basis"], strict=True)) if of_text else {}
    of_paper = published.columns(runs.rows)
    means = ({"kl": "KL"} if any(row.latent for row in runs.rows) else {}) | {"gold_share": "Gold share"}
    means |= published.TITLES if any(any(values.values()) for values in of_paper.values()) else {}

    def cell(key: str, seeds: pd.DataFrame, info: MeasureInfo) -> Cell:
        among = bases.get(key) if info in of_text else runs.tokenizers[key]
        found = mean_of(seeds[info.name], info, among, readings.get((key, info.name), ""))
        return found if found.text else ""

    lines: list[list[Cell]] = []
    for row, seeds in runs.by_row(results):
        values = {
            "kl": seeds["kl"].mean() if row.latent else None,
            "gold_share": seeds["gold_share"].mean(skipna=False),
        }
        plain = (number((values | of_paper[row.key])[name]) for name in means)
        lines.append([row.label, *(cell(row.key, seeds, info) for info in shown), *plain])
    return ["Row", *(info.title for info in shown), *means.values()], lines


def _sentences(runs: Runs, corpus: Corpus) -> pd.DataFrame:
    """Each test sentence as the models saw it, and its NLL under every run."""
    test, words = corpus.splits["test"], corpus.input_vocabulary
    inputs = {"input": list(map(words.text, test.inputs))} if test.inputs and words else {}
    own = [
        row.key for row in runs.rows if not any(name.startswith("corpus.") for name in row.differs.keys() - _SAME_TEXT)
    ]
    columns = {
        f"{row}_seed{seed}": values.round(6) for (row, seed), values in nlls.by_sentence(runs).items() if row in own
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
    lines = [data_facts.corpus_line(settings.corpus, corpus), f"Model: {network}."]
    if hardware:
        lines[-1] += f" Trained on {hardware}."
        lines.append(training_line(model, settings.training, settings.criterion_title))
    if vectors:
        source = "the model's embeddings" if settings.model_name else settings.vectors
        how = data_facts.NORMALIZATIONS[settings.normalization]
        lines.append(f"Vectors: {source}, {vectors['dimensions']} dimensions, {how}.")
    return lines
