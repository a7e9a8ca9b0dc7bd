"""The output layer, where nearly all the arithmetic is."""

from typing import Any

import torch
from torch import Tensor, nn


class Output(nn.Linear):
    """A linear layer and a full softmax. It works through the rows in blocks and reuses one buffer of logits."""

    precision = torch.float32  # of the three products in `loss`

    def loss(self, states: Tensor, targets: Tensor) -> Tensor:
        """The sum of -log p(target), for training."""
        return _CrossEntropy.apply(states, self.weight, self.bias, targets, self.precision)

    @torch.no_grad()
    def nll(self, states: Tensor, targets: Tensor) -> Tensor:
        """[N] each -log p(target), at full precision and without a gradient."""
        rows = _block_rows(self.weight, len(states))
        buffer, parts = states.new_empty(rows, self.out_features), []
        for block, wanted in zip(states.split(rows), targets.split(rows), strict=True):
            logits = torch.addmm(self.bias, block, self.weight.T, out=buffer[: len(block)])
            parts.append(torch.log_softmax(logits, 1, out=logits).gather(1, wanted[:, None]))
        return -torch.cat(parts)[:, 0]


def _block_rows(weight: Tensor, rows: int) -> int:
    """Equal blocks: in cache for a small vocabulary, yet tall enough to repay reading a large one's weights."""
    most = 8192 if weight.is_cuda else 320 if len(weight) < 8192 else 1024
    blocks = -(-rows // most)
    return -(-rows // blocks)


class _CrossEntropy(torch.autograd.Function):
    """The loss and its gradients in one pass: logits become probabilities, then their own gradient, in place."""

    @staticmethod
    def forward(
        ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, precision: torch.dtype
    ) -> Tensor:
        exact = states.dtype
        if precision != torch.float32:
            states, weight, bias = states.to(precision), weight.to(precision), bias.to(precision)
        rows = _block_rows(weight, len(states))
        buffer = states.new_empty(rows, len(weight))
        d_states, d_weight, d_bias = (
            torch.empty_like(states),
            torch.empty_like(weight),
            torch.zeros_like(bias),
        )
        likelihoods = []
        for start in range(0, len(states), rows):
            block, wanted = states[start : start + rows], targets[start : start + rows, None]
            logits = torch.addmm(bias, block, weight.T, out=buffer[: len(block)])
            error = torch.softmax(logits, 1, out=logits)
            likelihoods.append(error.gather(1, wanted))
            error.scatter_(1, wanted, likelihoods[-1] - 1)
            torch.mm(error, weight, out=d_states[start : start + rows])
            d_weight.addmm_(error.T, block, beta=min(start, 1))
            d_bias += error.sum(0)
        ctx.save_for_backward(d_states, d_weight, d_bias)
        # The floor keeps an underflow from passing for divergence. The gradients do not go through it.
        return -torch.cat(likelihoods).to(exact).clamp_min(torch.finfo(exact).tiny).log().sum()

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        return (*(gradient.to(outer.dtype) * outer for gradient in ctx.saved_tensors), None, None)
