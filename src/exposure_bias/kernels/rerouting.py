"""The linear layers of another library's model, by our route for large products."""

from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import torch
from torch import nn
from torch.overrides import TorchFunctionMode

from exposure_bias.kernels import products


def rerouted(device: torch.device, units: int) -> AbstractContextManager[Any]:
    """For a model of that width, where it needs no gradient and runs in its own precision."""
    is_plain = not torch.is_grad_enabled() and not torch.is_autocast_enabled(device.type)
    return _Rerouted() if device.type == "cpu" and is_plain and units**2 >= products.SMALL else nullcontext()


class _Rerouted(TorchFunctionMode):
    def __torch_function__(
        self, func: Callable[..., Any], types: Any, args: tuple[Any, ...] = (), kwargs: dict[str, Any] | None = None
    ) -> Any:
        if func is nn.functional.linear and not kwargs and args[1].dim() == 2:
            return products.linear(*args)
        if func is torch.addmm and not kwargs and args[0].shape == args[2].shape[1:]:  # as GPT-2 writes a layer
            return products.linear(args[1], args[2].T, args[0])
        return func(*args, **kwargs or {})
