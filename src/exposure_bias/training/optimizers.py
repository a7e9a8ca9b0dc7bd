"""Updating the weights with PyTorch's fused optimisers."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim import Adagrad, AdamW, Optimizer


def adam(parameters: Iterable[Tensor], learning_rate: float, weight_decay: float = 0) -> Optimizer:
    """The decay is AdamW's: each step shrinks the weights by the learning rate times `weight_decay`."""
    return AdamW(parameters, learning_rate, weight_decay=weight_decay, fused=True)


def adagrad(*groups: tuple[Iterable[Tensor], float]) -> Optimizer:
    """Each group is some parameters and their learning rate."""
    listed: list[dict[str, Any]] = [{"params": list(values), "lr": rate} for values, rate in groups]
    # Not every supported PyTorch has it fused for CUDA. None, unlike False, leaves it the kernels for many tensors.
    return Adagrad(listed, fused=listed[0]["params"][0].is_cpu or None)


@torch.no_grad()
def clipped_step(optimizer: Optimizer, sentences: int, clip: float) -> Tensor:
    """Average the gradients over `sentences`, clip their norm and update. Returns the norm before clipping."""
    gradients = [value.grad for value in _parameters(optimizer) if value.grad is not None]
    norm = torch.nn.utils.get_total_norm(gradients) / sentences
    divisor = sentences * ((norm.float() + 1e-6) / clip).clamp_min(1)
    if optimizer.defaults["fused"]:  # it divides on the way, as for a GradScaler, which spares a pass
        optimizer.grad_scale = divisor  # type: ignore[attr-defined]
    else:
        for gradient in gradients:
            gradient.div_(divisor)
    optimizer.step()
    return norm


def zero_sums(optimizer: Optimizer) -> None:
    for state in optimizer.state.values():
        state["sum"].zero_()


def restore(optimizer: Optimizer, state: dict[int, dict[str, Tensor]]) -> None:
    """Take over the `state` entry of another optimiser's `state_dict`, and keep this one's rates."""
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _parameters(optimizer: Optimizer) -> list[Tensor]:
    return [value for group in optimizer.param_groups for value in group["params"]]
