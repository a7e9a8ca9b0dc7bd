"""Dropout with random numbers of its own."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any

import torch
from torch import Generator, Tensor, nn


class Dropout(nn.Module):
    """A method's draws do not disturb its masks, so rows with one seed stay paired."""

    def __init__(self, rate: float):
        super().__init__()
        self.rate = rate
        self.generator: Generator | None = None  # seeded for each training step

    @property
    def active(self) -> bool:
        return self.training and self.rate > 0

    def seed(self, seed: int, device: torch.device) -> None:
        if self.active:
            if self.generator is None or self.generator.device != device:  # a CUDA graph holds on to its generator
                self.generator = Generator(device)
            self.generator.manual_seed(seed)

    def forward(self, values: Tensor) -> Tensor:
        if not self.active:
            return values
        kept = torch.rand(values.shape, generator=self.generator, device=values.device) >= self.rate
        return values * kept / (1 - self.rate)


class QuickDropout(Dropout):
    """It spends 16 random bits on a unit. On a CPU, a draw for each unit would take a tenth of a Transformer's step."""

    def forward(self, values: Tensor) -> Tensor:
        if not self.active:
            return values
        draws = torch.empty(-(-values.numel() // 4), dtype=torch.int64, device=values.device)
        bits = draws.random_(-(2**63), None, generator=self.generator).view(torch.int16)[: values.numel()]
        kept = bits.view_as(values) >= int(self.rate * 2**16) - 2**15
        return values * kept.to(values.dtype).div_(1 - self.rate)


class OwnRandomNumbers:
    """For torch's own dropout, which draws from the default generator. That one belongs to the method."""

    seed = 0  # set for each training step

    @contextmanager
    def in_use(self, device: torch.device, enabled: bool) -> Iterator[None]:
        with torch.random.fork_rng([device] if device.type == "cuda" else [], enabled=enabled):
            if enabled:
                self.seed += 1
                torch.manual_seed(self.seed)
            yield


@contextmanager
def in_mode(module: Any, training: bool) -> Iterator[None]:
    if module.training == training:
        yield
        return
    module.train(training)
    try:
        yield
    finally:
        module.train(not training)


def without_dropout(module: Any) -> AbstractContextManager[None]:
    return in_mode(module, training=False)


@contextmanager
def learning_without_dropout(module: Any) -> Iterator[None]:
    """The same with a gradient, which cuDNN's recurrent layers give only in training mode."""
    with without_dropout(module):
        for part in module.modules():
            if isinstance(part, nn.RNNBase) and not part.dropout:
                part.train()
        yield
