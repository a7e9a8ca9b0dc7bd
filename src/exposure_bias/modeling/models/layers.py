"""The linear layers of a library's model, with their products sent to oneDNN on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from exposure_bias.modeling.kernels.products import SMALL, Linear, layer, linear, packed

FEW = 64  # rows, up to which PyTorch's own product is the faster one for LoRA's narrow weights


class _Plain(Linear):
    def weight_and_bias(self) -> tuple[Tensor, Tensor | None]:
        """Those, [O, I] and [O], that give its outputs in one product."""
        return self.weight, self.bias


class _Transposed(Conv1D):
    """As GPT-2 writes a linear layer."""

    def forward(self, x: Tensor) -> Tensor:
        return layer(x, self.weight.T, self.bias)

    def weight_and_bias(self) -> tuple[Tensor, Tensor | None]:
        return self.weight.T, self.bias


def speed_up(network: nn.Module, units: int, has_lora: bool = False) -> None:
    """For a network of that width. Its layers keep their names and weights."""
    faster: dict[type, type] = {nn.Linear: _Plain, Conv1D: _Transposed} | (_of_lora() if has_lora else {})
    for module in network.modules() if units**2 >= SMALL else ():
        module.__class__ = faster.get(type(module), type(module))


def _of_lora() -> dict[type, type]:
    from peft.tuners import lora

    class Adapted(lora.Linear):
        def forward(self, x: Tensor) -> Tensor:
            down, up = self._factors()
            least = 0 if x.numel() > FEW * x.shape[-1] else SMALL
            narrow = self.scaling["default"] * layer(x, down, least=least)
            return self.base_layer(x) + layer(narrow, up, least=least)

        def _factors(self) -> tuple[Any, Any]:
            return self.lora_A["default"].weight, self.lora_B["default"].weight

        def weight_and_bias(self) -> tuple[Tensor, Tensor | None]:
            base: Any = self.base_layer
            (weight, bias), (down, up) = base.weight_and_bias(), self._factors()
            return weight.addmm(up, down, alpha=self.scaling["default"]), bias

    return {lora.Linear: Adapted}


@contextmanager
def in_bfloat16(network: nn.Module) -> Iterator[None]:
    """For many calls with a few rows and no gradient, whose time goes into reading the weights.

    Each layer that `speed_up` has changed then works on a copy of half the size, which is laid out once.
    """
    layers = list(_outermost(network))
    try:
        for each in layers:
            with torch.no_grad():
                weight, bias = each.weight_and_bias()
                each.forward = partial(_product, packed(weight.bfloat16()), None if bias is None else bias.bfloat16())
        yield
    finally:
        for each in layers:
            vars(each).pop("forward", None)


def _outermost(module: nn.Module) -> Iterator[Any]:
    if type(module).__module__ == __name__:
        yield module
    else:
        for child in module.children():
            yield from _outermost(child)


def _product(weight: Tensor, bias: Tensor | None, inputs: Tensor) -> Tensor:
    return linear(inputs.bfloat16(), weight, bias).to(inputs.dtype)
