"""A GRU over unpadded batches."""

from typing import Any

import torch
from torch import Tensor, nn

from exposure_bias.modeling.kernels import products
from exposure_bias.modeling.kernels.batches import Batch


class GRU(nn.GRU):
    """One layer of `nn.GRU`. On a GPU cuDNN runs it; on a CPU `_Recurrence` does, in about half of torch's time."""

    weight_ih_l0: Tensor
    weight_hh_l0: Tensor
    bias_ih_l0: Tensor
    bias_hh_l0: Tensor

    def over(self, batch: Batch, embedding: nn.Embedding, words: Tensor, first: Tensor) -> Tensor:
        """Words [N] and first states [B, H] to the state after each word, [N, H]."""
        if not words.is_cpu:
            return self.over_inputs(batch, embedding(words), first)
        distinct, rows = words.unique(return_inverse=True)  # well under half of them
        return self._on_cpu(batch, embedding(distinct), rows, first)

    def over_inputs(self, batch: Batch, inputs: Tensor, first: Tensor) -> Tensor:
        """The same for inputs [N, E] that differ from token to token, as under dropout."""
        if inputs.is_cpu:
            return self._on_cpu(batch, inputs, torch.arange(len(inputs), device=inputs.device), first)
        return self(batch.padded(inputs).transpose(0, 1), first[None])[0][batch.position, batch.sentence]

    def _on_cpu(self, batch: Batch, inputs: Tensor, rows: Tensor, first: Tensor) -> Tensor:
        table, first = (
            nn.functional.linear(inputs, self.weight_ih_l0, self.bias_ih_l0),
            first.index_select(0, batch.order),
        )
        return _Recurrence.apply(table, rows, first, self.weight_hh_l0, self.bias_hh_l0, batch)

    def step(self, inputs: Tensor, state: Tensor) -> Tensor:
        return torch.gru_cell(inputs, state, self.weight_ih_l0, self.weight_hh_l0, self.bias_ih_l0, self.bias_hh_l0)


class _Recurrence(torch.autograd.Function):
    """The recurrence, with all that does not depend on the step before moved out of the two loops.

    r, u = sigmoid(x_ru + W_ru h)    n = tanh(x_n + r * W_n h)    h' = (1 - u) * n + u * h
    """

    @staticmethod
    def forward(
        ctx: Any, table: Tensor, rows: Tensor, first: Tensor, weight: Tensor, bias: Tensor, batch: Batch
    ) -> Tensor:
        size, gates = first.shape[1], table.index_select(0, rows)  # [N, 3H]: x for now, and then (r, u, n)
        mixed, states = [], gates.new_empty(len(gates), size)  # W_n h, and h'
        columns = *gates.split(2 * size, 1), *gates.split(size, 1)[:2], states
        state, packed = first, products.packed(weight)
        for ru, n, r, u, out in zip(*(column.split(batch.sizes) for column in columns), strict=True):
            state = state[: len(out)]
            wh_ru, wh_n = products.linear(state, packed, bias).split_with_sizes([2 * size, size], 1)
            ru.add_(wh_ru).sigmoid_()
            n.addcmul_(r, wh_n).tanh_()
            state = torch.lerp(n, state, u, out=out)
            mixed.append(wh_n)
        ctx.save_for_backward(rows, gates, torch.cat(mixed), states, first, weight)
        ctx.batch, ctx.distinct = batch, len(table)
        return states

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        rows, gates, mixed, states, first, weight = ctx.saved_tensors
        sizes, size = ctx.batch.sizes, first.shape[1]
        r, u, n = gates.split(size, 1)
        before = torch.cat([first, states.index_select(0, ctx.batch.previous)])
        by_n = torch.ops.aten.tanh_backward(1 - u, n)  # (1 - u) * (1 - n * n)
        # [N, 3, H]: dh'/d(W h) for now. The loop multiplies in the gradient of h'.
        d_mixed = gates.new_empty(len(gates), 3, size)
        torch.ops.aten.sigmoid_backward(by_n * mixed, r, grad_input=d_mixed[:, 0])
        torch.ops.aten.sigmoid_backward(before - n, u, grad_input=d_mixed[:, 1])
        torch.mul(by_n, r, out=d_mixed[:, 2])
        d_states, d_first = outer.clone(memory_format=torch.contiguous_format), torch.zeros_like(first)
        d_steps, packed = d_states.split(sizes), products.packed(weight.T)
        steps = zip(d_steps, (d_first, *d_steps[:-1]), d_mixed.split(sizes), u.split(sizes), strict=True)
        for d_state, d_before, d_wh, keep in reversed(list(steps)):
            d_wh.mul_(d_state[:, None])
            d_before[: len(d_state)].addcmul_(d_state, keep).add_(products.linear(d_wh.flatten(1), packed))
        d_mixed = d_mixed.flatten(1)
        d_weight, d_bias = products.weight_gradient(d_mixed, before), d_mixed.sum(0)
        torch.mul(d_states, by_n, out=d_mixed[:, 2 * size :])  # which makes it the gradient of x
        d_table = gates.new_zeros(ctx.distinct, 3 * size).index_add_(0, rows, d_mixed)
        return d_table, None, d_first, d_weight, d_bias, None
