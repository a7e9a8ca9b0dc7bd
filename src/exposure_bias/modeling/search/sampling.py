"""Sampling sentences from a decoder. Unless they are given, random numbers come from torch's default generator."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor

from exposure_bias.base.effort import with_progress
from exposure_bias.base.errors import UserError
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels import categorical
from exposure_bias.modeling.models.decoder import Decoder, Given, TokenRules, room, rules_of
from exposure_bias.modeling.models.sentence import SentenceModel

COLDEST = 1e-20  # dividing by less can overflow, and a draw at this temperature is greedy already


@dataclass(frozen=True)
class Sampler:
    """Temperature first, then top-k, then top-p. Temperature 0 is greedy."""

    temperature: float = 1
    top_k: int | None = None
    top_p: float | None = None

    def __post_init__(self) -> None:
        if not 0 <= self.temperature < float("inf"):
            raise UserError(f"The temperature must be 0 or more, not {self.temperature}.")
        if self.top_k is not None and self.top_k < 1:
            raise UserError(f"top-k must be at least 1, not {self.top_k}.")
        if self.top_p is not None and not 0 < self.top_p <= 1:
            raise UserError(f"top-p must be above 0 and at most 1, not {self.top_p}.")

    def choose(self, logits: Tensor, uniform: Tensor | None = None) -> Tensor:
        if self.temperature < COLDEST:
            return logits.argmax(1)
        weights = (logits if self.temperature == 1 else logits / self.temperature).softmax(1)
        if self.top_k is None and self.top_p is None:
            return categorical.draw(weights, uniform)
        weights, words = weights.topk(min(self.top_k or logits.shape[1], logits.shape[1]))
        if self.top_p is not None:
            weights = weights * (weights.cumsum(1) - weights < self.top_p * weights.sum(1, keepdim=True))
        return words.gather(1, categorical.draw(weights, uniform)[:, None])[:, 0]


def from_prior(model: SentenceModel, count: int, max_tokens: int, sampler: Sampler) -> list[list[int]]:
    z = torch.randn(count, model.z_size, device=model.device) * model.latent
    return sample(model.decoder, Given(z), max_tokens, sampler)


def sample(
    decoder: Decoder,
    given: Given,
    max_tokens: int,
    sampler: Sampler,
    prefix: Tensor | None = None,
    can_end: bool = True,
    noise: Tensor | None = None,
) -> list[list[int]]:
    """B texts of at most `max_tokens` tokens, without the end symbol. They go on from `prefix` [B, P], without it.

    `noise` [B, max_tokens] holds a uniform number for each draw.
    """
    start = 0 if prefix is None else prefix.shape[1]

    def choose(turn: Turn) -> Tensor:
        if prefix is not None and turn.position < start:
            return prefix[turn.sentence, turn.position]
        return sampler.choose(turn.logits, None if noise is None else noise[turn.sentence, turn.position - start, None])

    drawn = roll_out([(decoder, given)], start + max_tokens, choose, can_end)
    return [words[start:-1] if words[-1:] == [END] else words[start:] for words in drawn]


@dataclass(frozen=True)
class Turn:
    """The n sentences that go on at one position of a roll-out. Logits are computed only when they are asked for."""

    position: int
    sentence: Tensor  # [n] their numbers among all of the roll-out
    words: Tensor  # [n, position] what they have so far
    _states: list[tuple[Callable[[Tensor], Tensor], Tensor]]  # of each model, with its output layer
    _rules: TokenRules
    _can_end: bool

    @cached_property
    def logits(self) -> Tensor:
        """[n, V] for the next token."""
        return self._logits_of(0)

    @cached_property
    def teacher_logits(self) -> Tensor:
        if len(self._states) < 2:
            raise ValueError("To have a teacher, a method needs a field of the type exposure_bias.Teacher.")
        return self._logits_of(1)

    def _logits_of(self, index: int) -> Tensor:
        output, states = self._states[index]
        return self._rules.restrict(output(states), self.position, self._can_end)


@torch.no_grad()
def roll_out(
    models: list[tuple[Decoder, Given]], limit: int, choose: Callable[[Turn], Tensor], can_end: bool = True
) -> list[list[int]]:
    """B sentences, each up to its end symbol or its `limit` of tokens. All the models read what `choose` picks."""
    decoders, count, device = [decoder for decoder, _ in models], len(models[0][1]), models[0][1].z.device
    limit = min(limit, *(room(*model) for model in models))
    outputs, rules = [decoder.output.repeated() for decoder in decoders], rules_of(decoders[0])
    sentences: list[list[int]] = [[] for _ in range(count)]
    pieces = torch.arange(count, device=device).split(min(each.sentences_at_once for each in decoders)) if count else ()
    for rows in with_progress(pieces, "sentences drawn", count, size=len):
        memories = [decoder.begin(given.select(rows)) for decoder, given in models]
        words, so_far = torch.full_like(rows, END), rows.new_empty(len(rows), 0)
        for position in range(limit):
            states = []
            for index, decoder in enumerate(decoders):
                state, memories[index] = decoder.step(words, memories[index])
                states.append((outputs[index], state))
            words = choose(Turn(position, rows.clone(), so_far.clone(), states, rules, can_end))
            if words.shape != rows.shape:
                raise ValueError(f"choose must give one id for each of {len(rows)} sentences, not {[*words.shape]}.")
            words = rules.with_one_end(words)
            so_far, going_on = torch.cat([so_far, words[:, None]], 1), (words != END).nonzero()[:, 0]
            if len(going_on) < len(rows) or position == limit - 1:
                for row, line in zip(rows.tolist(), so_far.tolist(), strict=True):
                    sentences[row] = line
                if not len(going_on):
                    break
                rows, words, so_far = rows[going_on], words[going_on], so_far[going_on]
                memories = [
                    decoder.select(memory, going_on) for decoder, memory in zip(decoders, memories, strict=True)
                ]
    return sentences
