"""Attention for tokens without padding. Only attention itself pads them, and the layers around it never do."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn

from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.runtime import distinct_writes

SHORT = 128  # up to so many keys, plain products are faster on a CPU than the fused kernel
TINY = 400  # PyTorch computes a product of fewer multiplications by a slow loop
VECTOR = 32  # and the softmax of fewer entries in bfloat16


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


def attend(queries: Tensor, keys: Tensor, values: Tensor, barred: Tensor | None) -> Tensor:
    """Queries [B, heads, T, size] over keys and values [B, heads, S, size]. `barred` is added to the scores."""
    if queries.is_cpu and barred is None and queries.shape[2] == 1 and keys[0, 0].numel() < TINY:
        weights = (queries * keys).sum(3, keepdim=True).mul_(queries.shape[3] ** -0.5).softmax(2)
        return (weights * values).sum(2, keepdim=True)
    if queries.is_cpu and keys.shape[2] <= SHORT:
        if keys.dtype == torch.bfloat16 and barred is not None and (extra := VECTOR - keys.shape[2]) > 0:
            keys, values = (nn.functional.pad(table, (0, 0, 0, extra)) for table in (keys, values))
            barred = nn.functional.pad(barred, (0, extra), value=-torch.inf)
        scores, scale = queries @ keys.mT, queries.shape[3] ** -0.5
        scores = scores.mul_(scale) if barred is None else barred.to(scores.dtype).add(scores, alpha=scale)
        return scores.softmax(3) @ values
    return nn.functional.scaled_dot_product_attention(queries, keys, values, barred)
