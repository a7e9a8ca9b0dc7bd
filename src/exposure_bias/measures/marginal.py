"""A run's test NLL by importance weighting, its perplexity, and its use of z."""

from __future__ import annotations

import math
import time
from typing import TYPE_CHECKING

import numpy as np

from exposure_bias.data.corpus import Sentences
from exposure_bias.files import write_json, writing
from exposure_bias.settings import Count, Samples, Section
from exposure_bias.store.work import Work

if TYPE_CHECKING:
    from torch import Tensor

    from exposure_bias.models.trained import Trained

PART = 128  # sentences


class Settings(Section):
    importance_samples: Samples = 50
    importance_sentences: Count | None = 600


def run(work: Work, settings: Settings) -> None:
    from exposure_bias.estimators import latent
    from exposure_bias.measures.subject import subject_of
    from exposure_bias.training.bound import bound

    trained, corpus = subject_of(work)
    test = corpus.splits["test"].first(settings.importance_sentences)
    nll = _importance_nll(work, trained, test, settings.importance_samples)
    q = latent.posteriors(trained.model, test) if trained.model.latent else None
    result = {
        "sentences": len(test),
        "bound_nll": bound(trained.model, test, trained.seed).nll.mean().item(),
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
    import torch

    from exposure_bias.estimators.latent import importance_nll
    from exposure_bias.models import checkpoints

    saved = time.monotonic()
    parts = checkpoints.load(work.checkpoint)["parts"] if work.checkpoint.exists() else []
    for start in range(len(parts) * PART, len(test), PART):
        part = test.between(start, start + PART)
        parts.append(importance_nll(trained.model, part, samples, trained.seed, part=len(parts)))
        if time.monotonic() - saved >= work.hardware.checkpoint_seconds:
            checkpoints.save(work.checkpoint, {"parts": parts})
            work.checkpoint_saved()
            saved = time.monotonic()
    return torch.cat(parts)
