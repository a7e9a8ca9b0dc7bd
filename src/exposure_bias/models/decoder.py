"""What methods, search and measures may ask of a decoder, and the losses that follow from it."""

from typing import Any, Protocol, runtime_checkable

from torch import Tensor

from exposure_bias.kernels.batches import Batch
from exposure_bias.kernels.output import Output, Weights

Memory = Any  # what a decoder has read of some sentences, in a form of its own


class Decoder(Protocol):
    """A left-to-right model of sentences. A *state* is the vector from which `output` predicts a word."""

    z_size: int
    max_length: int | None  # the most tokens that it can read
    sentences_at_once: int  # to generate, so that its memory stays moderate

    @property
    def output(self) -> Output: ...

    @property
    def drops_out(self) -> bool:
        """Whether `states` applies dropout at present. Generation never does."""

    def seed_dropout(self, seed: int) -> None: ...

    def states(self, batch: Batch, context: Tensor, z: Tensor) -> Tensor:
        """[N, H] the state that predicts each token, having read the earlier ones from `context` [N]."""

    def begin(self, z: Tensor) -> Memory:
        """Start a sentence for each of z [B, Z]. Its first step reads END."""

    def step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        """Read one more word [B] of each sentence, and return the states [B, H] that predict the next.

        This and `select` use up the memory that they are given.
        """

    def select(self, memory: Memory, rows: Tensor | slice) -> Memory:
        """Keep only these sentences, in this order."""


@runtime_checkable
class Recurrent(Decoder, Protocol):
    """A decoder whose memory is one tensor [B, H]. Sentences can then stand at different positions."""

    def read(self, spans: Batch, words: Tensor, memory: Tensor) -> Tensor:
        """[B, H] the memory after reading a stretch of `words` [N] for each sentence."""

    def state_of(self, memory: Tensor) -> Tensor: ...


def training_loss(
    decoder: Decoder, batch: Batch, context: Tensor, targets: Tensor, z: Tensor, weights: Weights | None = None
) -> Tensor:
    """The sum of -weight * log p(target | the context's earlier words, z).

    With one fixed z and no dropout, sentences that begin alike have the same states, and each of those is scored
    once. That spares an eighth of the rows, which is not worth making a GPU hand the context back.
    """
    states = decoder.states(batch, context, z)
    if weights is not None or decoder.drops_out or z.requires_grad or not z.is_cpu or not (z == z[0]).all():
        return decoder.output.loss(states, targets, weights=weights)
    prefixes, order = batch.prefixes(context).sort(stable=True)
    distinct, repeats = prefixes.unique_consecutive(return_counts=True)
    return decoder.output.loss(states.index_select(0, distinct), targets[order], repeats)


def sentence_nll(decoder: Decoder, batch: Batch, z: Tensor) -> Tensor:
    """[B] -log p(sentence | z), without a gradient."""
    return batch.padded(decoder.output.nll(decoder.states(batch, batch.words, z), batch.words)).sum(1)
