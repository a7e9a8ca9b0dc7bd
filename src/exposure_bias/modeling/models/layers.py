"""The linear layers of a library's model, with their products by the fastest route on a CPU."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from torch import Tensor, nn
from transformers.pytorch_utils import Conv1D

from exposure_bias.modeling.kernels.products import SMALL, wants_weight_first
from exposure_bias.modeling.kernels.projection import Adapter, Projection

FEED_ATTENTION = ("q_proj", "k_proj", "v_proj", "qkv_proj", "c_attn", "query_key_value")


def projection_of(layer: Any) -> Projection:
    """Of a linear layer, with or without LoRA, or of a `Conv1D`, which is how GPT-2 writes one."""
    if (base := getattr(layer, "base_layer", None)) is None:
        return Projection(layer.weight.T if isinstance(layer, Conv1D) else layer.weight, layer.bias)
    adapter = Adapter(layer.lora_A["default"].weight, layer.lora_B["default"].weight, layer.scaling["default"])
    return projection_of(base)._replace(adapter=adapter)


class _Fast(nn.Module):
    by_columns = False  # as `Projection` takes it

    def forward(self, x: Tensor) -> Tensor:
        return projection_of(self)(x, getattr(self, "base_layer", self).by_columns)


class _Plain(_Fast, nn.Linear):
    pass


class _Transposed(_Fast, Conv1D):
    pass


def speed_up(network: nn.Module, units: int, has_lora: bool = False) -> None:
    """For a network of that width. Its layers keep their names and weights."""
    faster: dict[type, type] = {nn.Linear: _Plain, Conv1D: _Transposed} | (_of_lora() if has_lora else {})
    for module in network.modules() if units**2 >= SMALL else ():
        if type(getattr(module, "base_layer", module)) in faster:  # an adapter comes before its layer
            module.__class__ = faster.get(type(module), type(module))


def _of_lora() -> dict[type, type]:
    from peft.tuners import lora

    class Adapted(_Fast, lora.Linear):
        pass

    return {lora.Linear: Adapted}


def allow_columns(block: nn.Module) -> None:
    """For a block that can take its states in either layout, which spares copies. Attention needs them by token."""
    for name, each in block.named_modules():
        if isinstance(each, nn.Linear | Conv1D) and set(name.split(".")).isdisjoint(FEED_ATTENTION):
            vars(each)["by_columns"] = True


def in_best_layout(states: Tensor) -> Tensor:
    """[..., D] as the layers of such a block will store their outputs, since a sum of two layouts is slow."""
    rows = states.flatten(0, -2)
    return rows.T.contiguous().T.view(states.shape) if wants_weight_first(states) else states


@contextmanager
def in_bfloat16(network: nn.Module) -> Iterator[None]:
    """For draws. Each layer that `speed_up` has changed then works on a copy of its weights."""
    layers = list(_outermost(network))
    try:
        for each in layers:
            each.forward = projection_of(each).in_bfloat16()
        yield
    finally:
        for each in layers:
            vars(each).pop("forward", None)


def _outermost(module: nn.Module) -> Iterator[Any]:
    if isinstance(module, _Fast):
        yield module
    else:
        for child in module.children():
            yield from _outermost(child)
