"""BRIO (Liu et al. 2022): rank a frozen model's candidates as the reward does, and keep some likelihood.

The candidates come from a plain beam, where the authors use a diverse one.
"""

from dataclasses import dataclass

from exposure_bias import Loss, Method, Reward, Step, Teacher


@dataclass(frozen=True)
class Brio(Method):
    reward: Reward = "rouge"
    generator: Teacher | None = None  # by default the model as it began
    candidates: int = 8
    margin: float = 0.001  # for each place between two candidates
    length_penalty: float = 2.0
    weight: float = 100  # of the ranking loss

    def loss(self, step: Step) -> Loss:
        own = step.by(self.generator).beam(self.candidates)
        lengths = own.by_sentence(own.gold >= 0)
        scores = own.by_sentence(own.log_probs(own.gold, own.gold)) / lengths**self.length_penalty
        values = own.rewards(self.reward)
        rewards = scores.new_tensor(values)
        beats = (own.origin[:, None] == own.origin) & (rewards[:, None] > rewards)
        ranks = beats.sum(0)
        ranking = (beats * (scores - scores[:, None] + self.margin * (ranks - ranks[:, None])).relu()).sum()
        likelihood = step.loss(step.gold, step.gold, 1 / step.by_sentence(step.gold >= 0)[step.sentence])
        return Loss(likelihood.total + self.weight * ranking, own.reward_counters(values))
