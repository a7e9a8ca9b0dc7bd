"""The output layer, where nearly all the arithmetic is."""

from collections.abc import Callable
from functools import partial
from itertools import count
from typing import Any

import torch
from torch import Tensor, nn

from exposure_bias.modeling.kernels.parts import running_total, scaled
from exposure_bias.modeling.kernels.products import (
    HAS_AVX512,
    TILE,
    aligned,
    in_tiles,
    layer,
    linear,
    packed,
    weight_gradient,
)
from exposure_bias.modeling.kernels.runtime import distinct_writes

LOGITS_AT_ONCE = 2**24

# A weight for each token, or a function from any tokens' probabilities to their weights.
Weights = Tensor | Callable[[Tensor], Tensor]


class Output(nn.Linear):
    """A linear layer and a full softmax. It works through the rows in blocks, and in place."""

    precision = torch.float32  # of the products in `loss` and `training_logits`, and of the gradient of `log_probs`
    off_centre = False  # whether all logits share a large offset, as GPT-2's do, which bfloat16 would round coarsely

    @classmethod
    def sharing(cls, layer: nn.Linear) -> "Output":
        """With the very weights of a pretrained layer. If that has no bias, this one's stays zero."""
        output = cls(layer.in_features, layer.out_features, device="meta")
        output.weight, output.bias, output.off_centre = layer.weight, layer.bias, True
        if layer.bias is None:
            output.bias = nn.Parameter(layer.weight.new_zeros(layer.out_features), requires_grad=False)
        return output

    def forward(self, input: Tensor) -> Tensor:
        """[..., H] to logits [..., V], at full precision."""
        return layer(input, self.weight, self.bias)

    def loss(
        self, states: Tensor, targets: Tensor, repeats: Tensor | None = None, weights: Weights | None = None
    ) -> Tensor:
        """The sum of -weight * log p(target), for training.

        Each state predicts one target. On a CPU and without `weights`, it may predict the next `repeats` of them.
        """
        self.bias.detach().index_select(0, targets)  # refuses a negative id, which indexing would count from the end
        return _CrossEntropy.apply(states, self._centred(), self.bias, targets, repeats, self.precision, weights)

    def log_probs(self, states: Tensor, targets: Tensor) -> Tensor:
        """[N] each log p(target), at full precision, for a loss that is not their weighted sum."""
        self.bias.detach().index_select(0, targets)
        if not torch.is_grad_enabled():
            return -self.nll(states, targets)
        (reduced,) = _reduced(self.precision, self._centred().detach())
        return _LogProbabilities.apply(states, self.weight, self.bias, targets, reduced)

    def smoothed_loss(self, states: Tensor, targets: Tensor, smoothing: float, weights: Weights | None) -> Tensor:
        """`loss`, where each target gives up a share of its weight to all symbols evenly."""
        seen: list[Tensor] = []

        def noting(likelihoods: Tensor) -> Tensor:
            assert callable(weights)
            seen.append(weights(likelihoods))
            return seen[-1]

        total = self.loss(states, targets, weights=noting if callable(weights) else weights)
        factors = torch.cat(seen) if callable(weights) else 1 if weights is None else weights
        return total + smoothing * (factors * self.lead(states, targets)).sum()

    def lead(self, states: Tensor, targets: Tensor) -> Tensor:
        """[N] each target's logit minus the mean logit. Label smoothing adds its share of this to -log p(target)."""
        return self.at(states, targets) - states @ self.weight.mean(0) - self.bias.mean()

    def at(self, states: Tensor, words: Tensor) -> Tensor:
        """States [..., H] to the logits of single words [...]."""
        weights = nn.functional.embedding(words, self.weight)
        return (states * weights).sum(-1) + self.bias.gather(0, words.flatten()).view_as(words)

    def blocks(self, tokens: int) -> list[slice]:
        """For a loss that needs several tables of the size of its logits."""
        size = max(TILE, (LOGITS_AT_ONCE if self.weight.is_cpu else 4 * LOGITS_AT_ONCE) // self.out_features)
        return [slice(first, first + size) for first in range(0, tokens, size)]

    def _centred(self) -> Tensor:
        """The softmax is the same with any one vector taken from every row."""
        if self.precision == torch.float32 or not self.off_centre:
            return self.weight
        return self.weight - self.weight.detach().mean(0)

    @torch.no_grad()
    def repeated(self) -> Callable[[Tensor], Tensor]:
        """`forward` for states [R, H] without a gradient, for many calls while the weights stay as they are."""
        return partial(linear, weight=packed(self.weight), bias=self.bias.detach())

    @torch.no_grad()
    def training_weights(self) -> tuple[Tensor, Tensor]:
        """The weight and the bias as `loss` would use them now. They may have more symbols, of probability zero."""
        return aligned(*_reduced(self.precision, self._centred(), self.bias))

    @torch.no_grad()
    def training_logits(self) -> Callable[[Tensor], Tensor]:
        """A function from states to the logits that `loss` would see now, without a gradient."""
        if self.precision == torch.float32:
            return self.repeated()
        weight, bias = self.training_weights()
        weight = packed(weight)
        return lambda states: linear(states.to(bias.dtype), weight, bias)[:, : self.out_features].to(states.dtype)

    @torch.no_grad()
    def nll(self, states: Tensor, targets: Tensor) -> Tensor:
        """[N] each -log p(target), at full precision and without a gradient."""
        rows, parts = _block_rows(self.weight, len(states), wide=256), []  # with one product a block, small ones repay
        logits_of = self.repeated() if rows < len(states) else self
        for block, wanted in zip(states.split(rows), targets.split(rows), strict=True):
            logits = logits_of(block)
            parts.append(torch.log_softmax(logits, 1, out=logits).gather(1, wanted[:, None]))
            del logits  # so that the next block takes the same memory
        return -torch.cat(parts)[:, 0]


def _reduced(precision: torch.dtype, *tensors: Tensor) -> list[Tensor]:
    return [tensor if precision == torch.float32 else tensor.to(precision) for tensor in tensors]


def _block_rows(weight: Tensor, rows: int, wide: int = 1024) -> int:
    """Equal blocks: in cache for a small vocabulary, yet tall enough to repay reading a large one's weights."""
    most = 8192 if not weight.is_cpu else 320 if len(weight) < 8192 else wide
    blocks = -(-rows // most)
    return TILE * -(-rows // (TILE * blocks))


class _LayerGradients:
    """Those of the weight and the bias, over blocks of rows. A bias is the weight of an input that is always 1."""

    def __init__(self, ctx: Any, weight: Tensor):
        self.is_needed = any(ctx.needs_input_grad[1:3])  # under LoRA both are frozen
        self.has_bias, (self.symbols, self.units) = ctx.needs_input_grad[2], weight.shape
        self.total: Tensor | None = None
        self._running = None if self.has_bias or HAS_AVX512 else running_total(weight)

    def add(self, error: Tensor, states: Tensor, factors: Tensor | None = None) -> None:
        """`error` [R, V] times `factors` [R] is the gradient of the logits."""
        if self.is_needed:
            # One column would do, but many stay aligned.
            inputs = nn.functional.pad(states, (0, TILE), value=1) if self.has_bias else states
            inputs = (inputs if factors is None else inputs * factors[:, None]).to(error.dtype)
            if self._running is not None and self._running.dtype == error.dtype:
                self._running.addmm_(error.T, inputs)
            else:
                part = weight_gradient(error, inputs)
                self.total = part if self.total is None else self.total.add_(part)

    def apart(self) -> tuple[Tensor | None, Tensor | None]:
        if self.total is None:
            return None, None
        total = self.total[: self.symbols]
        return (total[:, : self.units], total[:, self.units]) if self.has_bias else (total, None)


class _CrossEntropy(torch.autograd.Function):
    """The loss and its gradients in one pass: logits become probabilities, then their own gradient, in place."""

    @staticmethod
    def forward(
        ctx: Any,
        states: Tensor,
        weight: Tensor,
        bias: Tensor,
        targets: Tensor,
        repeats: Tensor | None,
        precision: torch.dtype,
        weights: Weights | None,
    ) -> Tensor:
        exact, size, d_layer = states.dtype, _block_rows(weight, len(states)), _LayerGradients(ctx, weight)
        # For a few rows the gradient of the logits is smaller than the weight's, which can then wait.
        ctx.waits = d_layer.is_needed and not d_layer.has_bias and len(states) <= min(size, weight.shape[1])
        kept: list[Tensor | None] = [weight]
        states, weight, bias = _reduced(precision, states, weight, bias)
        weight, bias = aligned(weight, bias)
        d_states: list[Tensor] = []
        losses: list[Tensor] = []
        for first, block in zip(count(0, size), in_tiles(states).split(size)):
            counts = None if repeats is None else repeats[first : first + size]
            wanted, targets = targets.tensor_split([size if counts is None else int(counts.sum())])
            error = linear(block, weight, bias)
            # The floor keeps an underflow from passing for divergence. The gradients do not go through it.
            likelihoods = _to_gradient(error, wanted, counts, exact).clamp_min(torch.finfo(exact).tiny)
            losses.append(-likelihoods.log())
            d_states.append(linear(error, weight.T))  # first, since oneDNN copies the weight for a moment
            factors = None
            if weights is not None:  # they go into the narrow factor of each product
                factors = weights[first : first + size] if isinstance(weights, Tensor) else weights(likelihoods)
                losses[-1] *= factors
                factors = in_tiles(factors)
                d_states[-1] = d_states[-1] * factors[:, None]
            if ctx.waits:
                kept += error, block, factors
            else:
                d_layer.add(error, block, factors)
            del error
        ctx.save_for_backward(torch.cat(d_states)[: len(states)], *(kept if ctx.waits else d_layer.apart()))
        return torch.cat(losses).sum()

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        if not ctx.waits:
            return *scaled(ctx.saved_tensors, outer), None, None, None, None
        d_states, weight, error, block, factors = ctx.saved_tensors
        factors = outer.expand(len(block)) if factors is None else outer * factors
        (d_layer := _LayerGradients(ctx, weight)).add(error, block, factors)
        return *scaled([d_states], outer), *d_layer.apart(), None, None, None, None


class _LogProbabilities(torch.autograd.Function):
    """It keeps one table of the size of the logits, where autograd would make four.

    `reduced` is the weight in the precision of the gradient's products.
    """

    @staticmethod
    def forward(ctx: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor, reduced: Tensor) -> Tensor:
        size, found, errors = _block_rows(weight, len(states)), [], []
        laid_out = packed(weight) if size < len(states) else weight
        for block, wanted in zip(states.split(size), targets[:, None].split(size), strict=True):
            logits = linear(block, laid_out, bias)
            behind = logits.gather(1, wanted) - logits.amax(1, keepdim=True)  # the likeliest p cannot underflow
            found.append(behind + torch.softmax(logits, 1, out=logits).amax(1, keepdim=True).log())
            with distinct_writes():
                error = logits.scatter_(1, wanted, found[-1].expm1())  # softmax - one-hot
            errors.append(error.to(reduced.dtype))
        ctx.save_for_backward(states, weight, bias, targets, reduced, *errors)
        return torch.cat(found)[:, 0]

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        states, weight, bias, targets, reduced, *errors = ctx.saved_tensors
        if torch.is_grad_enabled():  # a second derivative has to go through the table too
            log_p = nn.functional.linear(states, weight, bias).log_softmax(1)
            error = (nn.functional.one_hot(targets, len(weight)) - log_p.exp()) * outer[:, None]
            return error @ weight, error.T @ states, error.sum(0), None, None
        size, d_layer, d_states = len(errors[0]), _LayerGradients(ctx, weight), []
        for error, block, factors in zip(errors, states.split(size), (-outer).split(size), strict=True):
            d_layer.add(error, block, factors)
            d_states.append(linear(error, reduced.T))
        return -outer[:, None] * torch.cat(d_states), *d_layer.apart(), None, None


def _to_gradient(logits: Tensor, targets: Tensor, counts: Tensor | None, exact: torch.dtype) -> Tensor:
    """Overwrite each row with count * softmax - its targets' one-hot rows, and return every p(target).

    Without `counts`, each is 1. The rows that fill the last tile predict nothing.
    This indexes, because `scatter_` takes the whole of a bfloat16 tensor through float32.
    """
    rows = torch.arange(len(targets), device=logits.device) if counts is None else torch.repeat_interleave(counts)
    likelihoods = torch.softmax(logits, 1, out=logits)[rows, targets].to(exact)
    logits[len(targets if counts is None else counts) :].zero_()
    at_targets = likelihoods - 1
    if counts is not None:
        _, kinds, copies = (rows * logits.shape[1] + targets).unique(return_inverse=True, return_counts=True)
        repeated = (counts != 1).nonzero()[:, 0]
        logits[repeated] *= counts[repeated, None]
        at_targets = counts[rows] * likelihoods - copies[kinds]
    with distinct_writes():
        logits[rows, targets] = at_targets.to(logits.dtype)
    return likelihoods
