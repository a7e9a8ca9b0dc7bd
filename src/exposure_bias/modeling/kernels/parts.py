"""Two ways to get the gradient of something large in the memory of one of its parts."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from exposure_bias.modeling.kernels.runtime import make_attention_deterministic

Part = Callable[[], Tensor]
PartOfLoss = tuple[Part, Callable[[Tensor], Tensor]]  # what gives some states, and what gives their loss


def recomputed(parts: Sequence[Part]) -> list[Tensor]:
    """Their results. All parts but the last are computed again for the gradient."""
    again = parts[:-1] if torch.is_grad_enabled() else []
    return [*(checkpoint(part, use_reentrant=False) for part in again), *(part() for part in parts[len(again) :])]


def summed(parts: Sequence[PartOfLoss], weights: list[Tensor]) -> Tensor:
    """The sum of losses that depend on these weights alone. Each one's gradient is taken at once, and none twice."""
    if len(parts) == 1 or not torch.is_grad_enabled():
        return torch.stack([loss_of(states_of()) for states_of, loss_of in parts]).sum()
    return _Summed.apply(parts, *weights)


class _Summed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, parts: Sequence[PartOfLoss], *weights: Tensor) -> Tensor:
        """The gradients are added up in place in `grad`, which then gets back what it held."""
        before, losses = [weight.grad for weight in weights], []
        try:
            for weight in weights:
                weight.grad = None
            for part in parts:
                losses.append(_add_gradient(part, weights))
            ctx.save_for_backward(*(weight.grad for weight in weights))
        finally:
            for weight, gradient in zip(weights, before, strict=True):
                weight.grad = gradient
        return torch.stack(losses).sum()

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        return None, *scaled(ctx.saved_tensors, outer)


@torch.enable_grad()
def _add_gradient(part: PartOfLoss, weights: Sequence[Tensor]) -> Tensor:
    """In two passes, so that a tied output layer's large gradient is added at once, and does not wait for the rest."""
    states_of, loss_of = part
    make_attention_deterministic(states := states_of())
    loss = loss_of(held := states.detach().requires_grad_())
    loss.backward(inputs=[held, *weights])
    states.backward(held.grad, inputs=weights)
    return loss.detach()


def scaled(gradients: Sequence[Tensor | None], outer: Tensor) -> list[Tensor | None]:
    """Gradients that a forward pass has computed, times that of its result."""
    is_one = outer.is_cpu and bool(outer == 1)

    def scale(gradient: Tensor) -> Tensor:
        return gradient.to(outer.dtype) if is_one else gradient.to(outer.dtype) * outer

    return [None if gradient is None else scale(gradient) for gradient in gradients]
