"""Exact draws of words on a GPU, with as few operations as possible for each position."""

import torch
from torch import Tensor, nn

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.search.reward import WordReward

SCORES_AT_ONCE = 1 << 26
NEVER = -1e9  # the score of the symbols that only align the vocabulary


class GumbelSampler:
    """Draws from softmax(power * logit + cosine / temperature), as the largest of those scores plus Gumbel noise.

    The noise and the reward do not depend on earlier words, so they are computed for many positions at once. A
    position then costs one product and one maximum, and nothing is read back from the device.
    Without a reward the cosine is 0. The end symbol is drawn where the gold has it, and nowhere else.
    """

    @torch.no_grad()
    def __init__(
        self, reward: WordReward | None, output: Output, batch: Batch, temperature: float, model_weight: float
    ):
        self.gold, self.temperature, self.power = batch.words, temperature, model_weight / temperature
        self.weight, symbols = output.training_weights()[0], output.out_features
        vectors = reward.vectors if reward else output.weight[:, :0]
        # A last column brings in the bias. With a multiple of 8 of them, cuBLAS has its fast kernels.
        self.table = nn.functional.pad(vectors, (0, 8 - vectors.shape[1] % 8, 0, len(self.weight) - symbols))
        self.table[:symbols, -1] = self.power * output.bias
        self.table[symbols:, -1].fill_(NEVER)
        self.at_once = max(1, SCORES_AT_ONCE // len(self.table))
        self.first, self.scores = 0, self.table[:0]  # for the tokens from `first` on

    def choose(self, tokens: slice, states: Tensor) -> Tensor:
        if tokens.stop > self.first + len(self.scores):
            end = max(tokens.stop, tokens.start + self.at_once)
            self.first, self.scores = tokens.start, self._without_states(self.gold[tokens.start : end])
        scores = self.scores[tokens.start - self.first : tokens.stop - self.first]
        factors = states.to(self.weight.dtype), self.weight.T
        if self.weight.dtype == scores.dtype:
            return scores.addmm_(*factors, alpha=self.power).argmax(1)
        return torch.addmm(scores, *factors, out_dtype=scores.dtype, alpha=self.power, out=scores).argmax(1)

    def by_reward_alone(self) -> Tensor:
        """[N] all the words at once."""
        return torch.cat([self._without_states(gold).argmax(1) for gold in self.gold.split(self.at_once)])

    def _without_states(self, gold: Tensor) -> Tensor:
        vectors = self.table[gold] / self.temperature
        vectors[:, -1].fill_(1)
        scores = self.table.new_empty(len(gold), len(self.table)).exponential_().log_()  # minus the noise
        scores.addmm_(vectors, self.table.T, beta=-1)
        scores[:, END] = torch.where(gold == END, torch.inf, -torch.inf)
        return scores
