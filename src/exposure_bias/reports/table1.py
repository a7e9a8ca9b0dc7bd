"""Table 1, and Figures 2 and 3."""

import logging
from typing import Any

import pandas as pd

from exposure_bias.data.corpus import Corpus
from exposure_bias.files import read_json, write_json
from exposure_bias.models.settings import ModelSettings
from exposure_bias.reports.average import of_outputs
from exposure_bias.reports.parts import data_facts, departures, differences, fairness, paper_figures, style
from exposure_bias.reports.parts.document import Document, listed, number, over_seeds, span, write_csv
from exposure_bias.reports.parts.listing import TITLES, Listing
from exposure_bias.reports.parts.runs import Runs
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

    (header, *cells), heading = _table(runs, summary), _heading(settings, corpus, vectors, trainings)
    unit, outputs = corpus.get("unit", "sentence"), runs.outputs()
    notes = _notes(runs, unit, corpus["unigram_test_nll"])
    if not outputs.empty:
        first = outputs.iloc[0]
        heading.append(f"Decoding: a beam of {first['beam']}, with a length penalty of {first['length_penalty']:g}.")
        heading += data_facts.scoring_lines(outputs)
    if PAPERS_COLUMNS["paper_test_nll"] in header and vectors:
        heading.append(
            departures.departures_line(settings.model, settings.training, corpus, vectors, settings.normalization)
        )
        notes += (
            " The paper's columns are published values (Schmidt 2019, on 1M sentences of BooksCorpus), not results of "
            "this run. On other data, only their order can be compared."
        )
    document = Document(
        f"Table 1: {'training and test' if outputs.empty else 'BLEU, chrF and'} NLL on {settings.corpus}"
    )
    for doubt in (*corpus.get("warnings", ()), *vectors.get("warnings", ())):
        document.warning(doubt)
        document.doubts.append(doubt)
    document.items(heading)
    document.table(
        "table1", " ".join([*heading, notes, runs.kept_notice() or "", runs.tokenizer_notice() or ""]), header, cells
    )
    document.text(notes)
    document.warning(runs.kept_notice())
    document.warning(runs.tokenizer_notice())
    document.warning(data_facts.disguise_warning(runs.rows, trainings))
    if unfinished := ", ".join(fairness.cut_off(runs)):
        document.warning(f"`training.max_epochs`, not validation, stopped runs of: {unfinished}.")
    if outputs.empty:
        document.findings.append(
            runs.tokenizer_notice()
            or f"On {settings.corpus}, the test NLL is {span(summary['test_nll'])} nats a {unit}, where a unigram "
            f"model has {corpus['unigram_test_nll']:.2f}."
        )
    averaging = "Seeds are averaged up to the first one's stop, and the spread is one standard deviation."
    crosses = "Crosses mark deterministic rows. " * any(row.latent for row in runs.rows)
    document.figure(
        "figure2",
        f"Test against train NLL at each evaluation, on fixed subsets (training.curve_sentences), so the level can "
        f"differ from the table's. {crosses}{averaging}",
    )
    document.figure("figure3", f"The share of decoder inputs that are the gold word. {averaging}")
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


def _notes(runs: Runs, unit: str, unigram: float) -> str:
    if all(row.task == "text" for row in runs.rows):
        return (
            f"NLL and KL are in nats per {unit}. For a latent row NLL is the negative ELBO, and KL its part on test. "
            f"{over_seeds(runs.seeds)} A unigram model's test NLL is {unigram:.2f}."
        )
    raw = [row.label for row in runs.rows if not row.has_nll]
    no_nll = f"The scores of {listed(raw)} are no probabilities, so there is no NLL. " if raw else ""
    return (
        "BLEU and chrF are on the test set. The length ratio is that of the outputs to the references. NLL is in nats "
        f"per output, given its input. {no_nll}{over_seeds(runs.seeds)}"
    )


def _table(runs: Runs, summary: pd.DataFrame) -> list[list[str]]:
    """The header, and a line for each row."""
    columns = {name: TITLES.get(name, name) for name in of_outputs(runs, summary)}
    columns |= {"train_nll": "Train NLL", "test_nll": "Test NLL"}
    columns |= {name: f"NLL on {name[5:-4]}" for name in differences.further_nlls(summary)}
    means = ({"kl": "KL"} if any(row.task == "text" for row in runs.rows) else {}) | {"gold_share": "Gold share"}
    means |= PAPERS_COLUMNS if summary["paper_test_nll"].notna().any() else {}
    lines = [["Row", *columns.values(), *means.values()]]
    for row, line in zip(runs.rows, summary.to_dict("records"), strict=True):
        cells = ("" if name == "kl" and not row.latent else number(line[name]) for name in means)
        lines.append([row.label, *(_mean_and_deviation(line, name) for name in columns), *cells])
    if any(row.differs for row in runs.rows):
        for line, cell in zip(
            lines, ["Differs in", *(differences.describe(row.differs) for row in runs.rows)], strict=True
        ):
            line.append(cell)
    return lines


def _sentences(runs: Runs, corpus: Corpus) -> pd.DataFrame:
    """Each test sentence as the models saw it, and its NLL under every run."""
    test, words = corpus.splits["test"], corpus.input_vocabulary
    inputs = {"input": list(map(words.text, test.inputs))} if test.inputs and words else {}
    own = [
        row.key for row in runs.rows if not any(name.startswith("corpus.") for name in row.differs.keys() - _SAME_TEXT)
    ]
    nlls = {f"{row}_seed{seed}": values.round(6) for (row, seed), values in runs.sentence_nlls().items() if row in own}
    return pd.DataFrame({**inputs, "text": list(map(corpus.vocabulary.text, test)), **nlls})


def _mean_and_deviation(line: dict[str, Any], name: str) -> str:
    return " ± ".join(filter(None, [number(line[name]), number(line[f"{name}_sd"])]))


def _heading(settings: Settings, corpus: dict[str, Any], vectors: dict[str, Any], trainings: pd.DataFrame) -> list[str]:
    trained = trainings[trainings["row"].isin([row.key for row in settings.listing.rows if row.is_trained])]
    hardware, model = "; ".join((trained["device"] + " in " + trained["precision"]).unique()), settings.model
    if settings.model_name:
        network = f"the pretrained {settings.model_name}, with its own tokeniser"
    elif model.kind != "gru":
        layers = f"{model.depth} + {model.depth} layers" if "input" in corpus["text"] else f"{model.depth} layers"
        network = f"a Transformer of {layers}, {model.hidden} units and {model.head_count} heads"
        network = (
            network if model.kind == "transformer" else f"an LSTM with attention, of {layers} and {model.hidden} units"
        )
    else:
        network = f"a GRU of {model.hidden} units, with z of {model.code} dimensions"
    lines = [data_facts.corpus_line(settings.corpus, corpus), f"Model: {network}."]
    if hardware:
        lines[-1] += f" Trained on {hardware}."
        lines.append(departures.training_line(model, settings.training))
    if vectors:
        source = "the model's embeddings" if settings.model_name else settings.vectors
        how = data_facts.NORMALIZATIONS[settings.normalization]
        lines.append(f"Vectors: {source}, {vectors['dimensions']} dimensions, {how}.")
    return lines
