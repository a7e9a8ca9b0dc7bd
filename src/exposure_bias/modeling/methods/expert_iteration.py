"""Expert iteration (Zelikman et al. 2022; Dong et al. 2023).

    loss = the mean of -log p(y | x) over the distinct draws y that have their group's highest reward

Each input x gets `samples` draws. If they all have the same reward, and that is not above 0, it has no loss.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.modeling.methods.base import Loss, Method, Needs, Reward, check_samples

if TYPE_CHECKING:
    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class ExpertIteration(Method):
    needs = Needs(vectors=False, outputs=False, latent=False, by_main=True)

    reward: Reward
    samples: int = 8
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        check_samples(self.samples, self.max_tokens, least=1)

    def loss(self, step: Step) -> Loss:
        drawn = step.sample(k=self.samples, max_tokens=self.max_tokens)
        rewards, ids = drawn.rewards(self.reward), drawn.ids(drawn.gold)
        shares: dict[int, float] = {}  # of the draws that are learnt, by their numbers
        for start in range(0, len(ids), self.samples):
            group = rewards[start : start + self.samples]
            if (best := max(group)) > min(0, *group):
                distinct = {tuple(ids[at]): at for at, reward in enumerate(group, start) if reward == best}
                shares |= dict.fromkeys(distinct.values(), 1 / len(distinct))
        counters = drawn.reward_counters(rewards)
        counters["no_signal"] = len(step.origin) - len({at // self.samples for at in shares}), len(step.origin)
        shares = shares or {0: 0}  # which gives a gradient of zero
        own = drawn.with_ids([ids[at] for at in shares], list(shares))
        weights = step.kl.new_tensor(list(shares.values()))[own.sentence]
        return Loss(own.loss(own.gold, own.gold, weights).total, counters)
