"""The linear layers of a library's model, with their products by the fastest route on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from exposure_bias.modeling.kernels.products import SMALL, TILE, layer, linear, packed, wants_weight_first

FEW = 64  # rows, up to which PyTorch's own product is the faster one for LoRA's narrow weights
FEED_ATTENTION = ("q_proj", "k_proj", "v_proj", "qkv_proj", "c_attn", "query_key_value")


class Adapter(NamedTuple):
    down: Tensor
    up: Tensor
    scale: float


class _Fast(nn.Module):
    by_columns = False  # whether its outputs may be stored unit by unit, and not token by token

    def forward(self, x: Tensor, adapter: Adapter | None = None) -> Tensor:
        weight, bias = self.weight_and_bias()
        if wants_weight_first(weight):
            return self._weight_first(x, weight, bias, adapter)
        if adapter is None:
            return layer(x, weight, bias)
        least = 0 if x.numel() > FEW * x.shape[-1] else SMALL
        narrow = adapter.scale * layer(x, adapter.down, least=least)
        return layer(x, weight, bias) + layer(narrow, adapter.up, least=least)

    def _weight_first(self, x: Tensor, weight: Tensor, bias: Tensor | None, adapter: Adapter | None) -> Tensor:
        inputs = x.reshape(-1, x.shape[-1]).T
        outputs = weight @ inputs if bias is None else torch.addmm(bias[:, None], weight, inputs)
        by_columns = self.by_columns and inputs.shape[1] >= TILE
        outputs = outputs if by_columns else outputs.T.contiguous()
        if adapter is not None:
            up, narrow = adapter.up, adapter.down @ inputs
            outputs.addmm_(*((up, narrow) if by_columns else (narrow.T, up.T)), alpha=adapter.scale)
        return (outputs.T if by_columns else outputs).view(*x.shape[:-1], len(weight))

    def weight_and_bias(self) -> tuple[Tensor, Tensor | None]:
        """Those, [O, I] and [O], that give its outputs in one product."""
        raise NotImplementedError


class _Plain(_Fast, nn.Linear):
    def weight_and_bias(self) -> tuple[Tensor, Tensor | None]:
        return self.weight, self.bias


class _Transposed(_Fast, Conv1D):
    """As GPT-2 writes a linear layer."""

    def weight_and_bias(self) -> tuple[Tensor, Tensor | None]:
        return self.weight.T, self.bias


def speed_up(network: nn.Module, units: int, has_lora: bool = False) -> None:
    """For a network of that width. Its layers keep their names and weights."""
    faster: dict[type, type] = {nn.Linear: _Plain, Conv1D: _Transposed} | (_of_lora() if has_lora else {})
    for module in network.modules() if units**2 >= SMALL else ():
        if type(getattr(module, "base_layer", module)) in faster:  # an adapter comes before its layer
            module.__class__ = faster.get(type(module), type(module))


def allow_columns(block: nn.Module) -> None:
    """For a block that can take its states in either layout, which spares copies. Attention needs them by token."""
    for name, each in block.named_modules():
        if isinstance(each, nn.Linear | Conv1D) and set(name.split(".")).isdisjoint(FEED_ATTENTION):
            vars(each)["by_columns"] = True


def in_best_layout(states: Tensor) -> Tensor:
    """[..., D] as the layers of such a block will store their outputs, since a sum of two layouts is slow."""
    rows = states.flatten(0, -2)
    return rows.T.contiguous().T.view(states.shape) if len(rows) >= TILE and wants_weight_first(states) else states


def _of_lora() -> dict[type, type]:
    from peft.tuners import lora

    class Adapted(lora.Linear):
        def forward(self, x: Tensor) -> Tensor:
            return self.base_layer(x, self._adapter())

        def _adapter(self) -> Adapter:
            down: Any = self.lora_A["default"]
            up: Any = self.lora_B["default"]
            return Adapter(down.weight, up.weight, self.scaling["default"])

        def weight_and_bias(self) -> tuple[Tensor, Tensor | None]:
            base: Any = self.base_layer
            (weight, bias), (down, up, scale) = base.weight_and_bias(), self._adapter()
            return weight.addmm(up, down, alpha=scale), bias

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
