"""The keys and values of texts that a packed decoder has read, for it to go on from them."""

from bisect import bisect
from collections.abc import Callable, Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from exposure_bias.data.corpus import Ids
from exposure_bias.modeling.kernels.packing import common_length
from exposure_bias.modeling.models.packed_attention import Attention

ROOM = 32  # tokens, by which a cache grows

Words = tuple[int, ...]


class Read(NamedTuple):
    """Of one row of N tokens."""

    places: dict[Words, Ids]  # of the tokens of each text
    keys_and_values: list[Tensor]  # those of each layer in turn, [1, heads, N, size] each
    states: Tensor  # [N, H]

    def beginnings_of(self, texts: Sequence[Words]) -> list[Ids]:
        """For each text, the places of as many of its first tokens as this row has."""
        own = sorted(self.places)

        def beginning(text: Words) -> Ids:
            at = bisect(own, text)
            return max(
                (self.places[near][: common_length([near, text])] for near in own[max(0, at - 1) : at + 1]), key=len
            )

        return list(map(beginning, texts))


class Cache:
    """Each layer's keys and then its values, [B, heads, T, size] each, padded on the left and with room for more."""

    def __init__(self, length: int, blocks: Any):
        self.length, self.blocks = length, blocks
        self._tables: list[Tensor] = []

    def fill(self, texts: Sequence[Words], rows: Iterable[Read]) -> Tensor:
        """From rows that hold all the texts. It returns [B, H] the last state of each."""
        states, order = [], []
        for read in rows:
            numbers = [number for number, text in enumerate(texts) if text in read.places]
            lines = [np.pad(read.places[texts[at]], (self.length - len(texts[at]), 0)) for at in numbers]
            sentences, places = (
                torch.from_numpy(np.array(each)).to(read.states.device, non_blocking=True) for each in (numbers, lines)
            )
            self._tables = self._tables or [
                each.new_zeros(len(texts), each.shape[1], self.length + ROOM, each.shape[3], dtype=read.states.dtype)
                for each in read.keys_and_values
            ]
            for table, each in zip(self._tables, read.keys_and_values, strict=True):
                table[sentences, :, : self.length] = each[0][:, places].transpose(0, 1).to(table.dtype)
            states.append(read.states[places[:, -1]])
            order.append(sentences)
        return torch.cat(states)[torch.cat(order).argsort()]

    def reorder_cache(self, rows: Tensor) -> None:
        for number, table in enumerate(self._tables):
            self._tables[number] = table.index_select(0, rows)

    def one_more(self, mask: Tensor) -> Callable[[Attention, Tensor, Tensor, Tensor], Tensor]:
        """How each layer in turn stores the next token and attends for it. `mask` [B, T + 1] is where it may look."""
        self.length += 1
        for number, table in enumerate(self._tables):
            if table.shape[2] < self.length:
                self._tables[number] = nn.functional.pad(table, (0, 0, 0, ROOM))
        tables = (table[:, :, : self.length] for table in self._tables)
        barred = torch.where(mask[:, None, None], 0, -torch.inf).to(self._tables[0].dtype)

        def attend(attention: Attention, queries: Tensor, key: Tensor, value: Tensor) -> Tensor:
            keys, values = next(tables), next(tables)
            keys[:, :, -1:], values[:, :, -1:] = key, value
            return attention(queries, keys, values, barred)

        return attend
