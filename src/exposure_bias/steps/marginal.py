"""A run's test NLL by importance weighting, its perplexity, and its use of the code."""

import math
import time
from typing import Any

import torch
from torch import Tensor

from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.evaluation import latent
from exposure_bias.files import write_json
from exposure_bias.steps.work import Work
from exposure_bias.training import checkpoints, devices
from exposure_bias.training.bound import bound
from exposure_bias.training.trained import Trained

PART = 128  # sentences


def run(work: Work) -> None:
    device = devices.set_up(work.options["device"], work.options["threads"])
    trained = Trained.load(work.inputs["run"], device)
    test = Corpus.load(work.inputs["corpus"]).splits["test"].first(work.settings["importance_sentences"])
    nll = _importance_nll(work, trained, test)
    result: dict[str, Any] = {
        "sentences": len(test),
        "bound_nll": bound(trained.model, test, trained.seed).nll.mean().item(),
        "importance_nll": nll.mean().item(),
        "perplexity": math.exp(nll.sum().item() / len(test.ids)),
        "mutual_information": None,
        "active_units": None,
    }
    if trained.model.latent:
        q = latent.posteriors(trained.model, test)
        result.update(
            mutual_information=latent.mutual_information(q, trained.seed), active_units=latent.active_units(q)
        )
    write_json(work.folder / "result.json", {"format": 1, **result})
    work.record["device"] = devices.describe(device)


def _importance_nll(work: Work, trained: Trained, test: Sentences) -> Tensor:
    """In parts that are saved on the way, since at the paper's scale this takes a CPU hours."""
    resume, sentences, saved = work.folder / "resume.pt", list(test), time.monotonic()
    parts = checkpoints.load(resume)["parts"] if resume.exists() else []
    for start in range(len(parts) * PART, len(sentences), PART):
        part, samples = Sentences.of(sentences[start : start + PART]), work.settings["importance_samples"]
        parts.append(latent.importance_nll(trained.model, part, samples, trained.seed, part=len(parts)))
        if time.monotonic() - saved >= work.options["checkpoint_seconds"]:
            checkpoints.save(resume, {"parts": parts})
            saved = time.monotonic()
    return torch.cat(parts)
