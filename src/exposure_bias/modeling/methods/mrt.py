"""Minimum risk training (Shen et al. 2016).

    loss = sum_y Q(y) * (1 - reward(y)),    Q(y) proportional to p(y | x) ** alpha

y runs over the distinct ones among `samples` draws for the input x. The gold output is not added to them.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.modeling.methods.base import Loss, Method, Needs, Reward, check_samples

if TYPE_CHECKING:
    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class MRT(Method):
    needs = Needs(vectors=False, label_smoothing=False, outputs=False)

    samples: int = 5
    alpha: float = 0.005
    reward: Reward = "bleu"

    def __post_init__(self) -> None:
        check_samples(self.samples)
        if self.alpha <= 0:
            raise ValueError(f"alpha must be above 0, not {self.alpha}")

    def loss(self, step: Step) -> Loss:
        drawn = step.sample(k=self.samples)
        slots: dict[tuple[int, tuple[int, ...]], int] = {}  # of each distinct draw, in a table [B, samples]
        for slot, (origin, ids) in enumerate(zip(drawn.origin.tolist(), drawn.ids(drawn.gold), strict=True)):
            slots.setdefault((origin, tuple(ids)), slot)
        own = step.with_ids([ids for _, ids in slots], [origin for origin, _ in slots])
        log_p, places = own.by_sentence(own.log_probs(own.gold, own.gold)), own.origin.new_tensor([*slots.values()])
        rewards = log_p.new_tensor(values := own.rewards(self.reward))

        absent = log_p.new_full((len(drawn.origin),), -float("inf"))
        scores, table = (
            absent.index_copy(0, places, each).view(-1, self.samples) for each in (self.alpha * log_p, rewards)
        )
        best = table.amax(1, keepdim=True)  # taken out, so that equal rewards give a gradient of exactly zero
        risks = 1 - best[:, 0] + (scores.softmax(1) * (best - table).nan_to_num(posinf=0)).sum(1)
        return Loss(risks.sum(), own.reward_counters(values) | {"distinct": (len(rewards), len(best))})
