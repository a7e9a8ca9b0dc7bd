"""The one beam search: a step that training and decoding share, and decoding itself."""

from collections.abc import Callable, Sequence
from functools import cached_property
from typing import NamedTuple

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.models.decoder import Decoder, Given, Memory, room, rules_of
from exposure_bias.modeling.search.constraints import Constraint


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

    def __init__(
        self,
        decoder: Decoder,
        memory: Memory,
        words: Tensor,
        raw: bool,
        constraint: Constraint | None,
        position: int = 0,
    ):
        """`words` [n] are what the sentences read next, and `position` is that of the word after them."""
        self.decoder, self.raw, self.constraint = decoder, raw, constraint
        self._rules, self._position = rules_of(decoder), position
        self._memory, self._words = memory, words[:, None]
        self._rows = torch.arange(len(words), device=words.device)[:, None]  # [n, K] in the memory
        self._base = decoder.output.weight.new_zeros(len(words), 1)  # added to successors; minus infinity if dead

    @torch.no_grad()
    def expand(self, can_end: bool = True) -> Tensor:
        """[n, K, C] the score of every successor. A column is a word, or a candidate of the constraint."""
        states, self._memory = self.decoder.step(self._words.flatten(), self.decoder.select(self._memory, self._rows))
        output, states = self.decoder.output, states.unflatten(0, self._words.shape)
        if self.constraint is None:
            return self._unconstrained(states.flatten(0, 1), can_end).unflatten(0, self._words.shape)
        candidates = self.constraint.candidates
        weights = torch.nn.functional.embedding(candidates, output.weight)
        scores = torch.baddbmm(output.bias[candidates][:, None], states, weights.mT)
        if not self.raw:
            scores -= output(states).logsumexp(2, keepdim=True)
        return (scores + self._base[:, :, None]).masked_fill(~self.constraint.allowed(), -torch.inf)

    def _unconstrained(self, states: Tensor, can_end: bool) -> Tensor:
        """After a restart most of a beam is dead, and a CPU then computes logits only for the rest."""
        base = self._base.reshape(-1, 1)
        if base.is_cpu and len(alive := (base[:, 0] > -torch.inf).nonzero()[:, 0]) < 0.75 * len(base):
            scores = base.new_full((len(base), self.decoder.output.out_features), -torch.inf)
            return scores.index_copy_(0, alive, self._scores(states[alive], base[alive], can_end))
        return self._scores(states, base, can_end)

    def _scores(self, states: Tensor, base: Tensor, can_end: bool) -> Tensor:
        logits = self._logits(states)
        scores = logits if self.raw else torch.log_softmax(logits, 1, out=logits)
        return self._rules.restrict(scores, self._position, can_end).add_(base)

    @cached_property
    def _logits(self) -> Callable[[Tensor], Tensor]:
        return self.decoder.output.repeated()

    def best(self, scores: Tensor, width: int) -> Successors:
        top, places = _top(scores.flatten(1), width)
        parents, columns = places // scores.shape[2], places % scores.shape[2]
        words = columns if self.constraint is None else self.constraint.candidates.gather(1, columns)
        return Successors(top, parents, columns, self._rules.with_one_end(words))

    def successor(self, scores: Tensor, parents: Tensor, words: Tensor) -> Successors:
        """The one that adds `words` [n, 1] to the hypotheses `parents` [n, 1]."""
        columns = words
        if self.constraint is not None:
            valid = scores.take_along_dim(parents[:, :, None], 1)[:, 0] > -torch.inf
            columns = (valid & (self.constraint.candidates == words)).int().argmax(1, keepdim=True)
        return Successors(scores.flatten(1).gather(1, parents * scores.shape[2] + columns), parents, columns, words)

    def advance(self, chosen: Successors) -> None:
        """Make these the beam. One that has ended is not extended."""
        alive = (chosen.scores > -torch.inf) & (chosen.words != END)
        self._base = (torch.zeros_like(chosen.scores) if self.raw else chosen.scores).where(alive, -torch.inf)
        count, width = self._words.shape
        self._rows = chosen.parents + width * torch.arange(count, device=alive.device)[:, None]
        self._words, self._position = chosen.words, self._position + 1
        if self.constraint is not None:
            self.constraint.advance(chosen.parents, chosen.columns)

    def keep(self, rows: slice | Tensor) -> None:
        """Drop all sentences but these, which must stay in their order."""
        self._rows, self._words, self._base = self._rows[rows], self._words[rows], self._base[rows]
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
    score: float  # by which it is ranked
    words: list[int]  # without the end symbol


