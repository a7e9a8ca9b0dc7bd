"""Layers that are applied at every position, with one product for the gradient of their weights.

Autograd would make a whole gradient for each position's few rows, and add them up.
"""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor, nn

Seen = dict[int, tuple[Tensor, Tensor]]  # for each application: the gradient of its outputs, and its inputs
Cell = Callable[[Tensor, tuple[Tensor, Tensor]], tuple[Tensor, Tensor]]


def linear(weight: Tensor) -> Callable[[Tensor], Tensor]:
    seen: Seen = {}
    anchor, values = _Anchor.apply(weight, seen), weight.detach()
    return lambda inputs: _Application.apply(inputs, anchor, values, seen)


def lstm_cell(cell: nn.LSTMCell) -> Cell:
    product, bias = linear(torch.cat([cell.weight_ih, cell.weight_hh], 1)), cell.bias_ih + cell.bias_hh

    def step(inputs: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        taken, kept, new, shown = (product(torch.cat([inputs, state[0]], 1)) + bias).chunk(4, 1)
        memory = torch.addcmul(kept.sigmoid() * state[1], taken.sigmoid(), new.tanh())
        return shown.sigmoid() * memory.tanh(), memory

    return step


class _Anchor(torch.autograd.Function):
    """Every application depends on it, so its turn in the backward pass comes after all of theirs."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, seen: Seen) -> Tensor:
        ctx.seen = seen
        return weight.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, None]:
        outer, inputs = (
            torch.cat([part.flatten(0, -2) for part in parts]) for parts in zip(*ctx.seen.values(), strict=True)
        )
        ctx.seen.clear()
        return outer.T @ inputs, None


class _Application(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, anchor: Tensor, weight: Tensor, seen: Seen) -> Tensor:
        ctx.save_for_backward(inputs, weight)
        ctx.seen = seen
        return inputs @ weight.T

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor, None, None]:
        if torch.is_grad_enabled():
            raise RuntimeError("On a CPU the LSTM has no second derivative. For `create_graph`, use a Transformer.")
        inputs, weight = ctx.saved_tensors
        ctx.seen[id(ctx)] = outer, inputs.detach()
        return outer @ weight, weight.new_zeros(()), None, None
