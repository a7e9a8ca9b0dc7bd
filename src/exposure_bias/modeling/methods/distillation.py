"""Distillation, on the text or on the student's own samples (Agarwal et al. 2024).

    loss_t = beta * KL(T || M) + (1 - beta) * KL(S || M),    M = beta * T + (1 - beta) * S

T and S are the teacher's and the student's distributions of the next word. At beta = 0 the loss is KL(T || S), and
at beta = 1 it is KL(S || T). With probability `on_policy`, a batch is replaced by as many samples of the student.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.modeling.methods.base import TEACHER, Control, Loss, Method, Needs, Teacher

if TYPE_CHECKING:
    from torch import Tensor

    from exposure_bias.modeling.methods.step import Step

LEAST = 1e-37  # for a probability that has underflowed, and so has no weight in the loss

OFF_POLICY = Control(
    {"on_policy": 0},
    "may gain from the teacher's soft labels alone. To see the effect of its own prefixes, add the same row with "
    "`on_policy: 0` as its `baseline`.",
)


@dataclass(frozen=True)
class Distillation(Method):
    needs = Needs(vectors=False, label_smoothing=False, control=OFF_POLICY)

    teacher: Teacher
    on_policy: float = 0.5
    beta: float = 0.5

    def __post_init__(self) -> None:
        for name, value in (("on_policy", self.on_policy), ("beta", self.beta)):
            if not 0 <= value <= 1:
                raise ValueError(f"{name} must be between 0 and 1, not {value}")

    def loss(self, step: Step) -> Loss:
        if not step.coin(self.on_policy):
            return Loss(self._total(step), {"gold_share": (1.0, 1)})
        with step.reading_inputs_once():
            return Loss(self._total(step.sample()), {"gold_share": (0.0, 1)})

    def _total(self, step: Step) -> Tensor:
        return step.sum_over_logits(step.gold, self._divergence, step.by(TEACHER))

    def _divergence(self, tokens: Tensor, student: Tensor, teacher: Tensor) -> Tensor:
        """Its gradient in S is (1 - beta) * log(S / M), up to a constant that the softmax drops.

        So the logarithms need no gradient of their own, which spares most of the passes over these large tables.
        """
        if self.beta == 0:
            return (teacher.softmax(1) * (teacher.log_softmax(1) - student.log_softmax(1))).sum()
        own, log_own = student.softmax(1), student.detach().log_softmax(1)
        if self.beta == 1:
            return (own * log_own.sub_(teacher.log_softmax(1))).sum()
        taught = teacher.softmax(1)
        log_mixture = own.detach().lerp(taught, self.beta).clamp_min_(LEAST).log_()
        from_teacher = teacher.log_softmax(1).sub_(log_mixture).mul_(taught).sum()
        return self.beta * from_teacher + (1 - self.beta) * (own * log_own.sub_(log_mixture)).sum()
