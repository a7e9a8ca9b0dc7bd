"""Exposure bias in continuations of real prompts (Arora et al. 2022)."""

from typing import Any

import numpy as np
import torch
from torch import Tensor

from exposure_bias.estimators.oracle import Errors
from exposure_bias.estimators.repetition import distinct_shares, repetition
from exposure_bias.kernels.batches import Batch
from exposure_bias.models.decoder import Given, sentence_nll
from exposure_bias.models.sentence import SentenceModel
from exposure_bias.search import continuing
from exposure_bias.search.settings import Strategy
from exposure_bias.training import devices

HYPOTHESES = 32  # continued at once, which bounds the memory

Texts = list[list[int]]


def continued(model: SentenceModel, prompts: Texts, length: int, strategy: Strategy, particles: int = 1) -> Texts:
    """Random numbers come from torch's default generator."""
    texts = []
    for block in torch.tensor(prompts, device=model.device).split(max(1, HYPOTHESES // (strategy.beam or 1))):
        texts += continuing.continuations(
            model.decoder, block, Given(_z_given(model, block, particles)), length, strategy
        )
        devices.release_memory()
    return texts


@torch.no_grad()
def _z_given(model: SentenceModel, prompts: Tensor, particles: int) -> Tensor:
    """For a latent model, one of `particles` draws from the prior, chosen in proportion to p(prompt | z)."""
    count = len(prompts)
    if not model.latent:
        return torch.zeros(count, model.z_size, device=model.device)
    batch = Batch.of_lists(prompts.tolist(), model.device)
    draws = torch.randn(particles, count, model.z_size, device=model.device)
    nlls = torch.stack([sentence_nll(model.decoder, batch, z) for z in draws], 1)
    return draws[torch.multinomial((-nlls).softmax(1), 1)[:, 0], torch.arange(count, device=model.device)]


def judged(errors: Errors, prompts: Texts, continuations: Texts) -> dict[str, Any]:
    """The mean error at each position, and each measure for each prompt. The prompt itself is never scored."""
    inside = slice(len(prompts[0]), len(prompts[0]) + len(continuations[0]))
    by_position, error, oracle_nll = np.zeros(len(continuations[0])), [], []
    for batch, kl, nll in errors.by_token([prompt + rest for prompt, rest in zip(prompts, continuations, strict=True)]):
        kls, nlls = (batch.padded(values)[:, inside].cpu().double().numpy() for values in (kl, nll))
        by_position += kls.sum(0)
        error += kls.mean(1).tolist()
        oracle_nll += nlls.mean(1).tolist()
        devices.release_memory()
    return {
        "by_position": (by_position / len(prompts)).tolist(),
        "by_prompt": {
            "error": error,
            "oracle_nll": oracle_nll,
            "repetition": list(map(repetition, continuations)),
            **{f"distinct_{size}": distinct_shares(continuations, size) for size in (1, 2, 3)},
        },
    }
