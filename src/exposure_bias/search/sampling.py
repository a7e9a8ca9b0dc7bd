"""Sampling sentences from a decoder. Random numbers come from torch's default generator."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.errors import UserError
from exposure_bias.kernels import categorical
from exposure_bias.models.decoder import Decoder, Given
from exposure_bias.models.sentence import SentenceModel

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

    def choose(self, logits: Tensor) -> Tensor:
        if self.temperature < COLDEST:
            return logits.argmax(1)
        weights = (logits / self.temperature).softmax(1)
        if self.top_k is None and self.top_p is None:
            return categorical.draw(weights)
        weights, words = weights.topk(min(self.top_k or logits.shape[1], logits.shape[1]))
        if self.top_p is not None:
            weights = weights * (weights.cumsum(1) - weights < self.top_p * weights.sum(1, keepdim=True))
        return words.gather(1, categorical.draw(weights)[:, None])[:, 0]


def from_prior(
    model: SentenceModel, count: int, max_tokens: int, sampler: Sampler, prefix: Sequence[int] = ()
) -> list[list[int]]:
    z = torch.randn(count, model.z_size, device=model.device) * model.latent
    return sample(model.decoder, Given(z), max_tokens, sampler, prefix)


@torch.no_grad()
def sample(
    decoder: Decoder, given: Given, max_tokens: int, sampler: Sampler, prefix: Sequence[int] = ()
) -> list[list[int]]:
    """B sentences: the prefix and at most `max_tokens` more words, without the end symbol."""
    sentences = [list(prefix) for _ in range(len(given))]
    if decoder.max_length is not None:
        max_tokens = min(max_tokens, decoder.max_length - 1 - len(prefix))
    for rows in torch.arange(len(given), device=given.z.device).split(decoder.sentences_at_once) if len(given) else ():
        memory = decoder.begin(given.select(rows))
        for word in (END, *prefix):
            states, memory = decoder.step(torch.full_like(rows, word), memory)
        for _ in range(max_tokens):
            words = sampler.choose(decoder.output(states))
            going_on = (words != END).nonzero()[:, 0]
            if not len(going_on):
                break
            if len(going_on) < len(rows):
                rows, words, memory = rows[going_on], words[going_on], decoder.select(memory, going_on)
            for row, word in zip(rows.tolist(), words.tolist(), strict=True):
                sentences[row].append(word)
            states, memory = decoder.step(words, memory)
    return sentences
