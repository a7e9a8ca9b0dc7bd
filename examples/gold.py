"""GOLD (Pang and He 2021): weight each gold word by its probability under a lagging copy, and by its return.

With `horizon: 0` every return is 1, which is their GOLD-delta. Otherwise it is GOLD-s: the sum of the next words'
probabilities under the model as it began. Start from a row that was trained by likelihood.
"""

from dataclasses import dataclass

from torch.nn.functional import pad

from exposure_bias import Loss, Method, Step


@dataclass(frozen=True)
class Gold(Method):
    floor: float = 0.1  # of the weights
    horizon: int = 5  # words
    lag: int = 100  # steps between two copies

    def loss(self, step: Step) -> Loss:
        gold = step.gold
        if step.number % self.lag == 0:
            step.snapshot("lagging")
        weights = step.by("lagging").log_probs(gold, gold).exp().clamp_min(self.floor)
        if self.horizon:
            rewards = step.padded(step.by(None).log_probs(gold, gold).exp())
            returns = pad(rewards, (0, self.horizon - 1)).unfold(1, self.horizon, 1).sum(2)
            weights = weights * returns[step.sentence, step.position]
        return step.loss(gold, gold, weights)
