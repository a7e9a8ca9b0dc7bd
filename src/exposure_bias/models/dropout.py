"""Dropout with random numbers of its own."""

import torch
from torch import Tensor, nn


class Dropout(nn.Module):
    """A method's draws do not disturb its masks, so rows with one seed stay paired."""

    def __init__(self, rate: float):
        super().__init__()
        self.rate = rate
        self.generator: torch.Generator | None = None  # set for each training step

    @property
    def active(self) -> bool:
        return self.training and self.rate > 0

    def forward(self, values: Tensor) -> Tensor:
        if not self.active:
            return values
        kept = torch.rand(values.shape, generator=self.generator, device=values.device) >= self.rate
        return values * kept / (1 - self.rate)
