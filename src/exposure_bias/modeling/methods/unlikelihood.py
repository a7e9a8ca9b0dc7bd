"""Unlikelihood training (Welleck et al. 2020).

    loss_t = -log p(gold_t) - weight * sum_c log(1 - p(c))

c runs over the distinct earlier words of the same sentence, the gold word excepted. A share `sequences` of the batches
has the sequence-level loss instead. Each sentence's first words are continued greedily, and

    loss = -sum_t log(1 - p(y_t))

over the tokens of every 4-gram that has occurred earlier in the continuation. A prefix is at most half its sentence.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from torch import Tensor

    from exposure_bias.modeling.methods.step import Step

ORDER = 4


@dataclass(frozen=True)
class Unlikelihood(Method):
    needs = Needs(vectors=False)

    weight: float = 1.0
    sequences: float = 0.0
    prefix_tokens: int = 50
    continuation_tokens: int = 100

    def __post_init__(self) -> None:
        if self.weight < 0:
            raise ValueError(f"weight must be 0 or more, not {self.weight}")
        if not 0 <= self.sequences <= 1:
            raise ValueError(f"sequences must be between 0 and 1, not {self.sequences}")
        if self.prefix_tokens < 0 or self.continuation_tokens <= ORDER:
            raise ValueError(f"prefix_tokens must be 0 or more, and continuation_tokens more than {ORDER}")

    def loss(self, step: Step) -> Loss:
        if self.sequences and step.coin(self.sequences):
            return self._of_sequences(step)
        return self._of_tokens(step) if self.weight else step.loss(context=step.gold, targets=step.gold)

    def _of_sequences(self, step: Step) -> Loss:
        starts = (step.by_sentence(step.gold != END) // 2).clamp_max(self.prefix_tokens)
        own = step.sample(0, int(starts.max()) + self.continuation_tokens, prefix=starts)
        lines = zip(own.ids(own.gold), starts.tolist(), strict=True)
        marks = [[False] * start + repeated(ids[start:][: self.continuation_tokens]) for ids, start in lines]
        places = zip(own.sentence.tolist(), own.position.tolist(), strict=True)
        counted = own.gold.new_tensor([any(marks[sentence][position : position + 1]) for sentence, position in places])
        total = -(_log_rest(own.log_probs(own.gold, own.gold)) * counted).sum()
        return Loss(total, {"repeated": (counted.sum(), sum(map(len, marks)) - starts.sum())})

    def _of_tokens(self, step: Step) -> Loss:
        gold, sentences = step.gold, step.padded(step.gold)  # [N], [B, T]
        is_first = ~(sentences[:, :, None] == sentences[:, None]).tril(-1).any(2)  # a word's first use in its sentence
        is_earlier = step.padded(step.position)[step.sentence] < step.position[:, None]
        inside = step.padded(step.position >= 0)
        words = sentences[step.sentence]  # [N, T] the sentence of each token
        counted = is_earlier & (is_first & inside)[step.sentence] & (words != gold[:, None])

        def loss_of(tokens: Tensor, logits: Tensor) -> Tensor:
            log_p = logits.log_softmax(1)
            likelihood = log_p.gather(1, gold[tokens, None]).sum().lerp(log_p.mean(1).sum(), step.label_smoothing)
            return -likelihood - self.weight * (_log_rest(log_p.gather(1, words[tokens])) * counted[tokens]).sum()

        return Loss(step.sum_over_logits(gold, loss_of), step.counters(context=gold))


def repeated(ids: list[int]) -> list[bool]:
    """Which tokens are part of a 4-gram that has occurred before."""
    marks, seen = [False] * len(ids), set()
    for start in range(len(ids) - ORDER + 1):
        if (gram := tuple(ids[start : start + ORDER])) in seen:
            marks[start : start + ORDER] = [True] * ORDER
        seen.add(gram)
    return marks


def _log_rest(log_p: Tensor) -> Tensor:
    """log(1 - p)"""
    return (-log_p.expm1()).clamp_min(1e-12).log()
