"""Beam-search optimization (Wiseman and Rush 2016).

    loss = sum_t cost_t * max(0, 1 - f(gold_<=t) + f(rival_t))

f is the raw logit of a prefix's last word. The rival is the K-th of the K best successors. With fewer than K
valid ones it is the last that is not the gold, and at the final step the best that is not the gold. After a
violation the beam restarts from the gold prefix alone. `constrained` is ConBSO: the search in training allows
only permutations of the source.

The search runs without gradients. The violating segments of a sentence never overlap, so they form one path
beside the gold one, and those two are scored again with gradients and the same dropout masks.
"""

from dataclasses import dataclass
from functools import cache
from typing import Any, ClassVar

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.methods.loss import Loss
from exposure_bias.models.seq2seq import PairBatch, Seq2Seq
from exposure_bias.search.beam import Beam, Successors
from exposure_bias.search.constraints import Permutation


@dataclass(frozen=True)
class BSO:
    first_beam: int
    last_beam: int
    epochs_per_beam: int
    cost: str  # "one", or "bleu" for 1 - the smoothed BLEU of the rival since the last restart
    constrained: bool
    bleu_context: bool = False  # whether that BLEU includes the word before, as in the authors' code
    raw: ClassVar[bool] = True

    def width(self, epoch: int) -> int:
        return min(self.first_beam + epoch // self.epochs_per_beam, self.last_beam)

    def loss(self, model: Seq2Seq, batch: PairBatch, epoch: int) -> Loss:
        gold = batch.target.words
        memory, state = model.encode(batch.source)
        masks = model.masks(len(gold))
        with torch.no_grad():
            beam = Beam(model, memory, state, True, Permutation(batch.source) if self.constrained else None)
            rival, violated = _search(beam, batch, masks, self.width(epoch))
        paths = torch.stack([gold, rival], 1)
        outputs = model.follow(batch, memory, state, masks, paths, rejoin=violated)
        weights = torch.nn.functional.embedding(paths, model.output.weight)
        scores = (outputs * weights).sum(2) + model.output.bias.gather(0, paths.flatten()).view_as(paths)
        costs = _bleu_costs(batch, paths, violated, self.bleu_context).to(scores) if self.cost == "bleu" else violated
        return Loss((costs * (1 - scores[:, 0] + scores[:, 1])).sum(), {"violations": (violated.sum(), len(gold))})


def _search(beam: Beam, batch: PairBatch, masks: Tensor, width: int) -> tuple[Tensor, Tensor]:
    """For each target token, the rival path's word and whether the margin was violated there."""
    slots = torch.arange(width, device=masks.device)
    gold_slot = torch.zeros_like(beam.words)  # the gold prefix is always on the beam: either it led, or we restarted
    trace = []
    for words, mask in zip(batch.steps(batch.target.words[:, None]), batch.steps(masks), strict=True):
        beam.keep(slice(len(words)))
        scores = beam.expand(mask)
        gold = _gold_successor(beam, scores, gold_slot[: len(words)], words)
        best = beam.best(scores, width)
        valid = best.scores > -torch.inf
        is_gold = valid & (best.parents == gold.parents) & (best.words == words)
        others = valid & ~is_gold
        kth = torch.where(valid[:, -1:], width - 1, (others * slots).amax(1, keepdim=True))
        rival = torch.where(words == END, others.int().argmax(1, keepdim=True), kth)
        violated = others.any(1, keepdim=True) & (gold.scores < best.scores.gather(1, rival) + 1)
        trace.append((best, rival, violated))

        restart = gold._replace(scores=gold.scores.where(slots == 0, -torch.inf))
        beam.advance(Successors(*(torch.where(violated, *pair) for pair in zip(restart, best, strict=True))))
        gold_slot = is_gold.int().argmax(1, keepdim=True) * ~violated

    slot, path = torch.zeros_like(trace[0][1]), []
    for best, rival, violated in reversed(trace):  # follow each rival back to the restart before it
        at = torch.where(violated, rival, slot[: len(rival)])
        path.append(best.words.gather(1, at))
        slot[: len(rival)] = best.parents.gather(1, at)
    return torch.cat(path[::-1])[:, 0], torch.cat([violated for _, _, violated in trace])[:, 0]


def _gold_successor(beam: Beam, scores: Tensor, slot: Tensor, words: Tensor) -> Successors:
    column = words
    if beam.constraint is not None:
        valid = scores.take_along_dim(slot[:, :, None], 1)[:, 0] > -torch.inf
        column = (valid & (beam.constraint.candidates == words)).int().argmax(1, keepdim=True)
    return Successors(scores.flatten(1).gather(1, slot * scores.shape[2] + column), slot, column, words)


def _bleu_costs(batch: PairBatch, paths: Tensor, violated: Tensor, context: bool) -> Tensor:
    target = batch.target
    words, costs = (
        target.padded(paths).tolist(),
        torch.zeros(len(target), len(target.sizes), dtype=torch.float64, device="cpu"),
    )
    starts = [0] * len(target)
    for sentence, position in target.padded(violated).nonzero().tolist():
        start = starts[sentence]
        before = words[sentence][start - 1][0] if start else END  # both paths go on from the gold word
        segment = [[before, before]] * context + words[sentence][start : position + 1]
        gold, rival = (" ".join(map(str, path)) for path in zip(*segment, strict=True))
        costs[sentence, position] = 1 - _sentence_bleu().sentence_score(rival, [gold]).score / 100
        starts[sentence] = position + 1
    return costs.to(paths.device)[target.sentence, target.position]


@cache
def _sentence_bleu() -> Any:
    from sacrebleu.metrics.bleu import BLEU

    return BLEU(tokenize="none", smooth_method="add-k", effective_order=True)
