"""Batched beam search: the one step that training and decoding share, and decoding itself."""

from typing import NamedTuple

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.models.seq2seq import Memory, Seq2Seq, SourceBatch, State
from exposure_bias.search.constraints import Constraint


class Successors(NamedTuple):
    """[n, K] each, best first. Where fewer than K are valid, the rest score minus infinity."""

    scores: Tensor
    parents: Tensor
    columns: Tensor
    words: Tensor


class Beam:
    """Hypotheses for n sentences, starting from one.

    With `raw` a hypothesis scores the logit of its last word, and otherwise the sum of its log-probabilities.
    """

    def __init__(self, model: Seq2Seq, memory: Memory, state: State, raw: bool, constraint: Constraint | None):
        self.model, self.memory, self.state, self.raw, self.constraint = model, memory, state, raw, constraint
        self.words = torch.full((len(memory.mask), 1), END, device=model.device)
        self.base = memory.mask.new_zeros(len(memory.mask), 1)  # added to successors; minus infinity if dead

    def expand(self, masks: Tensor | None = None) -> Tensor:
        """[n, K, C] the score of every successor. A column is a word, or a candidate of the constraint."""
        self.state = self.model.step(self.model.target_embedding(self.words), self.state, self.memory, masks)
        output, states = self.model.output, self.state[-1]
        if self.constraint is None:
            scores = output(states) if self.raw else output(states).log_softmax(2)
            return scores.add_(self.base[:, :, None])
        candidates = self.constraint.candidates
        weights = torch.nn.functional.embedding(candidates, output.weight)
        scores = torch.baddbmm(output.bias[candidates][:, None], states, weights.mT)
        if not self.raw:
            scores -= output(states).logsumexp(2, keepdim=True)
        return (scores + self.base[:, :, None]).masked_fill(~self.constraint.allowed(), -torch.inf)

    def best(self, scores: Tensor, width: int) -> Successors:
        top, places = _top(scores.flatten(1), width)
        parents, columns = places // scores.shape[2], places % scores.shape[2]
        words = columns if self.constraint is None else self.constraint.candidates.gather(1, columns)
        return Successors(top, parents, columns, words)

    def advance(self, chosen: Successors) -> None:
        """Make these the beam. One that has ended is not extended."""
        alive = (chosen.scores > -torch.inf) & (chosen.words != END)
        self.base = (torch.zeros_like(chosen.scores) if self.raw else chosen.scores).where(alive, -torch.inf)
        count, width = self.words.shape
        rows = (chosen.parents + width * torch.arange(count, device=alive.device)[:, None]).flatten()
        self.state = [part.flatten(0, 1).index_select(0, rows).unflatten(0, alive.shape) for part in self.state]
        self.words = chosen.words
        if self.constraint is not None:
            self.constraint.advance(chosen.parents, chosen.columns)

    def keep(self, rows: slice | Tensor) -> None:
        self.memory, self.state = self.memory.select(rows), [part[rows] for part in self.state]
        self.words, self.base = self.words[rows], self.base[rows]
        if self.constraint is not None:
            self.constraint.keep(rows)


def _top(scores: Tensor, count: int, block: int = 64) -> tuple[Tensor, Tensor]:
    """`topk` for wide rows. The best `count` lie in the `count` blocks with the best maxima, which are cheap."""
    rows, size = scores.shape
    if size < count:
        values, places = torch.nn.functional.pad(scores, (0, count - size), value=-torch.inf).topk(count)
        return values, places.clamp_max(size - 1)
    if size < 4 * count * block:
        return scores.topk(count)
    whole = size - size % block
    blocks = scores[:, :whole].unflatten(1, (-1, block)).amax(2).topk(count).indices
    inside = (blocks[:, :, None] * block + torch.arange(block, device=scores.device)).flatten(1)
    places = torch.cat([inside, torch.arange(whole, size, device=scores.device).expand(rows, -1)], 1)
    values, chosen = scores.gather(1, places).topk(count)
    return values, places.gather(1, chosen)


class Hypothesis(NamedTuple):
    score: float
    words: list[int]  # without the end symbol


@torch.no_grad()
def search(
    model: Seq2Seq,
    source: SourceBatch,
    width: int,
    raw: bool,
    constraint: Constraint | None,
    limits: Tensor | None = None,
) -> list[list[Hypothesis]]:
    """Each sentence's finished hypotheses, best first. Its search stops once its best successor is finished.

    Summed log-probabilities only fall, so nothing better can follow, and earlier finishers still compete. Raw
    scores can be compared only within a step, so only that last step counts. A sentence with no constraint
    is made to end after `limits` words.
    """
    limits = 2 * source.lengths + 10 if limits is None else limits
    beam = Beam(model, *model.encode(source), raw, constraint)
    sentences = torch.arange(len(limits), device=model.device)
    paths = beam.words.new_empty(len(limits), 1, 0)  # [n, K, t]
    finished: list[list[Hypothesis]] = [[] for _ in sentences]
    while len(sentences):
        scores = beam.expand()
        if constraint is None:
            scores[limits[sentences] <= paths.shape[2], :, END + 1 :] = -torch.inf
        best = beam.best(scores, width)
        paths = paths.take_along_dim(best.parents[:, :, None], 1)
        valid = best.scores > -torch.inf
        ended = valid & (best.words == END)
        done = ended[:, 0] | ~valid[:, 0]
        rows, slots = (ended & done[:, None] if raw else ended).nonzero(as_tuple=True)
        found = sentences[rows].tolist(), best.scores[rows, slots].tolist(), paths[rows, slots].tolist()
        for sentence, score, words in zip(*found, strict=True):
            finished[sentence].append(Hypothesis(score, words))
        beam.advance(best)
        paths = torch.cat([paths, best.words[:, :, None]], 2)
        if done.any():
            beam.keep(~done)
            sentences, paths = sentences[~done], paths[~done]
    return [sorted(hypotheses, reverse=True) for hypotheses in finished]
