"""Exposure bias in continuations of real prompts (Arora et al. 2022)."""

from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from exposure_bias.modeling.decoding.base import Prompts, Texts
from exposure_bias.modeling.decoding.registry import AnyStrategy
from exposure_bias.modeling.kernels import categorical, randomness
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.runtime import release_gaps
from exposure_bias.modeling.models.decoder import Given, sentence_nll
from exposure_bias.modeling.models.sentence import SentenceModel
from exposure_bias.modeling.models.trained import Trained
from exposure_bias.stages.continuations.repetition import distinct_shares, first_repeat, repetition
from exposure_bias.stages.oracle.errors import Errors

HYPOTHESES = 32  # continued at once, which bounds the memory


def continued(
    trained: Trained,
    prompts: Texts,
    length: int,
    strategy: AnyStrategy,
    particles: int = 1,
    can_end: bool = False,
    purpose: str = "continuations",
) -> Texts:
    """The draws for a prompt depend on the run's seed, the `purpose` and the prompt's number."""
    model, seed, texts = trained.model, randomness.number(trained.seed, purpose), list[list[int]]()
    for block in torch.tensor(prompts, device=model.device).split(max(1, HYPOTHESES // strategy.width)):
        seeds = [[seed, number] for number in range(len(texts), len(texts) + len(block))]
        given, limits = Given(_z_given(model, block, particles, seeds)), block.new_full((len(block),), length)
        texts += strategy.outputs(
            Prompts(model.decoder, given, limits, seeds, trained.vocabulary.written, block, can_end)
        )
        release_gaps()
    return texts


@torch.no_grad()
def _z_given(model: SentenceModel, prompts: Tensor, particles: int, seeds: list[list[int]]) -> Tensor:
    """For a latent model, one of `particles` draws from the prior, chosen in proportion to p(prompt | z)."""
    count = len(prompts)
    if not model.latent:
        return torch.zeros(count, model.z_size, device=model.device)
    batch, streams = (
        Batch.of_lists(prompts.tolist(), model.device),
        [randomness.stream(seed, "z", number) for seed, number in seeds],
    )
    draws = torch.stack([randomness.normal(stream, (particles, model.z_size), model.device) for stream in streams], 1)
    nlls = torch.stack([sentence_nll(model.decoder, batch, z) for z in draws], 1)
    chosen = categorical.draw((-nlls).softmax(1), nlls.new_tensor([[stream.random()] for stream in streams]))
    return draws[chosen, torch.arange(count, device=model.device)]


class Scored(NamedTuple):
    """Continuations against the oracle. The arrays have a line for each prompt, and NaN after a text has ended."""

    texts: Texts
    prompt_tokens: int
    errors: NDArray[np.float64]  # from the prompt's first token on
    nlls: NDArray[np.float64]  # the oracle's, of the continuation


def scored(errors: Errors, prompts: Texts, texts: Texts, length: int) -> Scored:
    """The end of a text that has ended early counts as a token."""
    start, done = len(prompts[0]), 0
    values = np.full((2, len(texts), start + length + 1), np.nan)
    for batch, *both in errors.by_token([prompt + rest for prompt, rest in zip(prompts, texts, strict=True)]):
        places = done + batch.sentence.cpu().numpy(), batch.position.cpu().numpy()
        values[:, *places] = torch.stack(both).cpu().numpy()
        done += len(batch)
        release_gaps()
    return Scored(texts, start, values[0, :, :-1], values[1, :, start:-1])


def judged(own: Scored, real: Scored, with_prompt: bool = False) -> dict[str, Any]:
    """The mean error at each position, and each measure for each prompt.

    An excess compares two sums: of the errors on a text, and of those on the real one at the same positions.
    """
    first, start = 0 if with_prompt else own.prompt_tokens, own.prompt_tokens
    errors, reference = own.errors[:, first:], real.errors[:, first:]
    reached = ~np.isnan(errors)
    loops = np.array([start + first_repeat(text, errors.shape[1]) for text in own.texts])
    counted = {"": reached, "_before_loop": reached & (np.arange(first, own.errors.shape[1]) < loops[:, None])}
    return {
        "by_position": (np.nansum(errors, 0)[reached.any(0)] / reached.sum(0)[reached.any(0)]).tolist(),
        "by_prompt": {
            "error": np.nanmean(errors, 1).tolist(),
            "oracle_nll": np.nanmean(own.nlls, 1).tolist(),
            "repetition": list(map(repetition, own.texts)),
            **{f"distinct_{size}": distinct_shares(own.texts, size) for size in (1, 2, 3)},
            "length": list(map(len, own.texts)),
            **{f"own{name}": errors.sum(1, where=mask).tolist() for name, mask in counted.items()},
            **{f"real{name}": reference.sum(1, where=mask).tolist() for name, mask in counted.items()},
        },
    }
