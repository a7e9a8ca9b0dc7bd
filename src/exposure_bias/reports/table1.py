"""Table 1, and Figures 2 and 3."""

import logging
from pathlib import Path
from typing import Any

import pandas as pd

from exposure_bias.data.corpus import Corpus
from exposure_bias.files import read_json, write_json
from exposure_bias.models.settings import ModelSettings
from exposure_bias.reports.average import READINGS, of_outputs
from exposure_bias.reports.parts import data_facts, departures, differences, fairness, paper_figures, scores, style
from exposure_bias.reports.parts.document import Document, listed, number, over_seeds, span, write_csv
from exposure_bias.reports.parts.listing import TITLES, Listing
from exposure_bias.reports.parts.row_table import add_rows
from exposure_bias.reports.parts.runs import Runs
from exposure_bias.reports.parts.table import Cell, Ranked
from exposure_bias.settings import Section
from exposure_bias.store import records
from exposure_bias.store.work import Work
from exposure_bias.training.settings import TrainingSettings

PAPERS_COLUMNS = {"paper_train_nll": "Paper's train NLL", "paper_test_nll": "Paper's test NLL"}
_SAME_TEXT = {"corpus.vocabulary", "corpus.min_count", "corpus.subwords"}

log = logging.getLogger(__name__)


class Settings(Section):
    listing: Listing
    model: ModelSettings
    training: TrainingSettings
    model_name: str  # if it is pretrained
    corpus: str
    vectors: str
    normalization: str


def run(work: Work, settings: Settings) -> None:
    folder, runs = work.folder, Runs(settings.listing, work.inputs)
    trainings, curves = runs.trainings(), runs.series("train", "curve", "training.json")
    corpus = read_json(work.inputs["corpus"] / "corpus.json")
    vectors = read_json(work.inputs["vectors"] / "vectors.json") if "vectors" in work.inputs else {}
    summary = pd.read_csv(work.inputs["average"] / "table1.csv")

    unit, outputs = corpus.get("unit", "sentence"), runs.outputs()
    readings = {(row, name): reading for row, name, reading in read_json(work.inputs["average"] / READINGS)["lines"]}
    header, cells = _table(runs, summary, outputs, readings)
    heading, notes = _heading(settings, corpus, vectors, trainings), _notes(runs, unit)
    if not outputs.empty:
        first = outputs.iloc[0]
        heading.append(f"Decoding: a beam of {first['beam']}, with a length penalty of {first['length_penalty']:g}.")
        heading += [*data_facts.scoring_lines(outputs), data_facts.cut_off_line(outputs)]
    if PAPERS_COLUMNS["paper_test_nll"] in header and vectors:
        heading.append(
            departures.departures_line(settings.model, settings.training, corpus, vectors, settings.normalization)
        )
        notes += (
            " The paper's columns are published values (Schmidt 2019, on 1M sentences of BooksCorpus), not results of "
            "this run. On other data, only their order can be compared."
        )
    title = f"{'training and test' if outputs.empty else 'BLEU, chrF and'} NLL on {settings.corpus}"
    document = Document(f"Table 1: {title}")
    for doubt in (*corpus.get("warnings", ()), *vectors.get("warnings", ())):
        document.warning(doubt)
        document.doubts.append(doubt)
    document.items(heading)
    caption = [f"{title[0].upper()}{title[1:]}.", notes, *_own_settings(runs)]
    caption += [f"The beam is {beam}." for beam in outputs.get("beam", pd.Series())[:1]]
    disguised, unfinished = data_facts.disguised(runs.rows, trainings), fairness.cut_off(runs)
    if not outputs.empty and outputs["cut_off"].any():
        caption.append(data_facts.cut_off_line(outputs))
    warnings = [runs.kept_notice(), runs.tokenizer_notice(), disguised]
    if unfinished:
        warnings.append(f"`training.max_epochs`, not validation, stopped runs of: {', '.join(unfinished)}.")
    document.table("table1", " ".join(filter(None, caption + warnings)), header, cells)
    if outputs.empty:
        notes += f" A unigram model's test NLL is {corpus['unigram_test_nll']:.2f}."
    document.text(notes)
    for warning in warnings:
        document.warning(warning + data_facts.UNDISGUISE if warning and warning is disguised else warning)
    if outputs.empty:
        document.findings.append(
            runs.tokenizer_notice()
            or f"On {settings.corpus}, the test NLL is {span(summary['test_nll'])} nats a {unit}, where a unigram "
            f"model has {corpus['unigram_test_nll']:.2f}."
        )
    averaging = "Seeds are averaged up to the first one's stop, and the spread is one standard deviation."
    averaging = averaging if len(runs.seeds) > 1 else "There is one seed."
    filled = "Filled marks are latent rows. " if any(row.latent for row in runs.rows) else ""
    document.figure(
        "figure2",
        f"Test against train NLL at each evaluation. Both are on fixed subsets, so their level can differ from that "
        f"on the whole sets. {filled}{averaging}",
    )
    document.figure("figure3", f"The share of decoder inputs that are the gold word. {averaging}")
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
    made = (records.read(place) for _, place in runs.each("train"))
    write_json(
        folder / "_records.json", {"format": 1, "runs": [r.facts | {"code_digest": r.code_digest} for r in made]}
    )
    style.save(paper_figures.figure2(runs, curves), folder, "figure2")
    style.save(paper_figures.figure3(runs, curves), folder, "figure3")


