"""Saying what each row is."""

import json
from typing import Any

from exposure_bias.data.locations import short_name
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.training.settings import TrainingSettings
from exposure_bias.reports.data_facts import NORMALIZATIONS
from exposure_bias.reports.listing import ShownRow
from exposure_bias.reports.render.document import Document, counted, in_prose, listed

_WORDS = {"hidden": "units", "lora": "LoRA", "start_from": "start", "pretrained": "pretrained model"}
_WORDS |= {"max_epochs": "epochs", "max_steps": "steps", "max_operations": "operations"}


def add_rows(document: Document, name: str, rows: list[ShownRow]) -> None:
    labels = {row.key: row.name for row in rows}
    lines = (
        [
            row.name,
            short_name(row.method) + (", latent" if row.latent else ""),
            describe({name: value for name, value in row.settings.items() if value is not None}),
            describe(row.differs),
            labels.get(row.baseline or "", ""),
        ]
        for row in rows
        if row.on_task == rows[0].on_task
    )
    caption = "Each row's method with its settings, and where it differs from the settings that all rows share."
    document.table(name, caption, ["Row", "Method", "Settings", "Differs in", "Baseline"], lines, words=5)


def describe(settings: dict[str, Any]) -> str:
    return ", ".join(f"{name.rpartition('.')[2]} {plain(value)}" for name, value in settings.items())


def in_words(settings: dict[str, Any]) -> str:
    """For a caption or a sentence."""
    names = (name.rpartition(".")[2] for name in settings)
    words = (_WORDS.get(name, name.replace("_", " ")) for name in names)
    values = (describe(value) if isinstance(value, dict) else plain(value) for value in settings.values())
    return listed(f"{word} ({value})" for word, value in zip(words, values, strict=True))


def plain(value: Any) -> str:
    if isinstance(value, str):
        return short_name(value)
    return f"{value:g}" if isinstance(value, float) else json.dumps(value)


def training_line(model: ModelSettings, training: TrainingSettings, criterion: str) -> str:
    beyond = "".join(f", {addition}" for addition in additions(model, training))
    optimizer = "Adagrad" if training.optimizer == "adagrad" else "AdamW" if training.weight_decay else "Adam"
    adapter = f"LoRA of rank {model.lora.rank}, by " if model.lora else ""
    limits = [counted(training.max_steps, "step")] if training.max_steps else []
    limits += [f"{training.max_operations:.3g} operations"] if training.max_operations else []
    budget = " or ".join(limits or [counted(training.max_epochs, "epoch")])
    line = f"Training: {adapter}{optimizer} at {training.learning_rate:g}, for up to {budget} in batches of "
    line += f"{training.step_size}{beyond}."
    if training.criterion != "nll":
        line += f" Validation {in_prose(criterion)} picks the checkpoint."
    if not model.of_kind.starts_from_vectors:
        return line
    start = "noise" if model.embeddings == "random" else f"the word vectors, {NORMALIZATIONS[model.embeddings]},"
    return f"{line} The embeddings start from {start} at a scale of {model.embedding_scale:g}."


def additions(model: ModelSettings, training: TrainingSettings) -> list[str]:
    """What plain training lacks."""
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
