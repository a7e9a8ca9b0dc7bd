"""A run's NLL for Table 1; and its importance-weighted NLL, its perplexity and its use of z."""

import math
import time

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from exposure_bias.base.effort import with_progress
from exposure_bias.base.files import write_json, writing
from exposure_bias.data.corpus import Sentences
from exposure_bias.data.splits import EXTRA
from exposure_bias.modeling.measures import latent
from exposure_bias.modeling.measures.nll import bound
from exposure_bias.modeling.models import checkpoints
from exposure_bias.modeling.models.trained import Trained
from exposure_bias.stages.subject import subject_of
from exposure_bias.store.plan import Work
from exposure_bias.study.sections import ImportanceWeighting, TrainNLL

PART = 128  # sentences


def evaluate(work: Work, settings: TrainNLL) -> None:
    trained, corpus = subject_of(work)
    splits = corpus.splits | {"train": corpus.splits["train"].first(settings.train_sentences)}
    if trained.raw or trained.text.get("prompts_only"):  # then it has no NLL
        return _save(work, dict.fromkeys([*map(_column, splits), "kl"]), {"test": np.full(len(splits["test"]), np.nan)})
    bounds = {name: bound(trained.model, sentences, trained.seed, name=name) for name, sentences in splits.items()}
    result: dict[str, float | None] = {_column(name): value.nll.mean().item() for name, value in bounds.items()}
    by_sentence = {name: value.nll.numpy() for name, value in bounds.items() if name not in ("train", "valid")}
    return _save(work, result | {"kl": bounds["test"].kl.mean().item()}, by_sentence)


def _column(split: str) -> str:
    return f"{split.replace(EXTRA, 'test_')}_nll"


def _save(work: Work, result: dict[str, float | None], by_sentence: dict[str, NDArray[np.floating]]) -> None:
    write_json(work.folder / "result.json", {"format": 1, **result})
    for split, values in by_sentence.items():
        with writing(work.folder / f"{_column(split)}.npy") as file:
            np.save(file, values)


def marginal(work: Work, settings: ImportanceWeighting) -> None:
    trained, corpus = subject_of(work)
    test = corpus.splits["test"].first(settings.importance_sentences)
    nll = _importance_nll(work, trained, test, settings.importance_samples)
    q = latent.posteriors(trained.model, test) if trained.model.latent else None
    result = {
        "sentences": len(test),
        "bound_nll": (nll if q is None else bound(trained.model, test, trained.seed).nll).mean().item(),
        "importance_nll": nll.mean().item(),
        "perplexity": math.exp(nll.sum().item() / len(test.ids)),
        "mutual_information": None if q is None else latent.mutual_information(q, trained.seed),
        "active_units": None if q is None else latent.active_units(q),
    }
    write_json(work.folder / "result.json", {"format": 1, **result})
    with writing(work.folder / "test_nll.npy") as file:
        np.save(file, nll.numpy())


def _importance_nll(work: Work, trained: Trained, test: Sentences, samples: int) -> Tensor:
    """In parts that are saved on the way, since at the paper's scale this takes a CPU hours."""
    saved = time.monotonic()
    parts = checkpoints.load(work.checkpoint)["parts"] if work.checkpoint.exists() else []
    done = min(len(parts) * PART, len(test))
    coming = (test.between(start, start + PART) for start in range(done, len(test), PART))
    for part in with_progress(coming, "sentences scored", len(test), size=len, done=done):
        parts.append(latent.importance_nll(trained.model, part, samples, trained.seed, part=len(parts)))
        if time.monotonic() - saved >= work.hardware.checkpoint_seconds:
            checkpoints.save(work.checkpoint, {"parts": parts})
            work.checkpoint_saved()
            saved = time.monotonic()
    return torch.cat(parts)
