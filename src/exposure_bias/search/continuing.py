"""Continuing prompts for a fixed number of tokens. The end symbol is barred."""

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.models.decoder import Decoder, Memory
from exposure_bias.search.sampling import Sampler


@torch.no_grad()
def by_sampling(decoder: Decoder, prompts: Tensor, z: Tensor, length: int, sampler: Sampler) -> Tensor:
    """Prompts [B, P] to continuations [B, length]."""
    (states, memory), chosen = _read(decoder, prompts, z), []
    for position in range(length):
        logits = decoder.output(states)
        logits[:, END] = -torch.inf
        chosen.append(sampler.choose(logits))
        if position < length - 1:
            states, memory = decoder.step(chosen[-1], memory)
    return torch.stack(chosen, 1)


@torch.no_grad()
def by_beam(decoder: Decoder, prompts: Tensor, z: Tensor, length: int, width: int) -> Tensor:
    """The same, for the continuation of the highest log-probability that a beam of this width finds."""
    states, memory = _read(decoder, prompts, z)
    scores, paths = states.new_zeros(len(prompts), 1), prompts.new_empty(len(prompts), 1, 0)  # [B, K], [B, K, t]
    for position in range(length):
        log_p = decoder.output(states).log_softmax(1)
        log_p[:, END] = -torch.inf
        (count, hypotheses), symbols = scores.shape, log_p.shape[1]
        successors = (scores.view(-1, 1) + log_p).view(count, -1)
        scores, places = successors.topk(min(width, hypotheses * (symbols - 1)))
        parents, words = places // symbols, places % symbols
        paths = torch.cat([paths.take_along_dim(parents[:, :, None], 1), words[:, :, None]], 2)
        if position < length - 1:
            rows = parents + hypotheses * torch.arange(count, device=parents.device)[:, None]
            states, memory = decoder.step(words.flatten(), decoder.select(memory, rows.flatten()))
    return paths[:, 0]


def _read(decoder: Decoder, prompts: Tensor, z: Tensor) -> tuple[Tensor, Memory]:
    states, memory = decoder.step(prompts.new_full((len(prompts),), END), decoder.begin(z))
    for words in prompts.unbind(1):
        states, memory = decoder.step(words, memory)
    return states, memory
