"""Label smoothing: the target puts a share of its weight evenly on every word."""

from dataclasses import dataclass

from torch.nn.functional import cross_entropy

from exposure_bias import Loss, Method, Step


@dataclass(frozen=True)
class LabelSmoothing(Method):
    smoothing: float

    def __post_init__(self) -> None:
        if not 0 <= self.smoothing < 1:
            raise ValueError("smoothing must be at least 0 and below 1")

    def loss(self, step: Step) -> Loss:
        logits = step.logits(context=step.gold)
        total = cross_entropy(logits, step.gold, reduction="sum", label_smoothing=self.smoothing)
        return Loss(total, step.counters(context=step.gold))
