"""Attention that keeps the texts of one row apart, under a name that the transformers library can look up."""

from collections.abc import Callable, Iterator
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from exposure_bias.modeling.kernels.packing import Row

NAME = "exposure_bias"
_SDPA = transformers.AttentionInterface()["sdpa"]


def attention(module: nn.Module, *tensors: Tensor, attend: Any = None, **options: Any) -> tuple[Tensor, None]:
    """The library hands `attend` down from the model's call. It gets its own attention for this layer."""
    if attend is None:
        return _SDPA(module, *tensors, **options)

    def of_group(queries: Tensor, keys: Tensor, values: Tensor, barred: Tensor | None) -> Tensor:
        if barred is None or not queries.is_cpu:
            return _SDPA(module, queries, keys, values, barred, **options)[0]
        # The library would copy the keys and values for every head that shares them, as a GPU needs with a mask.
        rate, scale = options.get("dropout", 0.0), options.get("scaling")
        if queries.shape[2] == 1 and not rate:
            return _of_one_query(queries, keys, values, barred, scale or queries.shape[3] ** -0.5)
        answers = scaled_dot_product_attention(queries, keys, values, barred, rate, scale=scale, enable_gqa=True)
        return answers.transpose(1, 2)

    return attend(of_group, *tensors[:3]), None


def _of_one_query(queries: Tensor, keys: Tensor, values: Tensor, barred: Tensor, scale: float) -> Tensor:
    """Plain products are faster here than the fused kernel. The heads that share keys are the rows of one."""
    texts, heads, _, size = queries.shape
    scores = barred.add(queries.reshape(texts, keys.shape[1], -1, size) @ keys.mT, alpha=scale)
    return (scores.softmax(3) @ values).view(texts, 1, heads, -1)


transformers.AttentionInterface.register(NAME, attention)
transformers.AttentionMaskInterface.register(NAME, transformers.AttentionMaskInterface()["sdpa"])

Attention = Callable[[Tensor, Tensor, Tensor, Tensor | None], Tensor]  # from [B, heads, T, size] to [B, T, heads, size]


def after(
    beginning: Iterator[Tensor], row: Row, attention: Attention, queries: Tensor, keys: Tensor, values: Tensor
) -> Tensor:
    """`within`, for the tokens that follow a beginning whose keys and values are known."""
    keys, values = (torch.cat([next(beginning), each], 2) for each in (keys, values))
    return within(row, attention, queries, keys, values)


def within(
    row: Row, attention: Attention, queries: Tensor, keys: Tensor, values: Tensor, seen: list[Tensor] | None = None
) -> Tensor:
    """Causal attention within each text of the row. The keys and values are added to `seen`."""

    def by_group(tokens: Tensor, places: Tensor, widths: list[int]) -> Iterator[Tensor]:
        shapes = [(group.texts, width) for group, width in zip(row.groups, widths, strict=True)]
        parts = (
            tokens.squeeze(0).transpose(0, 1).index_select(0, places).split([texts * width for texts, width in shapes])
        )
        return (part.unflatten(0, shape).transpose(1, 2) for part, shape in zip(parts, shapes, strict=True))

    if seen is not None:
        seen += keys, values
    heights, widths = [group.queries for group in row.groups], [group.keys for group in row.groups]
    groups = (
        by_group(queries, row.queries, heights),
        by_group(keys, row.keys, widths),
        by_group(values, row.keys, widths),
    )
    answers = map(attention, *groups, (group.barred for group in row.groups))
    return torch.cat([answer.flatten(0, 1) for answer in answers]).index_select(0, row.answers)[None]
