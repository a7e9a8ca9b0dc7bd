"""Exact draws from the distributions of RAML and ERPO, with as little vocabulary-wide work as possible."""

import torch
from torch import Tensor

from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.vocabulary import END
from exposure_bias.model import categorical
from exposure_bias.model.output import Output


class Reward:
    """The cosine between frozen word vectors. A word's *rivals* are all others, bar the end symbol."""

    def __init__(self, vectors: Tensor, share: GoldShare):
        self.vectors, self.share = vectors, share
        self._log_odds: dict[float, Tensor] = {}

    def draw(self, gold: Tensor, temperature: float) -> Tensor:
        """Draw from softmax(cosine / temperature): a coin decides for the gold word, or else a rival is drawn."""
        lost = torch.rand(gold.shape, device=gold.device) < self.log_odds(temperature)[gold].sigmoid()
        tokens = lost.nonzero()[:, 0]
        return gold.index_put((tokens,), self.rivals(gold[tokens], temperature, 1)[:, 0])

    def log_odds(self, temperature: float) -> Tensor:
        """[V] for each word, the log of its rivals' total weight over its own. Computed once."""
        if temperature not in self._log_odds:
            odds = torch.empty_like(self.vectors[:, 0])
            for words in torch.arange(len(odds), device=odds.device).split(256):
                odds[words] = self._rival_scores(words, temperature).logsumexp(1) - 1 / temperature
            odds[END] = -torch.inf
            self._log_odds[temperature] = odds
        return self._log_odds[temperature]

    def rivals(self, gold: Tensor, temperature: float, count: int) -> Tensor:
        """[N, count] independent draws from softmax(cosine / temperature) over each word's rivals."""
        words, rows = gold.unique(return_inverse=True)
        scores = self._rival_scores(words, temperature)
        return categorical.draw_from_rows(torch.softmax(scores, 1, out=scores), rows[:, None].expand(-1, count))

    def _rival_scores(self, words: Tensor, temperature: float) -> Tensor:
        scores = (self.vectors[words] / temperature) @ self.vectors.T
        scores[:, END] = -torch.inf
        return scores.scatter_(1, words[:, None], -torch.inf)


class GuidedSampler:
    """Draws from softmax(power * logit + cosine / temperature), where power = model_weight / temperature.

    This is rejection sampling. The proposal gives the gold word its true weight, and each rival the weight
    that it would have if its logit met an upper bound. A proposed gold word is therefore accepted at once, and
    a rival with probability exp(power * (logit - bound)), which costs one dot product. A token whose trials
    all fail is drawn from its full row of logits. Either way the draw is exact.
    """

    MAX_POWER = 0.25  # beyond this nearly every trial fails, so none is made

    @torch.no_grad()
    def __init__(self, reward: Reward, output: Output, gold: Tensor, temperature: float, model_weight: float):
        self.reward, self.output, self.gold = reward, output, gold
        self.temperature, self.power = temperature, model_weight / temperature
        if self.power > self.MAX_POWER:
            return
        trials = 8 if len(reward.vectors) < 8192 else 32  # a wide row is worth more trials to avoid
        self.log_odds = reward.log_odds(temperature)[gold]
        # [N, 1 + trials]: the gold word, then the rival of each trial
        self.candidates = torch.cat([gold[:, None], reward.rivals(gold, temperature, trials)], 1)
        self.biases = output.bias[self.candidates] - output.bias.max()
        uniform = torch.rand(2, len(gold), trials, device=gold.device)
        self.proposal_noise, self.acceptance_noise = uniform[0].logit(), uniform[1].log()
        # By Cauchy-Schwarz no logit exceeds centre . state + radius * |state| + the largest bias.
        self.centre = output.weight.mean(0)
        squares = output.weight.norm(dim=1).square() - 2 * output.weight @ self.centre + self.centre.square().sum()
        self.radius = (squares.max() + 1e-3).sqrt()  # with room for rounding

    def choose(self, tokens: slice, states: Tensor) -> Tensor:
        if self.power > self.MAX_POWER:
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
        vectors = self.reward.vectors
        scores = self.output(states).addmm_(vectors[gold], vectors.T, beta=self.power, alpha=1 / self.temperature)
        scores[:, END] = -torch.inf
        return categorical.draw(torch.softmax(scores, 1, out=scores))
