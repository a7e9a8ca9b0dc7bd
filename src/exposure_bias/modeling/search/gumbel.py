"""Exact draws from ERPO's distribution on a GPU, with as few operations as possible for each position."""

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.search.reward import WordReward

SCORES_AT_ONCE = 1 << 26


class GumbelSampler:
    """Draws from softmax(power * logit + cosine / temperature), as the largest of those scores plus Gumbel noise.

    The noise and the reward do not depend on earlier words, so they are computed for many positions at once. A
    position then costs one product and one maximum, and nothing is read back from the device.
    """

    def __init__(self, reward: WordReward, output: Output, batch: Batch, temperature: float, model_weight: float):
        self.vectors, self.output, self.gold = reward.vectors, output, batch.words
        self.temperature, self.power = temperature, model_weight / temperature
        self.first, self.scores = 0, self.vectors[:0]  # for the tokens from `first` on

    def choose(self, tokens: slice, states: Tensor) -> Tensor:
        if tokens.stop > self.first + len(self.scores):
            end = max(tokens.stop, tokens.start + SCORES_AT_ONCE // len(self.vectors))
            self.first, self.scores = tokens.start, self._without_states(self.gold[tokens.start : end])
        scores = self.scores[tokens.start - self.first : tokens.stop - self.first]
        return scores.addmm_(states, self.output.weight.T, alpha=self.power).argmax(1)

    def _without_states(self, gold: Tensor) -> Tensor:
        scores = self.vectors.new_empty(len(gold), len(self.vectors)).exponential_().log_()  # minus the noise
        scores.addmm_(self.vectors[gold], self.vectors.T, beta=-1, alpha=1 / self.temperature)
        scores.add_(self.output.bias, alpha=self.power)
        scores[:, END] = -torch.inf
        return scores
