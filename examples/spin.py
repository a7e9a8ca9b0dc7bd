"""SPIN (Chen et al. 2024): prefer the real output to one that a frozen row writes. Start from that row, too."""

from dataclasses import dataclass

from torch import Tensor
from torch.nn.functional import cross_entropy, logsigmoid

from exposure_bias import Loss, Method, Step, Teacher


def log_ratio(step: Step) -> Tensor:
    """For each sentence, the log of our probability over that of the frozen row."""
    frozen = -cross_entropy(step.teacher_logits(step.gold), step.gold, reduction="none")
    return step.by_sentence(step.log_probs(step.gold, step.gold) - frozen)


@dataclass(frozen=True)
class Spin(Method):
    opponent: Teacher
    beta: float = 0.1

    def loss(self, step: Step) -> Loss:
        margins = log_ratio(step) - log_ratio(step.sample(teacher=True))
        return Loss(-logsigmoid(self.beta * margins).sum(), {"preferred": ((margins > 0).sum(), len(margins))})
