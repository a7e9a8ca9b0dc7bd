"""The first steps of every method, through the real loop and on sentences of their natural length."""

import logging
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch

from exposure_bias.base.errors import UserError
from exposure_bias.commands.bench.rows import HIDDEN, REPRESENTATIVE, SEED, TRAINING, peak_megabytes, task_of
from exposure_bias.data.corpus import Corpus
from exposure_bias.data.vectors import Vector
from exposure_bias.modeling.training import loop
from exposure_bias.modeling.training.trainer import Trainer

VALID_SENTENCES, CHECKPOINT_SECONDS = 1000, 120


def trial(
    corpus: Corpus, vectors: Vector, device: torch.device, precision: str, steps: int, hidden: int = HIDDEN
) -> dict[str, Any]:
    text = corpus.splits["train"].first(steps * TRAINING.batch_size)
    if len(text) < steps * TRAINING.batch_size:
        raise UserError(f"--train: this corpus has sentences for {len(text) // TRAINING.batch_size} steps at most.")
    runs = {}
    for label in REPRESENTATIVE:
        task = task_of(label, corpus, vectors, device, precision, hidden)
        task.train, task.lengths = text, text.lengths
        task.watched = {"valid": corpus.splits["valid"].first(VALID_SENTENCES)}
        runs[label] = _run(task, label)
        del task  # before the next is built, so that the peak is one run's
    return {"tokens_per_sentence": float(text.lengths.mean()), "runs": runs, "peak_memory_mb": peak_megabytes(device)}


def _run(task: Trainer, label: str) -> dict[str, Any]:
    logging.getLogger(__name__).info("training %s", label)
    untrained = {"step": 0, **task.evaluate()}
    with TemporaryDirectory() as folder:
        history = loop.train(task, TRAINING, SEED, loop.Saving(Path(folder, "resume.pt"), CHECKPOINT_SECONDS), label)
    began = time.monotonic()
    task.evaluate()
    evaluation = time.monotonic() - began
    return {
        "valid_nll": {str(point["step"]): point["valid_nll"] for point in (untrained, *history.curve)},
        "gold_share": history.curve[-1]["gold_share"],
        "tokens_per_second": len(task.train.ids) / (history.seconds - len(history.curve) * evaluation),
        "evaluated_tokens_per_second": len(task.watched["valid"].ids) / evaluation,
    }
