"""Exact draws from ERPO's distribution on a CPU, mostly without a row of logits."""

import torch
from torch import Tensor

from exposure_bias.modeling.kernels import categorical
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.kernels.products import linear, packed
from exposure_bias.modeling.search.reward import WordReward


class GuidedSampler:
    """Draws from softmax(power * logit + cosine / temperature), where power = model_weight / temperature.

    This is rejection sampling. The proposal gives the gold word its true weight, and each rival the weight
    that it would have if its logit met an upper bound. A proposed gold word is therefore accepted at once, and
    a rival with probability exp(power * (logit - bound)), which costs one dot product. A token whose trials
    all fail is drawn from its full row of logits. Either way the draw is exact.

    Proposing a rival takes a row of cosines. Most tokens never need one, so rivals are drawn when one first does.
    """

    MAX_POWER = 0.25  # beyond this nearly every trial fails, so none is made

    @torch.no_grad()
    def __init__(self, reward: WordReward, output: Output, batch: Batch, temperature: float, model_weight: float):
        gold = batch.words
        self.reward, self.output, self.gold = reward, output, gold
        self.temperature, self.power = temperature, model_weight / temperature
        self.rejecting = self.power <= self.MAX_POWER
        self.tables = [output.weight, reward.vectors]
        if not self.rejecting:
            self.tables = list(map(packed, self.tables))
            return
        trials = 8 if len(reward.vectors) < 8192 else 32  # a wide row is worth more trials to avoid
        self.log_odds = reward.log_odds(temperature, gold)
        self.rival_noise, self.has_rivals = reward.uniform(len(gold), trials), torch.zeros_like(gold, dtype=torch.bool)
        self.rivals = gold.new_empty(len(gold), trials)
        self.biases = output.bias - output.bias.max()
        uniform = torch.rand(2, len(gold), trials, device=gold.device)
        self.proposal_noise, self.acceptance_noise = uniform[0].logit(), uniform[1].log()
        # By Cauchy-Schwarz no logit exceeds centre . state + radius * |state| + the largest bias.
        self.centre = output.weight.mean(0)
        along = linear(self.centre[None], output.weight)[0]
        squares = output.weight.norm(dim=1).square() - 2 * along + self.centre.square().sum()
        self.radius = (squares.max() + 1e-3).sqrt()  # with room for rounding

    def choose(self, tokens: slice, states: Tensor) -> Tensor:
        if not self.rejecting:
            return self._from_full_rows(self.gold[tokens], states)
        words = self.gold[tokens].clone()
        bounds = (states @ self.centre + self.radius * states.norm(dim=1))[:, None]
        slack = self._slack(words[:, None], states, bounds)
        gold_proposed = self._proposes_gold(tokens, slack)
        if len(rows := (~gold_proposed[:, 0]).nonzero()[:, 0]):
            if not self.has_rivals[tokens.start + rows].all():
                self._draw_rivals(tokens.start, slack.min())
            words[rows] = self._by_trials(tokens.start + rows, states[rows], bounds[rows], gold_proposed[rows])
        return words

    def _slack(self, words: Tensor, states: Tensor, bounds: Tensor) -> Tensor:
        """[n, K] the log of each word's true weight over its weight at the bound, which is never above 0."""
        weights = torch.nn.functional.embedding(words, self.output.weight)
        return self.power * ((weights * states[:, None]).sum(2) + self.biases[words] - bounds)

    def _proposes_gold(self, tokens: slice, slack: Tensor) -> Tensor:
        """[n, trials] whether each trial does, where the gold words have this slack."""
        return self.proposal_noise[tokens] >= self.log_odds[tokens, None] - slack

    def _draw_rivals(self, start: int, slack: Tensor) -> None:
        """For every token from `start` on that would need them at this slack, since many cost little more than one."""
        needs_them = ~self._proposes_gold(slice(start, None), slack)[:, 0]
        tokens = start + (needs_them & ~self.has_rivals[start:]).nonzero()[:, 0]
        self.rivals[tokens] = self.reward.rivals(self.gold[tokens], self.temperature, self.rival_noise[tokens])
        self.has_rivals[tokens] = True

    def _by_trials(self, tokens: Tensor, states: Tensor, bounds: Tensor, gold_proposed: Tensor) -> Tensor:
        gold, rivals = self.gold[tokens], self.rivals[tokens]
        accepted = self.acceptance_noise[tokens] < self._slack(rivals, states, bounds)
        settled, trial = (gold_proposed | accepted).max(1, keepdim=True)
        words = torch.where(gold_proposed, gold[:, None], rivals).gather(1, trial)[:, 0]
        if len(rows := (~settled[:, 0]).nonzero()[:, 0]):
            words[rows] = self._from_full_rows(gold[rows], states[rows])
        return words

    def _from_full_rows(self, gold: Tensor, states: Tensor) -> Tensor:
        weight, vectors = self.tables
        scores = linear(self.reward.vectors[gold] / self.temperature, vectors)
        return categorical.draw_word(scores.add_(linear(states, weight, self.output.bias), alpha=self.power))
