"""Adam with PyTorch's defaults and its fused kernel.

`torch.optim.Adam` imports the compiler when it is made, which adds two seconds to every job. The
function behind it does not.
"""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor
from torch.optim.adam import adam


class Adam:
    def __init__(self, parameters: Iterable[Tensor], learning_rate: float):
        self.parameters, self.learning_rate = list(parameters), learning_rate
        # For each parameter: the mean of its gradient, the mean of the square, and the number of steps.
        self.state = [
            (torch.zeros_like(value), torch.zeros_like(value), value.new_zeros((), dtype=torch.float32))
            for value in self.parameters
        ]

    @torch.no_grad()
    def step(self) -> None:
        rows = zip(self.parameters, self.state, strict=True)
        used = [(value, value.grad, *state) for value, state in rows if value.grad is not None]
        values, gradients, means, squares, steps = map(list, zip(*used, strict=True))
        settings: dict[str, Any] = {"beta1": 0.9, "beta2": 0.999, "eps": 1e-8, "weight_decay": 0, "amsgrad": False}
        adam(
            values, gradients, means, squares, [], steps, fused=True, maximize=False, lr=self.learning_rate, **settings
        )

    def state_dict(self) -> dict[str, Any]:
        return {"state": self.state}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        self.state = [
            tuple(part.to(value.device) for part in state)
            for value, state in zip(self.parameters, state_dict["state"], strict=True)
        ]
