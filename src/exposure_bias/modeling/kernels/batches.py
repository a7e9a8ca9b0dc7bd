"""Batches without padding."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor

from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.runtime import distinct_writes


@dataclass(frozen=True)
class Batch:
    """B sentences of N tokens in all, end symbols included, laid out like a `PackedSequence`.

    Every first word comes first, then every second word, and so on, the longest sentence leading each time.
    Whatever has one entry for each sentence is in the order in which the sentences were asked for.
    """

    words: Tensor  # [N]
    sentence: Tensor  # [N] which sentence a token belongs to
    position: Tensor  # [N] where it stands in that sentence
    previous: Tensor  # [N - B] for every token but the first words, the index of the one before it
    last: Tensor  # [B] the index of each sentence's end symbol
    sizes: list[int]  # how many sentences reach each position
    host_words: Tensor  # `words` on the CPU, for planning a step without waiting for the device
    inputs: "Batch | None" = None  # on pairs, what each sentence is the output for
    is_real: Tensor | None = None  # [N] in a batch that is filled up, which tokens are no fillers

    @classmethod
    def of(cls, sentences: Sentences, indices: Ids, device: torch.device) -> "Batch":
        batch = cls.of_spans(sentences.ids, sentences.starts[indices], sentences.lengths[indices], device)
        return batch if sentences.inputs is None else replace(batch, inputs=cls.of(sentences.inputs, indices, device))

    @classmethod
    def of_lists(cls, sentences: Sequence[Sequence[int]], device: torch.device) -> "Batch":
        """Exactly these ids, with no end symbol added."""
        lengths = np.array(list(map(len, sentences)))
        return cls.of_spans(np.concatenate(sentences), lengths.cumsum() - lengths, lengths, device)

    @classmethod
    def of_spans(cls, ids: Ids, starts: Ids, lengths: Ids, device: torch.device, room: Ids | None = None) -> "Batch":
        """Stretches of `ids` as the sentences. End symbols fill them up to the lengths `room`, longest first."""
        order = np.argsort(-lengths, kind="stable")
        room = lengths[order] if room is None else room
        present = np.arange(room[0])[:, None] < room  # [T, B]
        position, rank = present.nonzero()
        sizes = present.sum(1)
        offsets = sizes.cumsum() - sizes
        parts = [
            np.where(position < lengths[order[rank]], ids.take(starts[order[rank]] + position, mode="clip"), END),
            order[rank],
            position,
            (offsets[position - 1] + rank)[len(lengths) :],
            offsets[lengths - 1] + np.argsort(order),
        ]
        joined = torch.from_numpy(np.concatenate(parts, dtype=np.int64))
        words, sentence, places, previous, last = joined.to(device, non_blocking=True).split(list(map(len, parts)))
        return cls(words, sentence, places, previous, last, sizes.tolist(), joined[: len(words)])

    def __len__(self) -> int:
        return self.sizes[0]

    @property
    def order(self) -> Tensor:
        """[B] the sentences from longest to shortest."""
        return self.sentence[: len(self)]

    @property
    def lengths(self) -> Tensor:
        """[B] counting the end symbol."""
        return self.position[self.last] + 1

    def padding(self) -> Tensor:
        """[B, T] where `padded` has no token."""
        return torch.arange(len(self.sizes), device=self.words.device) >= self.lengths[:, None]

    def shifted(self, context: Tensor, first: int = END) -> Tensor:
        """[N, ...] what a decoder reads before each token: the context's previous word, or `first`."""
        return torch.cat([context.new_full((len(self), *context.shape[1:]), first), context[self.previous]])

    def prefixes(self, context: Tensor) -> Tensor:
        """[N] for each token, the first one that follows the same words of `context`. Both are on the CPU."""
        words, first = context.numpy(), np.arange(len(context))
        first[: len(self)] = 0
        before, start = 0, len(self)
        for size in self.sizes[1:]:
            pairs = first[before : before + size] << 32 | words[before : before + size]
            distinct, earliest, kinds = np.unique(pairs, return_index=True, return_inverse=True)
            if len(distinct) == size:
                break
            first[start : start + size] = start + earliest[kinds]
            before, start = start, start + size
        return torch.from_numpy(first)

    def padded(self, values: Tensor) -> Tensor:
        """[N, ...] to [B, T, ...], with zeros after each sentence."""
        table = values.new_zeros(len(self), len(self.sizes), *values.shape[1:])
        with distinct_writes():
            return table.index_put((self.sentence, self.position), values)


_MOST_PAIRS = 2**25  # of tokens that may attend to each other in one batch, with padding


def in_order(sentences: Sentences, size: int, device: torch.device) -> Iterator[tuple[Ids, Batch]]:
    """Every sentence once, as batches with their indices. One with a very long sentence is cut, to spare padding."""
    lengths = sentences.lengths + (0 if sentences.inputs is None else sentences.inputs.lengths)
    waiting = [np.arange(start, min(start + size, len(sentences))) for start in range(0, len(sentences), size)][::-1]
    while waiting:
        indices = waiting.pop()
        if len(indices) > 1 and len(indices) * lengths[indices].max() ** 2 > _MOST_PAIRS:
            waiting += np.array_split(indices, 2)[::-1]
        else:
            yield indices, Batch.of(sentences, indices, device)
