"""Updating the weights with PyTorch's fused kernels.

These are called through its functional interface. Its optimiser classes import its compiler, which takes a second.
"""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.optim.adagrad import adagrad
from torch.optim.adamw import adamw

from exposure_bias.modeling.training.settings import TrainingSettings

State = dict[int, dict[str, Tensor]]  # by the number of each weight, as in the `state_dict` of PyTorch's classes

_MOMENTS = {"adamw": ("exp_avg", "exp_avg_sq"), "adagrad": ("sum",)}


@dataclass(frozen=True)
class _Group:
    weights: dict[int, Tensor]  # by their numbers
    rate: float


class Optimizer:
    """The decay is AdamW's: each step shrinks the weights by the learning rate times `weight_decay`."""

    def __init__(self, model: nn.Module, output: nn.Module, settings: TrainingSettings):
        apart: list[Tensor] = list(output.parameters()) if settings.output_learning_rate else []
        others: list[Tensor] = [weight for weight in model.parameters() if weight not in set(apart)]
        self.weights, self._kind, self._decay = others + apart, settings.optimizer, settings.weight_decay
        self._groups = [
            _Group(dict(enumerate(others)), settings.learning_rate),
            _Group(dict(enumerate(apart, len(others))), settings.output_learning_rate or 0),
        ]
        # Not every supported PyTorch has Adagrad fused for CUDA.
        self._is_fused = self._kind == "adamw" or self.weights[0].is_cpu
        self.rate_factor = 1.0  # of the schedule
        self.state: State = {}

    @torch.no_grad()
    def step(self, sentences: int, clip: float) -> Tensor:
        """Average the gradients over `sentences`, clip their norm and update. Returns the norm before clipping."""
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        norm = torch.nn.utils.get_total_norm(gradients) / sentences
        divisor = sentences * ((norm.float() + 1e-6) / clip).clamp_min(1)
        if not self._is_fused:  # a fused kernel divides on the way, which spares a pass
            for gradient in gradients:
                gradient.div_(divisor)
        for group in self._groups:
            if moved := {number: weight for number, weight in group.weights.items() if weight.grad is not None}:
                self._update(moved, group.rate * self.rate_factor, divisor)
        return norm

    def _update(self, moved: dict[int, Tensor], rate: float, divisor: Tensor) -> None:
        weights, states = list(moved.values()), [self._state_of(number) for number in moved]
        gradients = [weight.grad for weight in weights if weight.grad is not None]
        steps, *moments = ([state[name] for state in states] for name in ("step", *_MOMENTS[self._kind]))
        if self._kind == "adamw":
            adamw(
                weights,
                gradients,
                exp_avgs=moments[0],
                exp_avg_sqs=moments[1],
                max_exp_avg_sqs=[],
                state_steps=steps,
                fused=True,
                grad_scale=divisor,
                amsgrad=False,
                beta1=0.9,
                beta2=0.999,
                lr=rate,
                weight_decay=self._decay,
                eps=1e-8,
                maximize=False,
            )
        else:
            adagrad(
                weights,
                gradients,
                state_sums=moments[0],
                state_steps=steps,
                fused=self._is_fused or None,  # None, unlike False, leaves it the kernels for many tensors
                grad_scale=divisor if self._is_fused else None,
                lr=rate,
                weight_decay=0,
                lr_decay=0,
                eps=1e-10,
                maximize=False,
            )

    def _state_of(self, number: int) -> dict[str, Tensor]:
        if number not in self.state:
            weight = self.weights[number]
            steps = torch.zeros((), dtype=torch.float32, device=weight.device if self._is_fused else "cpu")
            self.state[number] = {"step": steps, **{name: torch.zeros_like(weight) for name in _MOMENTS[self._kind]}}
        return self.state[number]

    def forget(self) -> None:
        self.state.clear()

    def restore(self, state: State) -> None:
        """Take over the `state` of another one, from any device."""
        self.forget()
        for number, values in state.items():
            for name, value in self._state_of(number).items():
                value.copy_(values[name])

    def sums(self, weights: list[Tensor]) -> State:
        """Adagrad's state, by the place of each of these weights."""
        numbers = {weight: number for number, weight in enumerate(self.weights)}
        return {place: self._state_of(numbers[weight]) for place, weight in enumerate(weights)}

    def carry_on(self, weights: list[Tensor], stored: State) -> None:
        """Take over what `sums` gave. From zero, Adagrad's first steps move every weight by the whole rate."""
        for place, state in self.sums(weights).items():
            state["sum"].copy_(stored[place]["sum"])
