"""Beam-search optimization (Wiseman and Rush 2016).

    loss = sum_t cost_t * max(0, 1 - f(gold_<=t) + f(rival_t))

f is the raw logit of a prefix's last word. The rival is the K-th of the K best successors. With fewer than K
valid ones it is the last that is not the gold, and at the final step the best that is not the gold. After a
violation the beam restarts from the gold prefix alone. `constrained` is ConBSO: the search in training allows
only permutations of the input.

The search runs without gradients. The violating segments of a sentence never overlap, so they form one path
beside the gold one, and those two are scored again with gradients.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

from exposure_bias.base.settings import MAX_BEAM
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.measures.overlap import sentence_bleu
from exposure_bias.modeling.methods.base import Loss, Method, Needs

if TYPE_CHECKING:
    from torch import Tensor

    from exposure_bias.modeling.methods.step import Step
    from exposure_bias.modeling.search.training_beam import Search


@dataclass(frozen=True)
class BSO(Method):
    needs = Needs(vectors=False, label_smoothing=False)

    constrained: bool = False
    cost: Literal["one", "bleu"] = "one"  # or 1 - the smoothed BLEU of the rival since the last restart
    first_beam: int = 2
    last_beam: int = 6
    epochs_per_beam: int = 1
    # These two follow the authors' code. That BLEU includes the word before the restart. The optimiser starts afresh
    # whenever the beam grows, and the gradient is clipped as a sum.
    bleu_context: bool = True
    bso_adagrad: Literal["fresh", "continued"] = "fresh"

    def __post_init__(self) -> None:
        if self.first_beam < 2:
            raise ValueError(f"first_beam must be at least 2, not {self.first_beam}")
        if not self.first_beam <= self.last_beam <= MAX_BEAM:
            raise ValueError(f"last_beam must be at least first_beam ({self.first_beam}) and at most {MAX_BEAM:,}")
        if self.epochs_per_beam < 1:
            raise ValueError(f"epochs_per_beam must be at least 1, not {self.epochs_per_beam}")

    def check_task(self, task: str) -> None:
        if self.constrained and task != "ordering":
            raise ValueError("`constrained` allows only permutations of the input, so it needs `corpus.task: ordering`")

    @property
    def raw_scores(self) -> bool:
        return True

    @property
    def clips_summed_gradient(self) -> bool:
        return self.bso_adagrad == "fresh"

    def optimizer_phase(self, epoch: int) -> int:
        return self.width(epoch) if self.bso_adagrad == "fresh" else 0

    def width(self, epoch: int) -> int:
        return min(self.first_beam + epoch // self.epochs_per_beam, self.last_beam)

    def loss(self, step: Step) -> Loss:
        search = step.search(self.constrained)
        rival, violated = _violations(search, self.width(int(step.epoch)))
        scores = search.rescored(rival, violated)
        costs = _bleu_costs(step, rival, violated, self.bleu_context, scores) if self.cost == "bleu" else violated
        return Loss((costs * (1 - scores[:, 0] + scores[:, 1])).sum(), {"violations": (violated.sum(), len(rival))})


def _violations(search: Search, width: int) -> tuple[Tensor, Tensor]:
    """For each token, the rival path's word and whether the margin was violated there."""
    import torch

    from exposure_bias.modeling.search.beam import Successors

    trace, gold_slot = [], None  # the gold prefix is always on the beam: either it led, or we restarted
    for words, scores in search.positions():
        slots = torch.arange(width, device=words.device)
        gold = search.successor(
            scores, torch.zeros_like(words) if gold_slot is None else gold_slot[: len(words)], words
        )
        best = search.best(scores, width)
        valid = best.scores > -torch.inf
        is_gold = valid & (best.parents == gold.parents) & (best.words == words)
        others = valid & ~is_gold
        kth = torch.where(valid[:, -1:], width - 1, (others * slots).amax(1, keepdim=True))
        rival = torch.where(words == END, others.int().argmax(1, keepdim=True), kth)
        violated = others.any(1, keepdim=True) & (gold.scores < best.scores.gather(1, rival) + 1)
        trace.append((best, rival, violated))

        restart = gold._replace(scores=gold.scores.where(slots == 0, -torch.inf))
        search.advance(Successors(*(torch.where(violated, *pair) for pair in zip(restart, best, strict=True))))
        gold_slot = is_gold.int().argmax(1, keepdim=True) * ~violated

    slot, path = torch.zeros_like(trace[0][1]), []
    for best, rival, violated in reversed(trace):  # follow each rival back to the restart before it
        at = torch.where(violated, rival, slot[: len(rival)])
        path.append(best.words.gather(1, at))
        slot[: len(rival)] = best.parents.gather(1, at)
    return torch.cat(path[::-1])[:, 0], torch.cat([violated for _, _, violated in trace])[:, 0]


def _bleu_costs(step: Step, rival: Tensor, violated: Tensor, context: bool, like: Tensor) -> Tensor:
    golds, rivals = step.padded(step.gold).tolist(), step.padded(rival).tolist()
    costs, starts = [[0.0] * len(line) for line in golds], [0] * len(golds)
    for sentence, position in step.padded(violated).nonzero().tolist():
        gold, span = golds[sentence], slice(starts[sentence], position + 1)
        before = [gold[span.start - 1] if span.start else END] if context else []  # both paths go on from the gold word
        costs[sentence][position] = 1 - sentence_bleu(before + rivals[sentence][span], before + gold[span])
        starts[sentence] = position + 1
    return like.new_tensor(costs)[step.sentence, step.position]
