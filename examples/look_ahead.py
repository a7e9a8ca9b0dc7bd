"""A method with parameters of its own: a second output layer that predicts the word after the next."""

from dataclasses import dataclass

from torch import nn

from exposure_bias import Loss, Method, Step


@dataclass(frozen=True)
class LookAhead(Method):
    weight: float = 0.3

    def make_module(self, hidden: int, symbols: int) -> nn.Module:
        return nn.Linear(hidden, symbols)

    def loss(self, step: Step) -> Loss:
        likelihood = step.loss(context=step.gold, targets=step.gold)
        goes_on = step.gold != 0  # after the end symbol there is nothing to predict
        following = step.padded(step.gold)[step.sentence[goes_on], step.position[goes_on] + 1]
        logits = step.module(step.states(context=step.gold)[goes_on])
        ahead = nn.functional.cross_entropy(logits, following, reduction="sum")
        return Loss(
            likelihood.total + self.weight * ahead, likelihood.counters | {"ahead_nll": (ahead, len(following))}
        )
