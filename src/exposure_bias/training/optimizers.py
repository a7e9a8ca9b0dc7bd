"""Updating the weights with PyTorch's fused optimisers."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.optim import Adagrad, AdamW, Optimizer

from exposure_bias.training.settings import TrainingSettings


def for_model(model: nn.Module, output: nn.Module, settings: TrainingSettings) -> Optimizer:
    """The decay is AdamW's: each step shrinks the weights by the learning rate times `weight_decay`."""
    apart = list(output.parameters()) if settings.output_learning_rate else []
    groups: list[dict[str, Any]] = [{"params": [value for value in model.parameters() if value not in set(apart)]}]
    groups += [{"params": apart, "lr": settings.output_learning_rate}] * bool(apart)
    if settings.optimizer == "adamw":
        return AdamW(groups, settings.learning_rate, weight_decay=settings.weight_decay, fused=True)
    # Not every supported PyTorch has it fused for CUDA. None, unlike False, leaves it the kernels for many tensors.
    return Adagrad(groups, settings.learning_rate, fused=groups[0]["params"][0].is_cpu or None)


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


def forget(optimizer: Optimizer) -> None:
    for state in optimizer.state.values():
        for value in state.values():
            value.zero_()


def sums(optimizer: Optimizer, weights: list[Tensor]) -> dict[int, dict[str, Tensor]]:
    """Adagrad's state, by the place of each of these weights."""
    return {index: optimizer.state[weight] for index, weight in enumerate(weights)}


def carry_on(optimizer: Optimizer, weights: list[Tensor], stored: dict[int, dict[str, Tensor]]) -> None:
    """Take over what `sums` gave. From zero, Adagrad's first steps move every weight by the whole rate."""
    for index, state in sums(optimizer, weights).items():
        state["sum"].copy_(stored[index]["sum"])


def restore(optimizer: Optimizer, state: dict[int, dict[str, Tensor]]) -> None:
    """Take over the `state` entry of another optimiser's `state_dict`, and keep this one's rates."""
    optimizer.load_state_dict(optimizer.state_dict() | {"state": state})


def _parameters(optimizer: Optimizer) -> list[Tensor]:
    return [value for group in optimizer.param_groups for value in group["params"]]
