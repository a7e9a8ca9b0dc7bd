"""Two ways to get the gradient of something large in the memory of one of its parts."""

from collections.abc import Callable, Sequence
from contextvars import ContextVar
from functools import partial
from typing import Any

import torch
from torch import Tensor
from torch.utils.checkpoint import checkpoint

from exposure_bias.modeling.kernels.runtime import make_attention_deterministic, release_gaps

Part = Callable[[], Tensor]
# What gives some states, and what gives their loss.
PartOfLoss = tuple[Callable[[Sequence[Tensor]], Tensor], Callable[[Tensor], Tensor]]

_summing: ContextVar[frozenset[Tensor]] = ContextVar("summing", default=frozenset())


def recomputed(parts: Sequence[Part], release_every: int | None) -> list[Tensor]:
    """Their results. All parts but the last are computed again for the gradient.

    On a CPU the graph's small nodes lie scattered in what a part has freed, so that the next cannot use it. That
    memory is therefore returned to the system after every so many parts.
    """
    if len(parts) == 1 or not torch.is_grad_enabled():
        return [part() for part in parts]

    def result(number: int) -> Tensor:
        if release_every and (number + 1) % release_every == 0:
            release_gaps()
        return parts[number]()

    last = len(parts) - 1
    return [*(checkpoint(result, number, use_reentrant=False) for number in range(last)), result(last)]


def summed(parts: Sequence[PartOfLoss], weights: list[Tensor], shared: Sequence[Tensor] = ()) -> Tensor:
    """The sum of losses that depend on these weights alone, and on `shared`, from which each part gets its states.

    Each one's gradient is taken at once, and none twice.
    """
    if len(parts) == 1 or not torch.is_grad_enabled():
        return torch.stack([loss_of(states_of(shared)) for states_of, loss_of in parts]).sum()
    held = [each.detach().requires_grad_() for each in shared]
    return _Summed.apply(parts, weights, held, *weights, *shared)


class _Summed(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, parts: Sequence[PartOfLoss], weights: list[Tensor], held: list[Tensor], *_: Tensor) -> Tensor:
        """The gradients are added up in place in `grad`, which then gets back what it held."""
        weights = [*weights, *held]
        before, losses = [weight.grad for weight in weights], []
        try:
            for weight in weights:
                weight.grad = None
            for states_of, loss_of in parts:
                losses.append(_add_gradient(partial(states_of, held), loss_of, weights))
            ctx.save_for_backward(*(weight.grad for weight in weights))
        finally:
            for weight, gradient in zip(weights, before, strict=True):
                weight.grad = gradient
        return torch.stack(losses).sum()

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, None, *scaled(ctx.saved_tensors, outer)


@torch.enable_grad()
def _add_gradient(states_of: Part, loss_of: Callable[[Tensor], Tensor], weights: Sequence[Tensor]) -> Tensor:
    """In two passes, so that a tied output layer's large gradient is added at once, and does not wait for the rest."""
    make_attention_deterministic(states := states_of())
    loss = loss_of(held := states.detach().requires_grad_())
    token = _summing.set(frozenset(weights))
    try:
        loss.backward(inputs=[held, *weights], retain_graph=True)  # the parts may share a term, such as a module's
        loss = loss.detach()
        states.backward(held.grad, inputs=weights)
    finally:
        _summing.reset(token)
    return loss


def running_total(weight: Tensor) -> Tensor | None:
    """In a backward pass of `summed`, this weight's gradient so far. A product that adds to it needs no memory."""
    total = weight.grad if weight in _summing.get() else None
    return None if total is None or total.is_sparse or not total.is_contiguous() else total


def scaled(gradients: Sequence[Tensor | None], outer: Tensor) -> list[Tensor | None]:
    """Gradients that a forward pass has computed, times that of its result."""
    is_one = outer.is_cpu and bool(outer == 1)

    def scale(gradient: Tensor) -> Tensor:
        return gradient.to(outer.dtype) if is_one else gradient.to(outer.dtype) * outer

    return [None if gradient is None else scale(gradient) for gradient in gradients]
