"""Adam and Adagrad, by PyTorch's own fused functions and with its defaults.

The classes in `torch.optim` import the compiler when they are made, which adds two seconds to every job. And the
functions can scale the gradients on the way, which spares clipping a pass over them.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adagrad import adagrad
from torch.optim.adam import adam


class Optimizer(ABC):
    def __init__(self, *groups: tuple[Iterable[Tensor], float]):
        """Each group is some parameters and their learning rate."""
        self.groups, self.rates = [list(values) for values, _ in groups], [rate for _, rate in groups]
        self.state = [[self._fresh(value) for value in values] for values in self.groups]

    @abstractmethod
    def _fresh(self, value: Tensor) -> list[Tensor]:
        """A parameter's first state: its count of steps, and then its sums."""

    @torch.no_grad()
    def step(self, sentences: int, clip: float) -> Tensor:
        """Average the gradients over `sentences`, clip their norm and update. Returns the norm before clipping."""
        gradients = [value.grad for values in self.groups for value in values if value.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients) / sentences
        divisor = sentences * ((norm.float() + 1e-6) / clip).clamp_min(1)
        for values, states, rate in zip(self.groups, self.state, self.rates, strict=True):
            used = [(v, v.grad, *state) for v, state in zip(values, states, strict=True) if v.grad is not None]
            if used:
                self._update([list(column) for column in zip(*used, strict=True)], rate, divisor)
        return norm

    @abstractmethod
    def _update(self, columns: list[list[Tensor]], rate: float, divisor: Tensor) -> None:
        """`columns` holds the parameters, their gradients and then each part of their states."""

    @torch.no_grad()
    def restore(self, saved: list[list[list[Tensor]]]) -> None:
        """Take over another's `state`, from any device."""
        for states, others in zip(self.state, saved, strict=True):
            for state, other in zip(states, others, strict=True):
                for tensor, value in zip(state, other, strict=True):
                    tensor.copy_(value)


class Adam(Optimizer):
    def _fresh(self, value: Tensor) -> list[Tensor]:
        return [value.new_zeros((), dtype=torch.float32), torch.zeros_like(value), torch.zeros_like(value)]

    def _update(self, columns: list[list[Tensor]], rate: float, divisor: Tensor) -> None:
        values, gradients, steps, means, squares = columns
        fixed: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "amsgrad": False, "weight_decay": 0}
        fixed |= {"maximize": False, "fused": True}
        adam(values, gradients, means, squares, [], steps, lr=rate, grad_scale=divisor, **fixed)


class Adagrad(Optimizer):
    def _fresh(self, value: Tensor) -> list[Tensor]:
        return [torch.zeros((), device="cpu"), torch.zeros_like(value)]  # unfused, it reads the count on the host

    def _update(self, columns: list[list[Tensor]], rate: float, divisor: Tensor) -> None:
        values, gradients, steps, squares = columns
        fixed: dict[str, Any] = {"eps": 1e-10, "lr_decay": 0, "weight_decay": 0, "maximize": False}
        if divisor.is_cpu:
            adagrad(values, gradients, squares, steps, fused=True, lr=rate, grad_scale=divisor, **fixed)
        else:  # not every supported PyTorch has it fused for CUDA
            adagrad(values, [gradient.div_(divisor) for gradient in gradients], squares, steps, lr=rate, **fixed)
