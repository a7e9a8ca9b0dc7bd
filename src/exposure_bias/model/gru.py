"""A GRU over unpadded batches."""

from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from exposure_bias.data.batches import Batch


class GRU(nn.GRU):
    """One layer of `nn.GRU`. On a GPU cuDNN runs it; on a CPU `_Recurrence` does, in about half of torch's time."""

    weight_ih_l0: Tensor
    weight_hh_l0: Tensor
    bias_ih_l0: Tensor
    bias_hh_l0: Tensor

    def over(self, batch: Batch, inputs: Tensor, first: Tensor) -> Tensor:
        """Inputs [N, D] and first states [B, H] to the state after each input, [N, H]."""
        first = first.index_select(0, batch.order)
        if inputs.is_cuda:
            return self(PackedSequence(inputs, torch.tensor(batch.sizes)), first[None])[0].data
        gates = nn.functional.linear(inputs, self.weight_ih_l0, self.bias_ih_l0)
        return _Recurrence.apply(gates, first, self.weight_hh_l0, self.bias_hh_l0, batch)

    def step(self, inputs: Tensor, state: Tensor) -> Tensor:
        return torch.gru_cell(inputs, state, self.weight_ih_l0, self.weight_hh_l0, self.bias_ih_l0, self.bias_hh_l0)


class _Recurrence(torch.autograd.Function):
    """The recurrence, with all that does not depend on the step before moved out of the two loops.

    r, u = sigmoid(x_ru + W_ru h)    n = tanh(x_n + r * W_n h)    h' = (1 - u) * n + u * h
    """

    @staticmethod
    def forward(ctx: Any, inputs: Tensor, first: Tensor, weight: Tensor, bias: Tensor, batch: Batch) -> Tensor:
        size = first.shape[1]
        gates, mixed = inputs.clone(), torch.empty_like(inputs)  # [N, 3H]: (r, u, n), and W h
        states = inputs.new_empty(len(inputs), size)
        columns = (
            *gates.split(2 * size, 1),
            *gates.split(size, 1)[:2],
            mixed,
            *mixed.split(2 * size, 1),
            states,
        )
        state, transposed = first, weight.T.contiguous()
        for ru, n, r, u, wh, wh_ru, wh_n, out in zip(*(c.split(batch.sizes) for c in columns), strict=True):
            state = state[: len(out)]
            torch.addmm(bias, state, transposed, out=wh)
            ru.add_(wh_ru).sigmoid_()
            n.addcmul_(r, wh_n).tanh_()
            state = torch.lerp(n, state, u, out=out)
        ctx.save_for_backward(gates, mixed, states, first, weight)
        ctx.batch = batch
        return states

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor, Tensor, Tensor, None]:
        gates, mixed, states, first, weight = ctx.saved_tensors
        sizes, size = ctx.batch.sizes, first.shape[1]
        r, u, n = gates.split(size, 1)
        before = torch.cat([first, states.index_select(0, ctx.batch.previous)])
        by_n = (1 - u) * (1 - n * n)
        by_wh_n = by_n * r
        # [N, 3, H]: dh'/d(W h) for now. The loop multiplies in the gradient of h'.
        d_mixed = torch.stack([by_wh_n * (1 - r) * mixed[:, 2 * size :], (before - n) * u * (1 - u), by_wh_n], 1)
        d_states, d_first = outer.clone(memory_format=torch.contiguous_format), torch.zeros_like(first)
        d_steps = d_states.split(sizes)
        steps = zip(d_steps, (d_first, *d_steps[:-1]), d_mixed.split(sizes), u.split(sizes), strict=True)
        for d_state, d_before, d_wh, keep in reversed(list(steps)):
            d_wh.mul_(d_state[:, None])
            d_before[: len(d_state)].addcmul_(d_state, keep).addmm_(d_wh.flatten(1), weight)
        d_mixed = d_mixed.flatten(1)
        d_inputs = torch.cat([d_mixed[:, : 2 * size], d_states * by_n], 1)
        return d_inputs, d_first, d_mixed.T @ before, d_mixed.sum(0), None
