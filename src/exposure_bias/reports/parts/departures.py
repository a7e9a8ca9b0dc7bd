"""How a study was trained, and where that departs from Schmidt (2019)."""

from pathlib import Path
from typing import Any

from exposure_bias.models.settings import ModelSettings
from exposure_bias.reports.parts.data_facts import NORMALIZATIONS
from exposure_bias.reports.parts.listing import TITLES
from exposure_bias.training.settings import TrainingSettings


def training_line(model: ModelSettings, training: TrainingSettings) -> str:
    additions = "".join(f", {addition}" for addition in _additions(model, training))
    optimizer = "Adagrad" if training.optimizer == "adagrad" else "AdamW" if training.weight_decay else "Adam"
    line = f"Training: {optimizer} at {training.learning_rate:g} on batches of {training.batch_size}{additions}."
    if training.criterion != "nll":
        line += f" Validation {TITLES.get(name := Path(training.criterion).stem, name)} picks the checkpoint."
    if not model.of_kind.starts_from_vectors:
        return line
    start = "noise" if model.embeddings == "random" else f"the word vectors, {NORMALIZATIONS[model.embeddings]},"
    return f"{line} The embeddings start from {start} at a scale of {model.embedding_scale:g}."


def _additions(model: ModelSettings, training: TrainingSettings) -> list[str]:
    """What the paper's plain training lacks."""
    decay = f"decay {'rising to ' if training.average == 'auto' else ''}{training.average_decay:g}"
    used = {
        f"an exponential average of the weights ({decay})": training.average,
        f"dropout {model.dropout:g}": model.dropout,
        f"weight decay {training.weight_decay:g}": training.weight_decay,
        f"label smoothing {training.label_smoothing:g}": training.label_smoothing,
        "tied embeddings": model.tied,
        f"a {training.schedule} schedule for the learning rate": training.schedule != "constant",
        f"{training.warmup_steps:,} warm-up steps": training.warmup_steps,
        f"KL warm-up over {training.kl_warmup:g} epochs": training.kl_warmup,
        f"free bits of {training.free_bits:g} nats": training.free_bits,
    }
    return [text for text, is_used in used.items() if is_used]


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
        "dimensions in the vectors": (vectors["dimensions"], 100),
    }
    found = [f"{ours:,} {what}, not {theirs:,}" for what, (ours, theirs) in sizes.items() if ours != theirs]
    if not all(file["file"].startswith("books_large_p") for file in corpus["read"]):
        found.insert(0, "other text than BooksCorpus")
    if training.learning_rate != 0.001:
        found.append(f"a learning rate of {training.learning_rate:g}, not 0.001")
    if training.optimizer == "adagrad":
        found.append("Adagrad, not Adam")
    if normalization != "unit":
        found.append(f"the reward's vectors are {NORMALIZATIONS[normalization]}, not only scaled to length 1")
    found += ["a validation split picks the checkpoint", *_additions(model, training)]
    return f"Departures from the paper: {'; '.join(found)}."
