"""Layers that are applied at every position, with one product for the gradient of their weights.

Autograd would make a whole gradient for each position's few rows, and add them up.
"""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import torch
from torch import Tensor, nn

from exposure_bias.modeling.kernels import products

Seen = dict[int, tuple[Tensor, Tensor]]  # for each application: the gradient of its outputs, and its inputs
Layer = Callable[[Tensor], Tensor]
Cell = Callable[[Tensor, tuple[Tensor, Tensor]], tuple[Tensor, Tensor]]


def linear(weight: Tensor) -> Layer:
    """inputs @ weight.T. With weights [n, O, I], the inputs [m, K, I] meet the first m of them."""
    layer = _Shared(weight.detach()) if weight.dim() == 2 else _OneEach(weight.detach())
    anchor = _Anchor.apply(weight, layer)
    return lambda inputs: _Application.apply(inputs, anchor, layer)


def lstm_cell(cell: nn.LSTMCell) -> Cell:
    product, bias = linear(torch.cat([cell.weight_ih, cell.weight_hh], 1)), cell.bias_ih + cell.bias_hh

    def step(inputs: Tensor, state: tuple[Tensor, Tensor]) -> tuple[Tensor, Tensor]:
        taken, kept, new, shown = (product(torch.cat([inputs, state[0]], 1)) + bias).chunk(4, 1)
        memory = torch.addcmul(kept.sigmoid() * state[1], taken.sigmoid(), new.tanh())
        return shown.sigmoid() * memory.tanh(), memory

    return step


class _Shared:
    """One matrix for all inputs. It is laid out once for each direction."""

    def __init__(self, weight: Tensor):
        self.weight = weight
        self.seen: Seen = {}

    @cached_property
    def _forward(self) -> Tensor:
        return products.packed(self.weight)

    @cached_property
    def _backward(self) -> Tensor:
        return products.packed(self.weight.T)

    def outputs(self, inputs: Tensor) -> Tensor:
        return products.linear(inputs, self._forward)

    def d_inputs(self, outer: Tensor) -> Tensor:
        return products.linear(outer, self._backward)

    def d_weight(self, outers: list[Tensor], inputs: list[Tensor]) -> Tensor:
        left, right = (torch.cat([part.flatten(0, -2) for part in parts]) for parts in (outers, inputs))
        return products.weight_gradient(left, right)


class _OneEach:
    """A matrix for each sentence, as in attention."""

    def __init__(self, weight: Tensor):
        self.weight = weight
        self.seen: Seen = {}

    def outputs(self, inputs: Tensor) -> Tensor:
        return inputs.bmm(self.weight[: len(inputs)].mT)

    def d_inputs(self, outer: Tensor) -> Tensor:
        return outer.bmm(self.weight[: len(outer)])

    def d_weight(self, outers: list[Tensor], inputs: list[Tensor]) -> Tensor:
        left, right = (nn.utils.rnn.pad_sequence(parts).flatten(1, 2) for parts in (outers, inputs))
        return nn.functional.pad(left.mT @ right, (0, 0, 0, 0, 0, len(self.weight) - len(left)))


class _Anchor(torch.autograd.Function):
    """Every application depends on it, so its turn in the backward pass comes after all of theirs."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, layer: _Shared | _OneEach) -> Tensor:
        ctx.layer = layer
        return weight.new_zeros(())

    @staticmethod
    def backward(ctx: Any, _: Tensor) -> tuple[Tensor, None]:
        outers, inputs = map(list, zip(*ctx.layer.seen.values(), strict=True))
        ctx.layer.seen.clear()
        return ctx.layer.d_weight(outers, inputs), None


class _Application(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, anchor: Tensor, layer: _Shared | _OneEach) -> Tensor:
        ctx.save_for_backward(inputs, layer.weight)
        ctx.layer = layer
        return layer.outputs(inputs)

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor, None]:
        if torch.is_grad_enabled():
            raise RuntimeError("On a CPU the LSTM has no second derivative. For `create_graph`, use a Transformer.")
        inputs, weight = ctx.saved_tensors
        ctx.layer.seen[id(ctx)] = outer, inputs.detach()
        return ctx.layer.d_inputs(outer), weight.new_zeros(()), None
