"""An exponential average of the weights, which is what gets evaluated and saved."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import Tensor

from exposure_bias.modeling.models.sentence import SentenceModel
from exposure_bias.modeling.training.settings import LoopSettings

LAG = 0.05  # as a share of the steps so far


class WeightAverage:
    """After n steps it is sum_i decay^(n - i) w_i / sum_i decay^(n - i), so the untrained weights do not count.

    With a decay of 0 that is the latest weights, and nothing is stored. With `auto`, the newest weights get a
    larger share for as long as the average would otherwise lag by more than `LAG`.
    """

    def __init__(self, model: SentenceModel, settings: LoopSettings):
        decay, stored = settings.average_decay, model.to_store()
        self.decay, self.keeps_up = decay, settings.average == "auto"
        self.weights: list[Tensor] = (
            [value for name, value in model.named_parameters() if name in stored] if decay else []
        )
        self.values = [weight.detach().clone() for weight in self.weights]

    @torch.no_grad()
    def update(self, steps: int) -> None:
        if self.values:
            share = (1 - self.decay) / (1 - self.decay**steps)
            if self.keeps_up:
                share = max(share, 1 / (1 + LAG * (steps - 1)))
            torch._foreach_lerp_(self.values, self.weights, share)

    @torch.no_grad()
    def restore(self, saved: list[Tensor]) -> None:
        for value, other in zip(self.values, saved, strict=True):
            value.copy_(other)

    @contextmanager
    def in_model(self) -> Iterator[None]:
        self._swap()
        try:
            yield
        finally:
            self._swap()

    @torch.no_grad()
    def _swap(self) -> None:
        for weight, value in zip(self.weights, self.values, strict=True):
            held = weight.clone()
            weight.copy_(value)  # in place, since cuDNN keeps a recurrent layer's weights in one block
            value.copy_(held)
