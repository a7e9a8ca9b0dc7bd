"""Linear layers as bare weights, which are quicker to call than modules, and can be joined into one product."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any, NamedTuple

import torch
from torch import Tensor

from exposure_bias.modeling.kernels.parts import running_total
from exposure_bias.modeling.kernels.products import (
    SMALL,
    layer,
    linear,
    packed,
    wants_weight_first,
    weight_first,
)

FEW = 64  # rows, up to which PyTorch's own product is the faster one for LoRA's narrow weights


class Adapter(NamedTuple):
    down: Tensor
    up: Tensor
    scale: float


class Projection(NamedTuple):
    weight: Tensor  # [O, I]
    bias: Tensor | None
    adapter: Adapter | None = None
    parts: Sequence[Tensor] = ()  # the parameters that `weight` is joined from

    def __call__(self, x: Tensor, by_columns: bool = False) -> Tensor:
        """`by_columns` allows the outputs to be stored unit by unit, and not token by token."""
        weight, bias, adapter, _ = self
        if wants_weight_first(weight):
            return self._weight_first(x, by_columns)
        if adapter is None:
            return layer(x, weight, bias)
        least = 0 if x.numel() > FEW * x.shape[-1] else SMALL
        narrow = adapter.scale * layer(x, adapter.down, least=least)
        return layer(x, weight, bias) + layer(narrow, adapter.up, least=least)

    def _weight_first(self, x: Tensor, by_columns: bool) -> Tensor:
        weight, bias, adapter, parts = self
        rows = x if x.dim() == 2 else x.flatten(0, -2)
        if weight.requires_grad and torch.is_grad_enabled():
            outputs = _Trained.apply(weight, rows, bias, parts or [weight])
        else:
            outputs = weight_first(weight, rows, bias)
        if adapter is not None:
            outputs.addmm_(adapter.up, adapter.down @ rows.T, alpha=adapter.scale)
        outputs = outputs.T if by_columns else outputs.T.contiguous()
        return outputs if rows is x else outputs.unflatten(0, x.shape[:-1])

    @torch.no_grad()
    def in_bfloat16(self) -> "Reduced":
        weight, bias, adapter, _ = self
        merged = weight if adapter is None else weight.addmm(adapter.up, adapter.down, alpha=adapter.scale)
        return Reduced(packed(merged.bfloat16()), None if bias is None else bias.bfloat16())


class Reduced(NamedTuple):
    """A copy of half the size, for many calls with a few rows and no gradient, whose time goes into reading it."""

    weight: Tensor
    bias: Tensor | None

    def __call__(self, x: Tensor, by_columns: bool = False) -> Tensor:
        return linear(x.bfloat16(), self.weight, self.bias).to(x.dtype)


def joined(parts: Sequence[Projection]) -> Projection:
    """Of layers that read the same input, with their outputs side by side. They differ only in their sizes.

    Their weights must be `in_one_block`.
    """
    biases = [part.bias for part in parts if part.bias is not None]
    adapters = [part.adapter for part in parts if part.adapter is not None]
    adapter = None
    if adapters:
        downs, ups, scales = zip(*adapters, strict=True)
        adapter = Adapter(torch.cat(downs), torch.block_diag(*ups), scales[0])
    weights = [part.weight for part in parts]
    return Projection(_Stacked.apply(*weights), torch.cat(biases) if biases else None, adapter, weights)


class _Trained(torch.autograd.Function):
    """`weight_first`, which adds the weight's gradient to its running total where there is one."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, rows: Tensor, bias: Tensor | None, parts: Sequence[Tensor]) -> Tensor:
        ctx.save_for_backward(weight, rows)
        ctx.parts = parts
        return weight_first(weight, rows, bias)

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        (weight, rows), totals = ctx.saved_tensors, [each for each in map(running_total, ctx.parts) if each is not None]
        of_rows = outer.T @ weight if rows.is_contiguous() else (weight.T @ outer).T
        of_bias = outer.sum(1) if ctx.needs_input_grad[2] else None
        if len(totals) == len(ctx.parts) and in_one_block(totals):
            _as_one(totals).addmm_(outer, rows)
            return None, of_rows, of_bias, None
        return outer @ rows, of_rows, of_bias, None


class _Stacked(torch.autograd.Function):
    """`torch.cat` with no copy."""

    @staticmethod
    def forward(ctx: Any, *weights: Tensor) -> Tensor:
        assert in_one_block(weights)
        ctx.set_materialize_grads(False)
        ctx.sizes = [len(weight) for weight in weights]
        return _as_one(weights).detach()

    @staticmethod
    def backward(ctx: Any, outer: Tensor | None) -> tuple[Tensor | None, ...]:
        return (None,) * len(ctx.sizes) if outer is None else outer.split(ctx.sizes)


def _as_one(parts: Sequence[Tensor]) -> Tensor:
    return parts[0].as_strided((sum(map(len, parts)), parts[0].shape[1]), parts[0].stride())


def in_one_block(weights: Sequence[Tensor]) -> bool:
    """Whether each follows the one before it in memory."""
    return len({weight.untyped_storage().data_ptr() for weight in weights}) == 1 and all(
        other.storage_offset() == one.storage_offset() + one.numel() for one, other in pairwise(weights)
    )


def move_into_one_block(weights: Sequence[Tensor]) -> None:
    with torch.inference_mode(False), torch.no_grad():
        for weight, part in zip(weights, torch.cat(list(weights)).split(list(map(len, weights))), strict=True):
            weight.data = part
