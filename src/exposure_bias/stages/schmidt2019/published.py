"""The paper's Table 1, on one million sentences of BooksCorpus, and where a study departs from its recipe."""

from typing import Any, NamedTuple

from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.training.settings import TrainingSettings
from exposure_bias.reports.data_facts import NORMALIZATIONS
from exposure_bias.reports.listing import ShownRow
from exposure_bias.reports.rows import additions

TITLES = {"paper_train_nll": "Paper's train NLL", "paper_test_nll": "Paper's test NLL"}
NOTE = (
    "The paper's columns are published values (Schmidt 2019, on 1M sentences of BooksCorpus), not results of this run. "
    "On other data, only their order can be compared."
)


class Published(NamedTuple):
    method: str
    latent: bool
    settings: dict[str, float]
    train_nll: float
    test_nll: float


TABLE_1 = {
    "LM": Published("likelihood", False, {}, 47.65, 53.01),
    "VAE": Published("likelihood", True, {}, 47.86, 52.66),
    "WDROP-0.99": Published("word_dropout", True, {"keep": 0.99}, 48.19, 52.86),
    "WDROP-0.9": Published("word_dropout", True, {"keep": 0.9}, 50.86, 54.65),
    "SS-0.99": Published("scheduled_sampling", True, {"keep": 0.99}, 48.11, 52.60),
    "SS-0.98": Published("scheduled_sampling", True, {"keep": 0.98}, 48.21, 52.62),
    "SS-0.95": Published("scheduled_sampling", True, {"keep": 0.95}, 48.38, 52.69),
    "SS-0.90": Published("scheduled_sampling", True, {"keep": 0.9}, 49.02, 52.89),
    "SS-0.99-DET": Published("scheduled_sampling", False, {"keep": 0.99}, 48.08, 52.90),
    "RAML": Published("raml", True, {}, 48.26, 52.56),  # the paper tuned the temperature but does not give it
    "RAML-DET": Published("raml", False, {}, 48.26, 52.86),
    "OURS": Published("erpo", True, {"alpha": 0.006, "beta": 0.067}, 48.52, 52.54),
    "OURS-B": Published("erpo", True, {"alpha": 0.01, "beta": 0.07}, 49.51, 52.61),
    "OURS-DET": Published("erpo", False, {"alpha": 0.006, "beta": 0.067}, 48.06, 52.87),
}


def paper_name(row: ShownRow) -> str | None:
    """The paper's name for the row with these settings, whatever the user has labelled it."""
    for name, entry in TABLE_1.items():
        same_kind = (entry.method, entry.latent) == (row.method, row.latent)
        if (
            same_kind
            and row.kind == "gru"
            and not (row.differs or row.on_task)
            and not row.settings.get("decay")
            and entry.settings.items() <= row.settings.items()
        ):
            return name
    return None


def paper_names(rows: list[ShownRow]) -> dict[str, str]:
    """By key, for the paper's rows. A study with only one of them has nothing to compare with the paper."""
    names = {row.key: name for row in rows if (name := paper_name(row))}
    return names if len(set(names.values())) > 1 else {}


def columns(rows: list[ShownRow]) -> dict[str, dict[str, float | None]]:
    """By key, the published NLLs. They are empty unless a study has half of the paper's rows, or its corpus."""
    names = paper_names(rows)
    is_its_corpus = any(row.data == "bookcorpus" for row in rows if row.key in names)
    shown = names if is_its_corpus or 2 * len(set(names.values())) >= len(TABLE_1) else {}
    values = {row.key: TABLE_1[shown[row.key]][-2:] if row.key in shown else (None, None) for row in rows}
    return {key: dict(zip(TITLES, nlls, strict=True)) for key, nlls in values.items()}


def departures_line(
    model: ModelSettings,
    training: TrainingSettings,
    corpus: dict[str, Any],
    vectors: dict[str, Any],
    normalization: str,
) -> str:
    sizes = {
        "sentences": (corpus["sentences"], 1_000_000),
        "words": (corpus["vocabulary"], 40_000),
        "units": (model.hidden, 256),
        "dimensions in the vectors": (vectors.get("dimensions", 100), 100),
    }
    found = [f"{ours:,} {what}, not {theirs:,}" for what, (ours, theirs) in sizes.items() if ours != theirs]
    if not all(file["file"].startswith("books_large_p") for file in corpus["read"]):
        found.insert(0, "other text than BooksCorpus")
    if training.learning_rate != 0.001:
        found.append(f"a learning rate of {training.learning_rate:g}, not 0.001")
    if training.optimizer == "adagrad":
        found.append("Adagrad, not Adam")
    if vectors and normalization != "unit":
        found.append(f"the reward's vectors are {NORMALIZATIONS[normalization]}, not only scaled to length 1")
    found += ["a validation split picks the checkpoint", *additions(model, training)]
    return f"Departures from the paper: {'; '.join(found)}."
