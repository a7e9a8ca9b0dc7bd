"""Unlikelihood training at the token level (Welleck et al. 2020).

    loss_t = -log p(gold_t) - weight * sum_c log(1 - p(c))

c runs over the distinct earlier words of the same sentence, the gold word excepted.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.methods.base import Method
from exposure_bias.methods.loss import Loss

if TYPE_CHECKING:
    from exposure_bias.methods.step import Step


@dataclass(frozen=True)
class Unlikelihood(Method):
    weight: float = 1.0

    def __post_init__(self) -> None:
        if self.weight < 0:
            raise ValueError(f"weight must be 0 or more, not {self.weight}")

    def loss(self, step: Step) -> Loss:
        gold, sentences = step.gold, step.padded(step.gold)  # [N], [B, T]
        is_first = ~(sentences[:, :, None] == sentences[:, None]).tril(-1).any(2)  # a word's first use in its sentence
        is_earlier = step.padded(step.position)[step.sentence] < step.position[:, None]
        inside = step.padded(step.position >= 0)
        words = sentences[step.sentence]  # [N, T] the sentence of each token
        counted = is_earlier & (is_first & inside)[step.sentence] & (words != gold[:, None])

        log_p = step.logits(context=gold).log_softmax(1)
        log_rest = (-log_p.gather(1, words).expm1()).clamp_min(1e-12).log()  # log(1 - p)
        likelihood = log_p.gather(1, gold[:, None]).sum().lerp(log_p.mean(1).sum(), step.label_smoothing)
        total = -likelihood - self.weight * (log_rest * counted).sum()
        return Loss(total, step.counters(context=gold))
