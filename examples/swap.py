"""Replace some of the words that the model reads, and still predict the true ones."""

from dataclasses import dataclass

import torch

from exposure_bias import Loss, Method, Step


@dataclass(frozen=True)
class Swap(Method):
    rate: float

    def loss(self, step: Step) -> Loss:
        shuffled = step.gold[torch.randperm(len(step.gold))]
        context = torch.where(step.coins(self.rate), shuffled, step.gold)
        return step.loss(context=context, targets=step.gold)
