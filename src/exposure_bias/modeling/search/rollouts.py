"""Decoding a batch without gradients, reading words that are drawn on the way."""

from collections.abc import Callable, Iterator
from itertools import accumulate
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels import categorical
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.runtime import distinct_writes
from exposure_bias.modeling.models.decoder import Decoder, Given, Recurrent, drawing, is_recurrent
from exposure_bias.modeling.search.gumbel import GumbelSampler


@torch.no_grad()
def word_by_word(
    decoder: Decoder, batch: Batch, given: Given, choose: Callable[[slice, Tensor], Tensor], stop: int | None = None
) -> Tensor:
    """[N] the words that `choose` picks for the tokens of each position before `stop`, given their states.

    The ends stay.
    """
    chosen, memory = batch.words.clone(), decoder.select(decoder.begin(given), batch.order)
    words = chosen.new_full((len(batch),), END)
    with drawing(decoder):
        for start, going_on in zip(accumulate(batch.sizes, initial=0), batch.sizes[1:][:stop], strict=False):
            if going_on < words.shape[0]:
                words, memory = words[:going_on], decoder.select(memory, slice(going_on))
            states, memory = decoder.step(words, memory)
            tokens = slice(start, start + going_on)
            chosen[tokens] = words = choose(tokens, states)
    return chosen


@torch.no_grad()
def from_model(decoder: Decoder, batch: Batch, given: Given, marked: Tensor) -> Tensor:
    """[N] the gold words, with those `marked` (on the CPU) drawn from the model. The ends stay."""
    logits, wanted = decoder.output.training_logits(), (marked & (batch.host_words != END)).numpy()
    if is_recurrent(decoder):
        return _in_rounds(decoder, batch, given, wanted, logits)

    starts = accumulate(batch.sizes, initial=0)
    ranks = [wanted[start : start + size].nonzero()[0] for start, size in zip(starts, batch.sizes[1:], strict=False)]
    if not any(counts := list(map(len, ranks))):
        return batch.words.clone()
    rows = torch.from_numpy(np.concatenate(ranks)).to(batch.words.device, non_blocking=True)
    draws = zip(rows.split(counts), torch.rand(len(rows), 1, device=rows.device).split(counts), strict=True)

    def choose(tokens: slice, states: Tensor) -> Tensor:
        rows, uniform = next(draws)
        if not rows.numel():
            return batch.words[tokens]
        drawn = categorical.draw_word(logits(states.index_select(0, rows)), uniform)
        with distinct_writes():
            return batch.words[tokens].index_copy(0, rows, drawn)

    return word_by_word(decoder, batch, given, choose, stop=len(np.trim_zeros(counts, "b")))


@torch.no_grad()
def at_every_position(decoder: Decoder, batch: Batch, given: Given, marked: Tensor) -> Tensor:
    """The same with `marked` on the device. It draws for all tokens, so its operations do not depend on the marks."""
    sampler = GumbelSampler(None, decoder.output, batch, temperature=1, model_weight=1)

    def choose(tokens: slice, states: Tensor) -> Tensor:
        return sampler.choose(tokens, states).where(marked[tokens], batch.words[tokens])

    return word_by_word(decoder, batch, given, choose)


def _in_rounds(
    decoder: Recurrent, batch: Batch, given: Given, marked: NDArray[np.bool_], logits: Callable[[Tensor], Tensor]
) -> Tensor:
    """A few rows of logits cost nearly as much as many, since the time goes into reading the weights. So the draws
    are made in as few rounds as the sentence with the most marks needs, and not position by position.
    """
    chosen, memory = batch.words.clone(), decoder.begin(given)[batch.order]
    for spans, sentences, arrived, tokens in _rounds(batch, marked):
        read = decoder.read(spans, chosen[spans.words], memory[sentences])
        with distinct_writes():
            memory[sentences] = read
        drawn = categorical.draw_word(logits(decoder.state_of(memory[arrived])))
        with distinct_writes():
            chosen[tokens] = drawn
    return chosen


class _Round(NamedTuple):
    """Sentences are numbered from the longest to the shortest."""

    spans: Batch  # the tokens to read, by their index in the batch
    sentences: Tensor  # whose spans those are
    arrived: Tensor  # the sentences that then stand before a marked token
    tokens: Tensor  # and those tokens


def _rounds(batch: Batch, marked: NDArray[np.bool_]) -> Iterator[_Round]:
    """Each sentence reads on towards its next mark, until those with the most marks left have all arrived."""
    device, ranks = batch.words.device, np.arange(len(batch))[:, None]
    tokens = ranks + np.cumsum([0, *batch.sizes[:-1]])  # [B, T], meaningless past a sentence's end
    waiting = marked.take(tokens, mode="clip") & (ranks < batch.sizes)
    read = np.insert(tokens[:, :-1], 0, len(marked) - 1, axis=1)  # first an end symbol, as the last token is
    reached = np.zeros(len(batch), int)
    while len(rows := waiting.any(1).nonzero()[0]):
        places, left = waiting[rows].argmax(1), waiting[rows].sum(1)
        distances = places + 1 - reached[rows]
        lengths = distances.clip(max=distances[left == left.max()].max())
        spans = Batch.of_spans(read.ravel(), rows * read.shape[1] + reached[rows], lengths, device)
        arrived = rows[lengths == distances], places[lengths == distances]
        parts = rows, arrived[0], tokens[arrived]
        yield _Round(spans, *(torch.from_numpy(part).to(device, non_blocking=True) for part in parts))
        waiting[arrived] = False
        reached[rows] += lengths
