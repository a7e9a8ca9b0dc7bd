"""Group relative policy optimisation (Shao et al. 2024).

    loss_t = -min(r * A, clip(r, 1 - epsilon, 1 + epsilon) * A) + kl * (q / p - log(q / p) - 1)

Each input gets `samples` draws. A draw's advantage A is its reward less its group's mean, over the group's deviation.
p is a token's probability, q that under the reference, and r is p over its value at the draw. Dropout is off.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from exposure_bias.modeling.methods.base import Loss, Method, Needs, Reward, Teacher, check_samples

if TYPE_CHECKING:
    from torch import Tensor

    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class GRPO(Method):
    needs = Needs(vectors=False, label_smoothing=False, outputs=False, latent=False, by_main=True)

    reward: Reward
    samples: int = 8
    updates: int = 1  # of the model, on one draw
    epsilon: float = 0.2
    kl: float = 0
    reference: Teacher | None = None
    scale: bool = True  # whether to divide by the deviation
    leave_one_out: bool = False  # whether the mean is that of the other draws
    average: Literal["sequence", "token", "constant", "none"] = "sequence"  # what the sum over tokens is divided by
    max_tokens: int | None = None

    def __post_init__(self) -> None:
        check_samples(self.samples, self.max_tokens)
        if self.updates < 1 or self.epsilon <= 0 or self.kl < 0:
            raise ValueError("updates must be at least 1, epsilon above 0, and kl at least 0")

    def loss(self, step: Step) -> Loss:
        return next(self.losses(step))

    def losses(self, step: Step) -> Iterator[Loss]:
        drawn = step.without_dropout().sample(k=self.samples, max_tokens=self.max_tokens)
        rewards, lengths = drawn.rewards(self.reward), drawn.by_sentence(drawn.gold >= 0)
        advantages = self._advantages(step.kl.new_tensor(rewards).view(-1, self.samples))
        weights = 1 / (self.samples * self._divisors(lengths.to(advantages), self.max_tokens or step.max_tokens))

        # With no KL term, a group of equal rewards has no gradient, and the KL is only watched now and then.
        has_kl, ids = self.kl > 0 or step.number % 10 == 0, drawn.ids(drawn.gold)
        kept = [at for at, advantage in enumerate(advantages.tolist()) if advantage or has_kl] or [0]
        own = drawn.with_ids([ids[at] for at in kept], kept)
        advantage, weight = (values[own.origin][own.sentence] for values in (advantages, weights))
        log_q = own.by(self.reference).log_probs(own.gold, own.gold) if has_kl else None
        latest, at_draw = weight.new_zeros(len(weight)), None  # the model's log-probabilities

        def loss_of(tokens: Tensor | slice, log_p: Tensor) -> Tensor:
            latest[tokens] = log_p.detach()
            ratio = (log_p - (log_p.detach() if at_draw is None else at_draw[tokens])).exp()
            clipped = ratio.clamp(1 - self.epsilon, 1 + self.epsilon)
            losses = -(ratio * advantage[tokens]).minimum(clipped * advantage[tokens])
            if self.kl and log_q is not None:
                losses = losses + self.kl * _kl(log_p, log_q[tokens])
            return (weight[tokens] * losses).sum()

        for update in range(self.updates):
            total = own.sum_over_log_probs(own.gold, own.gold, loss_of)
            counters = {} if update else drawn.reward_counters(rewards)
            if log_q is not None:
                counters["kl"] = _kl(latest, log_q).sum(), len(latest)
            at_draw = latest.clone() if at_draw is None else at_draw
            yield Loss(total, counters)

    def _advantages(self, rewards: Tensor) -> Tensor:
        rewards = rewards - rewards[:, :1]  # so that equal rewards give exactly zero
        advantages = (rewards - rewards.mean(1, keepdim=True)) * (self.samples / (self.samples - self.leave_one_out))
        return (advantages / (rewards.std(1, keepdim=True) + 1e-4) if self.scale else advantages).flatten()

    def _divisors(self, lengths: Tensor, limit: int) -> Tensor:
        divisors: dict[str, Tensor | int] = {"sequence": lengths, "token": lengths.mean(), "constant": limit, "none": 1}
        return lengths.new_ones(len(lengths)) * divisors[self.average]


def _kl(log_p: Tensor, log_q: Tensor) -> Tensor:
    """Each token's estimate of KL(p || q), from a draw of p."""
    return (log_q - log_p).expm1() - (log_q - log_p)
