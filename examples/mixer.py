"""A sequence-level reward in the manner of MIXER (Ranzato et al. 2016): likelihood first, and then REINFORCE too."""

from dataclasses import dataclass

from exposure_bias import Loss, Method, Step


def overlap(words: list[str], gold: list[str]) -> float:
    """The reward: the F1 score of the words that a sample shares with the gold sentence."""
    return 2 * len(set(words) & set(gold)) / max(1, len(set(words)) + len(set(gold)))


@dataclass(frozen=True)
class Mixer(Method):
    weight: float = 1.0
    warmup_epochs: float = 1.0

    def loss(self, step: Step) -> Loss:
        likelihood = step.loss(context=step.gold, targets=step.gold)
        if step.epoch < self.warmup_epochs:
            return likelihood
        own = step.sample()
        pairs = zip(own.words(own.gold), step.words(step.gold), strict=True)
        rewards = likelihood.total.new_tensor([overlap(words, gold) for words, gold in pairs])
        advantages = rewards - rewards.mean()
        reinforce = own.loss(context=own.gold, targets=own.gold, weights=advantages[own.sentence])
        counters = likelihood.counters | {"reward": (rewards.sum(), len(rewards))}
        return Loss(likelihood.total + self.weight * reinforce.total, counters)
