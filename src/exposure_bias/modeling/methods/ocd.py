"""Optimal completion distillation (Sabour et al. 2019).

    loss_t = the mean of -log p(a | y_<t) over the tokens a that can still reach the least edit distance

y is a draw of the model. Those tokens follow the prefixes of the reference that are nearest to y_<t.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from torch import Tensor

    from exposure_bias.modeling.methods.step import Step


@dataclass(frozen=True)
class OCD(Method):
    needs = Needs(vectors=False)

    temperature: float = 1

    def __post_init__(self) -> None:
        if self.temperature < 0:
            raise ValueError(f"temperature must be at least 0, not {self.temperature}")

    def check_task(self, task: str) -> None:
        if task == "text":
            raise ValueError("ocd steers towards the reference for an input, and plain text has no input")

    def loss(self, step: Step) -> Loss:
        references = step.padded(step.gold)
        own = step.sample(self.temperature, max_tokens=2 * references.shape[1])
        is_next = nearest(own.padded(own.gold), references, step.by_sentence(step.gold >= 0))[
            own.sentence, own.position
        ]
        sentence, smoothing = own.sentence, step.label_smoothing

        def loss_of(tokens: Tensor, logits: Tensor) -> Tensor:
            words, marks = references[sentence[tokens]], is_next[tokens].to(logits)
            best = logits.new_zeros(logits.shape).scatter_add_(1, words, marks).sign_()
            targets = (1 - smoothing) * best / best.sum(1, keepdim=True) + smoothing / logits.shape[1]
            return -(targets * logits.log_softmax(1)).sum()

        return Loss(own.sum_over_logits(own.gold, loss_of), {"length": (len(sentence), len(references))})


def nearest(drawn: Tensor, references: Tensor, lengths: Tensor) -> Tensor:
    """[B, T, R] whether a reference's first r tokens are among those with the least distance to a draw's first t."""
    import torch

    places = torch.arange(references.shape[1], device=drawn.device)
    rows = [places.expand_as(references)]
    for position, token in enumerate(drawn.T[:-1], 1):
        above = rows[-1]
        inner = torch.minimum(above[:, 1:] + 1, above[:, :-1] + (references[:, :-1] != token[:, None]))
        row = torch.nn.functional.pad(inner, (1, 0), value=position)
        rows.append((row - places).cummin(1).values + places)  # which allows for skipping the reference's tokens
    distances = torch.stack(rows, 1).masked_fill((places >= lengths[:, None])[:, None], drawn.shape[1] + 1)
    return distances == distances.amin(2, keepdim=True)
