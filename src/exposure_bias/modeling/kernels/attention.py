"""Attention for tokens without padding. Only attention itself pads them, and the layers around it never do."""

from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor, nn

from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.runtime import distinct_writes

SHORT = 128  # up to so many keys, plain products are faster on a CPU than the fused kernel
TINY = 400  # multiplications for one head. PyTorch computes a smaller product by a slow loop
WORTH_COPYING = 1 << 18  # values on all paths, up to which copying them is faster than summing them where they are
VECTOR = 64  # bytes. PyTorch computes the softmax of a shorter row by a slow loop


@dataclass(frozen=True)
class Heads:
    """Where each head's part of each token stands in a table [B, heads, T, size]."""

    places: Tensor  # [N * heads]
    shape: tuple[int, int, int]

    @classmethod
    def of(cls, batch: Batch, heads: int) -> "Heads":
        lines = batch.sentence[:, None] * heads + torch.arange(heads, device=batch.words.device)
        return cls(
            (lines * len(batch.sizes) + batch.position[:, None]).flatten(), (len(batch), heads, len(batch.sizes))
        )

    def apart(self, values: Tensor) -> Tensor:
        """[N, heads * size] to [B, heads, T, size], with zeros after each sentence."""
        parts = values.reshape(len(self.places), -1)
        with distinct_writes():
            table = parts.new_zeros(self.shape[0] * self.shape[1] * self.shape[2], parts.shape[1])
            return table.index_copy_(0, self.places, parts).view(*self.shape, -1)

    def together(self, table: Tensor) -> Tensor:
        return table.flatten(0, 2).index_select(0, self.places).view(-1, self.shape[1] * table.shape[3])


def attend(queries: Tensor, keys: Tensor, values: Tensor, barred: Tensor) -> Tensor:
    """Queries [B, heads, T, size] over keys and values [B, heads, S, size]. `barred` is added to the scores."""
    if queries.is_cpu and keys.shape[2] <= SHORT and queries.shape[2] * keys.shape[2] * keys.shape[3] >= TINY:
        keys, values, barred = widened(keys, values, barred)
        scores = queries @ keys.mT
        return barred.to(scores.dtype).add(scores, alpha=queries.shape[3] ** -0.5).softmax(3) @ values
    return nn.functional.scaled_dot_product_attention(queries, keys, values, barred)


def widened(keys: Tensor, values: Tensor, barred: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """On a CPU, with barred keys added until a row of scores fills a vector."""
    if not keys.is_cpu or (extra := VECTOR // keys.element_size() - keys.shape[2]) <= 0:
        return keys, values, barred
    keys, values = (nn.functional.pad(table, (0, 0, 0, extra)) for table in (keys, values))
    return keys, values, nn.functional.pad(barred, (0, extra), value=-torch.inf)


class Paths:
    """For each of B sentences, the places of its T words among the W keys and values of a table [W, heads, size]."""

    def __init__(self, places: Tensor, heads: int):
        """`places` are [T, B]."""
        self._table, self._places, self._heads = places, places.flatten(), heads

    def attend(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        """[B, heads * size] for one query [B, heads, size] each, which is scaled already.

        Matrix products would be B * heads tiny ones, which PyTorch is slow at.
        """
        shape = -1, *queries.shape
        products = keys.index_select(0, self._places).view(shape).mul_(queries)
        weights = products.sum(3, keepdim=True).softmax(0)
        if products.numel() <= WORTH_COPYING:
            return values.index_select(0, self._places).view(shape).mul_(weights).sum(0).flatten(1)
        attended = nn.functional.embedding_bag(
            self._bags, values.flatten(0, 1), mode="sum", per_sample_weights=weights.flatten(1).T
        )
        return attended.view(len(queries), -1)

    @cached_property
    def _bags(self) -> Tensor:
        heads = torch.arange(self._heads, device=self._table.device)
        return heads[:, None].add(self._table.T[:, None], alpha=self._heads).flatten(0, 1)
