"""Exact draws from ERPO's distribution on a CPU, mostly without a row of logits."""

import torch
from torch import Tensor

from exposure_bias.kernels import categorical
from exposure_bias.kernels.batches import Batch
from exposure_bias.kernels.output import Output
from exposure_bias.kernels.products import linear, packed
from exposure_bias.search.reward import Reward


class GuidedSampler:
    """Draws from softmax(power * logit + cosine / temperature), where power = model_weight / temperature.

    This is rejection sampling. The proposal gives the gold word its true weight, and each rival the weight
    that it would have if its logit met an upper bound. A proposed gold word is therefore accepted at once, and
    a rival with probability exp(power * (logit - bound)), which costs one dot product. A token whose trials
    all fail is drawn from its full row of logits. Either way the draw is exact.
    """

    MAX_POWER = 0.25  # beyond this nearly every trial fails, so none is made

    @torch.no_grad()
    def __init__(self, reward: Reward, output: Output, batch: Batch, temperature: float, model_weight: float):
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
        # [N, 1 + trials]: the gold word, then the rival of each trial
        self.candidates = torch.cat([gold[:, None], reward.rivals(batch.host_words, temperature, trials)], 1)
        self.biases = output.bias[self.candidates] - output.bias.max()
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
        candidates = self.candidates[tokens]
        weights = torch.nn.functional.embedding(candidates, self.output.weight)
        bound = states @ self.centre + self.radius * states.norm(dim=1)
        logits = (weights * states[:, None]).sum(2) + self.biases[tokens]
        slack = self.power * (logits - bound[:, None])  # [n, 1 + trials], never above 0
        gold_proposed = self.proposal_noise[tokens] >= self.log_odds[tokens, None] - slack[:, :1]
        settled, trial = (gold_proposed | (self.acceptance_noise[tokens] < slack[:, 1:])).max(1, keepdim=True)
        words = candidates.gather(1, (trial + 1) * ~gold_proposed.gather(1, trial))[:, 0]
        if not settled.all():
            rows = (~settled[:, 0]).nonzero()[:, 0]
            words[rows] = self._from_full_rows(candidates[rows, 0], states[rows])
        return words

    def _from_full_rows(self, gold: Tensor, states: Tensor) -> Tensor:
        weight, vectors = self.tables
        scores = linear(self.reward.vectors[gold] / self.temperature, vectors)
        return categorical.draw_word(scores.add_(linear(states, weight, self.output.bias), alpha=self.power))
