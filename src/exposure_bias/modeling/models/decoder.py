"""What methods, search and measures may ask of a decoder, and the losses that follow from it."""

import sys
from collections.abc import Callable, Iterable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Protocol, TypeGuard

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output, Weights

Memory = Any  # what a decoder has read of some sentences, in a form of its own


class Sizes(NamedTuple):
    """What a decoder is built from, beside its settings."""

    symbols: int
    embedding: int  # the size of the word vectors
    input_symbols: int | None  # on pairs
    pretrained: Path | None  # the folder of a pretrained model's files
    has_one_vocabulary: bool = False  # for the inputs and the outputs


@dataclass(frozen=True)
class Given:
    """What a decoder is conditioned on, for each of B sentences."""

    z: Tensor  # [B, Z]
    inputs: Batch | None = None  # on pairs
    origin: Tensor | None = None  # [B] which of the inputs each sentence has, if not the one of its own number

    def __len__(self) -> int:
        return len(self.z)

    def select(self, rows: Tensor) -> "Given":
        """For these sentences. One may be named several times, and its input is still encoded once."""
        return Given(self.z[rows], self.inputs, rows if self.origin is None else self.origin[rows])

    def for_each(self, values: Tensor) -> Tensor:
        """From a value for each input to one for each sentence."""
        return values if self.origin is None else values.index_select(0, self.origin)

    def padded_inputs(self) -> tuple[Tensor, Tensor]:
        """[B, S] each sentence's input with its end symbol, and [B, S] where that is padding."""
        assert self.inputs is not None
        return self.for_each(self.inputs.padded(self.inputs.words)), self.for_each(self.inputs.padding())


@dataclass(frozen=True)
class TokenRules:
    """What a pretrained model asks of any decoding. A model from scratch asks nothing."""

    first: int | None = None  # that every output must start with, such as the code of its language
    banned: tuple[int, ...] = ()
    other_ends: tuple[int, ...] = ()  # that end an output as the end symbol does

    def restrict(self, scores: Tensor, position: int, can_end: bool = True) -> Tensor:
        """Change the scores [..., V] of the next token in place."""
        if position == 0 and self.first is not None:
            scores.fill_(-torch.inf)[..., self.first] = 0
            return scores
        for word in (*self.banned, *(() if can_end else (END, *self.other_ends))):
            scores[..., word] = -torch.inf
        return scores

    def with_one_end(self, words: Tensor) -> Tensor:
        for word in self.other_ends:
            words = words.masked_fill(words == word, END)
        return words


def rules_of(decoder: "Decoder") -> TokenRules:
    return getattr(decoder, "rules", None) or TokenRules()


def drawing(decoder: "Decoder") -> AbstractContextManager[None]:
    """Within this, its weights stay as they are, and it may take its steps in the precision of its training."""
    return getattr(decoder, "drawing", nullcontext)()


def holding(decoder: "Decoder", given: Given) -> AbstractContextManager[None]:
    """Within this too, its weights stay as they are. It may read the inputs once, for both its draws and a loss."""
    return decoder.holding(given) if hasattr(decoder, "holding") else nullcontext()


class Decoder(Protocol):
    """A left-to-right model of sentences. A *state* is the vector from which `output` predicts a word."""

    z_size: int
    max_length: int | None  # the most tokens that it can read

    @property
    def sentences_at_once(self) -> int:
        """To generate, so that its memory stays moderate."""

    @property
    def output(self) -> Output: ...

    @property
    def drops_out(self) -> bool:
        """Whether `states` applies dropout at present. Generation never does."""

    def seed_dropout(self, seed: int) -> None: ...

    def states(self, batch: Batch, context: Tensor, given: Given) -> Tensor:
        """[N, H] the state that predicts each token, having read the earlier ones from `context` [N]."""

    def begin(self, given: Given) -> Memory:
        """Start B sentences. Their first step reads END."""

    def step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Read one more word [B] of each sentence, and return the states [B, H] that predict the next.

        This and `select` use up the memory that they are given.
        """

    def select(self, memory: Memory, rows: Tensor | slice) -> Memory:
        """Keep only these sentences, in this order.

        A beam gives rows [n, K]. A line then holds the hypotheses for one input, and the lines keep the order of the
        inputs, so that those need not be copied.
        """


def room(decoder: Decoder, given: Given) -> int:
    """The most tokens that it can write for all of these sentences."""
    return room_after(decoder, len(given.inputs.sizes) if given.inputs else None)


def room_after(decoder: Decoder, input_length: int | None) -> int:
    """The same for one input, whose length counts its end symbol. A prompt takes some of a decoder's length."""
    taken = input_length - 1 if input_length and getattr(decoder, "reads_prompts", False) else 1
    return sys.maxsize if decoder.max_length is None else max(1, decoder.max_length - taken)


