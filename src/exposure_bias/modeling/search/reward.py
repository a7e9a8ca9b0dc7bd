"""The reward of RAML and ERPO, and exact draws from it on a CPU, with as little vocabulary-wide work as possible."""

from functools import cached_property

import torch
from torch import Tensor

from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels import categorical
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.products import linear


class WordReward:
    """The cosine between frozen word vectors. A word's *rivals* are all others, bar the end symbol."""

    def __init__(self, vectors: Tensor, share: GoldShare, expected: Tensor | None = None):
        """`expected` are the ids that occur in the corpus, on the CPU. By default all do."""
        self.expected = torch.arange(len(vectors), device="cpu") if expected is None else expected
        self.vectors, self.share = vectors, share
        self._log_odds: dict[float, Tensor] = {}

    @cached_property
    def copy_of_vectors(self) -> Tensor:
        return self.vectors.clone()

    def draw(self, batch: Batch, temperature: float) -> Tensor:
        """Draw from softmax(cosine / temperature): a coin decides for the gold word, or else a rival is drawn."""
        gold = batch.words
        lost = (torch.rand(gold.shape, device="cpu") < self.log_odds(temperature, gold).sigmoid()).nonzero()[:, 0]
        rivals = self.rivals(gold[lost], temperature, self.uniform(len(lost), 1))[:, 0]
        return gold.index_put((lost,), rivals)

    def log_odds(self, temperature: float, gold: Tensor) -> Tensor:
        """For each word, the log of its rivals' total weight over its own. It is cached."""
        if temperature not in self._log_odds:
            self._log_odds[temperature] = odds = torch.full((len(self.vectors),), torch.nan, device="cpu")
            odds[self.expected] = self._computed_odds(self.expected, temperature)
            odds[END] = -torch.inf
        odds = self._log_odds[temperature][gold]
        if (others := odds.isnan()).any():  # words that the model has sampled
            odds[others] = self._computed_odds(gold[others], temperature)
        return odds

    def _computed_odds(self, words: Tensor, temperature: float) -> Tensor:
        blocks = words.split(256)
        return torch.cat([self._rival_scores(block, temperature).logsumexp(1) - 1 / temperature for block in blocks])

    def uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, dtype=self.vectors.dtype, device=self.vectors.device)

    def rivals(self, gold: Tensor, temperature: float, uniform: Tensor) -> Tensor:
        """For words [N], a draw from softmax(cosine / temperature) over its rivals for each of [N, K]."""
        words, rows = gold.unique(return_inverse=True)
        scores = self._rival_scores(words, temperature)
        return categorical.draw_from_rows(torch.softmax(scores, 1, out=scores), rows[:, None], uniform)

    def _rival_scores(self, words: Tensor, temperature: float) -> Tensor:
        scores = linear(self.vectors[words] / temperature, self.vectors)
        scores[:, END] = -torch.inf
        return scores.scatter_(1, words[:, None], -torch.inf)
