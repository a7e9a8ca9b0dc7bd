"""The parameters that a method brings with it."""

import logging
from typing import Any

from torch import Tensor, nn

from exposure_bias.modeling.methods.base import Method

log = logging.getLogger(__name__)


def collect(method: Method, module: nn.Module | None) -> nn.Module | None:
    """What `make_module` returned, with any parameter or module that is an attribute of the method or its class."""
    holder = nn.Module()
    for name in sorted(dir(method)):
        value = vars(method).get(name, getattr(type(method), name, None))
        if isinstance(value, nn.Parameter | nn.Module):
            setattr(holder, f"attribute_{name}", value)
    if module is not None:
        holder.module = module
    return holder if holder.state_dict() else None


def warn_of_untrained(loss: Tensor, model: nn.Module) -> None:
    """Look for a parameter that has a part in the loss, but that the optimiser does not know."""
    known, seen = set(model.parameters()), set()
    waiting: list[Any] = [loss.grad_fn]
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [following for following, _ in node.next_functions]
            if isinstance(leaf := getattr(node, "variable", None), nn.Parameter) and leaf not in known:
                log.warning(
                    "warning: the loss uses a parameter of shape %s that is neither trained nor saved. Return it from "
                    "the method's `make_module`, or freeze it with `requires_grad_(False)`.",
                    list(leaf.shape),
                )
                return
