"""Continuing prompts for a number of tokens."""

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.models.decoder import Decoder, Given, rules_of
from exposure_bias.search.beam import search
from exposure_bias.search.sampling import Sampler
from exposure_bias.search.settings import Strategy


@torch.no_grad()
def continuations(
    decoder: Decoder, prompts: Tensor, given: Given, length: int, strategy: Strategy, can_end: bool = False
) -> list[list[int]]:
    """`length` tokens after each of the prompts [B, P], or fewer if a text can end. None holds the end symbol."""
    if strategy.beam:
        limits = prompts.new_full((len(prompts),), length)
        [found] = search(decoder, given, strategy.beam, limits, [float(can_end)], prefix=prompts, can_end=can_end)
        return [hypotheses[0].words for hypotheses in found]
    sampler, memory = Sampler(strategy.temperature, strategy.top_k, strategy.top_p), decoder.begin(given)
    words, rules = [prompts.new_full((len(prompts),), END), *prompts.unbind(1)], rules_of(decoder)
    for position in range(prompts.shape[1] + length):
        states, memory = decoder.step(words[position], memory)
        if position == len(words) - 1:
            words.append(rules.with_one_end(sampler.choose(rules.restrict(decoder.output(states), position, can_end))))
    return [text[: [*text, END].index(END)] for text in torch.stack(words[-length:], 1).tolist()]
