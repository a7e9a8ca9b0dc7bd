"""Direct preference optimisation (Rafailov et al. 2023).

    loss = -log sigmoid(beta * (s(chosen) - s(rejected))),    s(y) = log p(y | x) - log q(y | x)

`chosen` and `rejected` are fields of the record, and q is the reference. Dropout is off.
"""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from exposure_bias.base.errors import UserError
from exposure_bias.data.chats import last_answer
from exposure_bias.data.records import value_at
from exposure_bias.modeling.methods.base import Loss, Method, Needs, Teacher

if TYPE_CHECKING:
    from exposure_bias.modeling.methods.step import Step

TIE = 1e-4  # a smaller margin may be rounding alone, as at the start


@dataclass(frozen=True)
class DPO(Method):
    needs = Needs(vectors=False, label_smoothing=False, outputs=False, by_main=True)

    beta: float = 0.1
    reference: Teacher | None = None

    def __post_init__(self) -> None:
        if self.beta <= 0:
            raise ValueError(f"beta must be above 0, not {self.beta}")

    def check_task(self, task: str) -> None:
        if task != "pairs":
            raise ValueError(
                "dpo reads the fields `chosen` and `rejected` of records, so it needs `corpus.task: pairs`"
            )

    def loss(self, step: Step) -> Loss:
        records = step.records
        texts = [_text(record, field) for field in ("chosen", "rejected") for record in records]
        both = step.without_dropout().with_texts(texts, 2 * list(range(len(records))))
        log_p, log_q = (each.log_probs(both.gold, both.gold) for each in (both, both.by(self.reference)))
        chosen, rejected = (self.beta * both.by_sentence(log_p - log_q)).chunk(2)
        margins, count = chosen - rejected, len(records)
        counters: dict[str, Any] = {"reward": (chosen.sum(), count), "margin": (margins.sum(), count)}
        return Loss(
            (-margins).logaddexp(0 * margins.detach()).sum(), counters | {"preferred": ((margins > TIE).sum(), count)}
        )


def _text(record: Mapping[str, Any], field: str) -> str:
    if (text := last_answer(value_at(record, field))) is None:
        raise UserError(
            f"dpo needs a text or a chat in `{field}`, which a record lacks. Its fields are {', '.join(record)}."
        )
    return text