def _notes(runs: Runs, unit: str) -> str:
    if all(row.task == "text" for row in runs.rows):
        has_latent = any(row.latent for row in runs.rows)
        latent = "For a latent row it is the negative ELBO, and KL its part on test. " if has_latent else ""
        gold = "The gold share is that of the decoder's inputs in training."
        return f"NLL is in nats per {unit}. {latent}{gold} {over_seeds(runs.seeds)}"
    raw = [row.label for row in runs.rows if not row.has_nll]
    no_nll = f"The scores of {listed(raw)} are no probabilities, so there is no NLL. " if raw else ""
    return (
        "BLEU and chrF are on the test set. The length ratio is that of the outputs to the references. NLL is in nats "
        f"per output, given its input. {no_nll}{over_seeds(runs.seeds)}"
    )


def _own_settings(runs: Runs) -> list[str]:
    """For the caption, so that a larger model or a longer training is not taken for the method's doing."""
    groups: dict[str, list[str]] = {}
    for row in (row for row in runs.rows if row.differs):
        groups.setdefault(differences.describe(row.differs), []).append(row.label)
    return [f"{listed(labels)}: {settings}." for settings, labels in groups.items()]


def _table(
    runs: Runs, summary: pd.DataFrame, outputs: pd.DataFrame, readings: dict[tuple[str, str], str]
) -> tuple[list[str], list[list[Cell]]]:
    """The header, and a line for each row."""
    columns = {name: TITLES.get(name, name) for name in of_outputs(runs, summary)}
    columns |= {"train_nll": "Train NLL", "test_nll": "Test NLL"}
    columns |= {name: f"NLL on {name[5:-4]}" for name in differences.further_nlls(summary)}
    means = ({"kl": "KL"} if any(row.latent for row in runs.rows) else {}) | {"gold_share": "Gold share"}
    means |= PAPERS_COLUMNS if summary["paper_test_nll"].notna().any() else {}
    of_text = {(each.row, each.measure): each for each in scores.output_scores(runs, outputs, runs.own_measures)}

    def cell(key: str, name: str, line: dict[str, Any]) -> Cell:
        score, text = (
            of_text.get((key, name)),
            " ± ".join(filter(None, [number(line[name]), number(line[f"{name}_sd"])])),
        )
        better, among = (score.better, score.basis) if score else ("lower", runs.tokenizers[key])
        return Ranked(text, better, among, readings.get((key, name), "")) if text else text

    lines: list[list[Cell]] = []
    for row, line in zip(runs.rows, summary.to_dict("records"), strict=True):
        plain = ("" if name == "kl" and not row.latent else number(line[name]) for name in means)
        lines.append([row.label, *(cell(row.key, name, line) for name in columns), *plain])
    return ["Row", *columns.values(), *means.values()], lines


def _sentences(runs: Runs, corpus: Corpus) -> pd.DataFrame:
    """Each test sentence as the models saw it, and its NLL under every run."""
    test, words = corpus.splits["test"], corpus.input_vocabulary
    inputs = {"input": list(map(words.text, test.inputs))} if test.inputs and words else {}
    own = [
        row.key for row in runs.rows if not any(name.startswith("corpus.") for name in row.differs.keys() - _SAME_TEXT)
    ]
    nlls = {f"{row}_seed{seed}": values.round(6) for (row, seed), values in runs.sentence_nlls().items() if row in own}
    return pd.DataFrame({**inputs, "text": list(map(corpus.vocabulary.text, test)), **nlls})


def _heading(settings: Settings, corpus: dict[str, Any], vectors: dict[str, Any], trainings: pd.DataFrame) -> list[str]:
    trained = trainings[trainings["row"].isin([row.key for row in settings.listing.rows if row.is_trained])]
    hardware, model = "; ".join((trained["device"] + " in " + trained["precision"]).unique()), settings.model
    layers = f"{model.depth} + {model.depth} layers" if "input" in corpus["text"] else f"{model.depth} layers"
    network = model.of_kind.description.format(
        kind=Path(model.kind).name,
        pretrained=settings.model_name,
        hidden=model.hidden,
        layers=layers,
        heads=model.head_count,
    )
    if model.of_kind.can_be_latent and any(row.latent for row in settings.listing.rows):
        network += f", with z of {model.code} dimensions"
    lines = [data_facts.corpus_line(settings.corpus, corpus), f"Model: {network}."]
    if hardware:
        lines[-1] += f" Trained on {hardware}."
        lines.append(departures.training_line(model, settings.training))
    if vectors:
        source = "the model's embeddings" if settings.model_name else settings.vectors
        how = data_facts.NORMALIZATIONS[settings.normalization]
        lines.append(f"Vectors: {source}, {vectors['dimensions']} dimensions, {how}.")
    return lines