class _Ranking:
    """The hypotheses that have finished under one length penalty, and the sentences whose search it still needs."""

    def __init__(self, length_penalty: float, raw: bool, nothing: Tensor):
        """`nothing` [B, K] is all minus infinity."""
        self.length_penalty, self.raw = length_penalty, raw
        self.finished: list[list[Hypothesis]] = [[] for _ in range(len(nothing))]
        self.goes_on = torch.ones_like(nothing[:, 0], dtype=torch.bool)  # [n]
        self._leaders = nothing  # [n, K] the best finished scores

    def add(self, sentences: Tensor, scores: Tensor, ends: Tensor, paths: Tensor) -> None:
        """One step's successors: their scores [n, K], whether they end there, and their words [n, K, t]."""
        valid = (scores > -torch.inf) & self.goes_on[:, None]
        ranks, ended = scores if self.raw else scores / paths.shape[2] ** self.length_penalty, valid & ends
        if self.raw:
            self.goes_on = (valid & ~ended).any(1)
        else:
            self._leaders = torch.cat([self._leaders, ranks.where(ended, -torch.inf)], 1).topk(scores.shape[1]).values
            self.goes_on = ranks.where(valid & ~ended, -torch.inf).amax(1) > self._leaders[:, -1]
        rows, slots = ended.nonzero(as_tuple=True)
        found = sentences[rows].tolist(), ranks[rows, slots].tolist(), paths[rows, slots].tolist()
        for sentence, score, path in zip(*found, strict=True):
            self.finished[sentence].append(Hypothesis(score, path[:-1] if path[-1] == END else path))

    def keep(self, rows: Tensor) -> None:
        self.goes_on, self._leaders = self.goes_on[rows], self._leaders[rows]


@torch.no_grad()
def search(
    decoder: Decoder,
    given: Given,
    width: int,
    limits: Tensor,
    length_penalties: Sequence[float],
    *,
    raw: bool = False,
    constraint: Constraint | None = None,
    prefix: Tensor | None = None,
    can_end: bool = True,
) -> list[list[list[Hypothesis]]]:
    """For each penalty, each sentence's finished hypotheses, best first. They continue `prefix` [B, P], without it.

    They are ranked by their log-probability over their length to the power of the penalty. A sentence's search stops
    when `width` finished ones rank above all that go on. A penalty decides nothing else, so one search serves all.

    With `raw` scores it follows Wiseman and Rush's code. The beam starts with `width` places, and a hypothesis that
    ends takes its place with it. The search stops when none is left, and ranks by the logit of the end symbol.

    Without a constraint, a sentence is made to end after `limits` [B] words. If it cannot end, it is cut off there.
    """
    memory, words = decoder.begin(given), torch.full_like(limits, END)
    limits = limits.clamp_max(room(decoder, given)) if can_end else limits
    for following in () if prefix is None else prefix.unbind(1):
        memory, words = decoder.step(words, memory)[1], following
    beam = Beam(decoder, memory, words, raw, constraint, 0 if prefix is None else prefix.shape[1])
    sentences = torch.arange(len(given), device=limits.device)
    paths = limits.new_empty(len(given), 1, 0)  # [n, K, t]
    nothing = decoder.output.weight.new_full((len(given), width), -torch.inf)
    rankings = [_Ranking(penalty, raw, nothing) for penalty in length_penalties]
    least, slots = int(limits.min()), torch.arange(width, device=limits.device)
    places = torch.full_like(limits, width)  # [n] that are left on each beam
    while len(sentences):
        scores, length = beam.expand(can_end), paths.shape[2] + 1
        if can_end and constraint is None and length > least:
            scores[limits[sentences] < length, :, END + 1 :] = -torch.inf
        best = beam.best(scores, width)
        paths = torch.cat([paths.take_along_dim(best.parents[:, :, None], 1), best.words[:, :, None]], 2)
        ends = best.words == END if can_end else limits[sentences, None] == length
        if raw:
            best = best._replace(scores=best.scores.where(slots < places[:, None], -torch.inf))
            places = places - (ends & (best.scores > -torch.inf)).sum(1)
        for ranking in rankings:
            ranking.add(sentences, best.scores, ends, paths)
        beam.advance(best)
        goes_on = torch.stack([ranking.goes_on for ranking in rankings]).any(0)
        if not goes_on.all():
            rows = goes_on.nonzero()[:, 0]
            sentences, paths, places = sentences[rows], paths[rows], places[rows]
            beam.keep(rows)
            for ranking in rankings:
                ranking.keep(rows)
    return [[sorted(hypotheses, reverse=True) for hypotheses in ranking.finished] for ranking in rankings]
