"""Attention that keeps the texts of one row apart, under a name that the transformers library can look up."""

import math
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import torch
import transformers
from torch import Tensor, nn
from torch.nn.functional import scaled_dot_product_attention

from exposure_bias.modeling.kernels.packing import Row

NAME = "exposure_bias"
SHORT = 384  # tokens, up to which it costs little memory to keep the weights of attention for the gradient
STRIP = 88  # queries
_SDPA = transformers.AttentionInterface()["sdpa"]


def attention(module: nn.Module, *tensors: Tensor, attend: Any = None, **options: Any) -> tuple[Tensor, None]:
    """The library hands `attend` down from the model's call. It gets its own attention for this layer."""
    if attend is None:
        return _SDPA(module, *tensors, **options)

    rate, scale = options.get("dropout", 0.0), options.get("scaling") or tensors[0].shape[3] ** -0.5

    def of_group(queries: Tensor, keys: Tensor, values: Tensor, barred: Tensor | None) -> Tensor:
        if not rate and _suits_products(queries, keys):
            return _by_products(queries, keys, values, barred, scale)
        if barred is None or not queries.is_cpu:
            return _SDPA(module, queries, keys, values, barred, **options)[0]
        # The library would copy the keys and values for every head that shares them, as a GPU needs with a mask.
        answers = scaled_dot_product_attention(queries, keys, values, barred, rate, scale=scale, enable_gqa=True)
        return answers.transpose(1, 2)

    return attend(of_group, *tensors[:3]), None


def _suits_products(queries: Tensor, keys: Tensor) -> bool:
    """They are faster than the fused kernel for one query, and on a CPU for the gradient of a short text."""
    is_short = queries.is_cpu and torch.is_grad_enabled() and keys.shape[2] <= SHORT
    return not torch.is_autocast_enabled(queries.device.type) and (queries.shape[2] == 1 or is_short)


def _by_products(queries: Tensor, keys: Tensor, values: Tensor, barred: Tensor | None, scale: float) -> Tensor:
    """The heads that share keys are rows of one product. Causal queries go in strips, which skip the later keys."""
    texts, heads, length, size = queries.shape
    shared = heads // keys.shape[1]
    rows = queries.unflatten(1, (-1, shared)).transpose(2, 3).reshape(texts, -1, length * shared, size)
    if barred is not None:
        barred = barred if length == 1 else barred.repeat_interleave(shared, 2)
        answers = barred.add(rows @ keys.mT, alpha=scale).softmax(3) @ values
    elif length == 1:
        answers = (scale * rows @ keys.mT).softmax(3) @ values
    else:
        strips, end, keys, values = [], 0, keys.flatten(0, 1), values.flatten(0, 1)
        for strip in rows.flatten(0, 1).split(shared * math.ceil(length / math.ceil(length / STRIP)), 1):
            start, end = end, end + strip.shape[1] // shared
            later = _later(shared, strip.dtype)[shared * start : shared * end, :end]
            strips.append(later.baddbmm(strip, keys[:, :end].mT, alpha=scale).softmax(2) @ values[:, :end])
        answers = torch.cat(strips, 1)
    return answers.view(texts, -1, length, shared * size).transpose(1, 2).reshape(texts, length, heads, size)


@cache
def _later(shared: int, dtype: torch.dtype) -> Tensor:
    """What bars the later keys, with so many rows for each query."""
    with torch.inference_mode(False):
        return torch.full((SHORT, SHORT), -torch.inf, dtype=dtype, device="cpu").triu(1).repeat_interleave(shared, 0)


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