def inputs_behind(rows: Tensor | slice, inputs: int, sentences: int) -> Tensor | slice:
    """For `select` on a memory of so many inputs and sentences: the inputs to keep."""
    if isinstance(rows, slice):
        return rows
    if rows.dim() == 1:
        return rows // (sentences // inputs)
    return slice(None) if len(rows) == inputs else rows[:, 0] // (sentences // inputs)


def flat(rows: Tensor | slice) -> Tensor | slice:
    return rows if isinstance(rows, slice) else rows.flatten()


class Recurrent(Decoder, Protocol):
    """A decoder whose memory is one tensor [B, H]. Sentences can then stand at different positions."""

    def read(self, spans: Batch, words: Tensor, memory: Tensor) -> Tensor:
        """[B, H] the memory after reading a stretch of `words` [N] for each sentence."""

    def state_of(self, memory: Tensor) -> Tensor: ...


class SharesDropout(Decoder, Protocol):
    """A decoder that can search with dropout, and then score what it found with the very same masks."""

    def begin_training(self, batch: Batch, given: Given) -> Memory:
        """Start the batch's sentences from the longest to the shortest, with masks for all of their positions."""

    def follow(self, batch: Batch, memory: Memory, paths: Tensor, rejoin: Tensor | None = None) -> Tensor:
        """[N, K, H] the states that predict K paths [N, K], from the memory that `begin_training` returned.

        After a token marked in `rejoin` [N], every path goes on from the first one's word and state.
        """


# From Python 3.12 on, `isinstance` with a protocol does not see a module's layers, such as `output`.
def is_recurrent(decoder: Decoder) -> TypeGuard[Recurrent]:
    return hasattr(decoder, "state_of")


def shares_dropout(decoder: Decoder) -> TypeGuard[SharesDropout]:
    return hasattr(decoder, "follow")


LossOfStates = Callable[[Tensor | slice, Tensor], Tensor]  # from which tokens they are, and their states


def sum_over_states(
    decoder: Decoder, batch: Batch, context: Tensor, given: Given, loss_of: LossOfStates, others: Iterable[Tensor] = ()
) -> Tensor:
    """A decoder may take it, and its gradient, a part at a time. That reaches its own weights and the `others`."""
    if loss_in_parts := getattr(decoder, "loss_in_parts", None):
        return loss_in_parts(batch, context, given, loss_of, others)
    return loss_of(slice(None), decoder.states(batch, context, given))


def training_loss(
    decoder: Decoder,
    batch: Batch,
    context: Tensor,
    targets: Tensor,
    given: Given,
    weights: Weights | None = None,
    smoothing: float = 0,
) -> Tensor:
    """The sum of -weight * log p(target | the context's earlier words, what is given), with label smoothing.

    With no inputs, one fixed z and no dropout, sentences that begin alike have the same states, and each of those is
    scored once. That spares an eighth of the rows, which is not worth making a GPU hand the context back.
    """
    if batch.is_real is not None:
        assert weights is None
        weights = batch.is_real.float()

    def loss_of(tokens: Tensor | slice, states: Tensor) -> Tensor:
        own = weights[tokens] if isinstance(weights, Tensor) else weights
        if smoothing:
            return decoder.output.smoothed_loss(states, targets[tokens], smoothing, own)
        return decoder.output.loss(states, targets[tokens], weights=own)

    def loss_of_distinct(tokens: Tensor | slice, states: Tensor) -> Tensor:
        if not isinstance(tokens, slice):  # a part of the batch
            return loss_of(tokens, states)
        prefixes, order = batch.prefixes(context).sort(stable=True)
        distinct, repeats = prefixes.unique_consecutive(return_counts=True)
        return decoder.output.loss(states.index_select(0, distinct), targets[order], repeats)

    z, is_plain = given.z, not smoothing and weights is None
    all_alike = given.inputs is None and not decoder.drops_out and not z.requires_grad
    shares = is_plain and all_alike and z.is_cpu and bool((z == z[0]).all())
    return sum_over_states(decoder, batch, context, given, loss_of_distinct if shares else loss_of)


def sentence_nll(decoder: Decoder, batch: Batch, z: Tensor) -> Tensor:
    """[B] -log p(sentence | z, its input), without a gradient."""
    states = decoder.states(batch, batch.words, Given(z, batch.inputs))
    return batch.padded(decoder.output.nll(states, batch.words)).sum(1)
