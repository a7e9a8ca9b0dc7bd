"""One training step, as a method sees it."""

from dataclasses import dataclass

import torch
from torch import Tensor

from exposure_bias.data.batches import Batch
from exposure_bias.methods.base import Loss
from exposure_bias.models.decoder import Decoder, training_loss
from exposure_bias.search import rollouts
from exposure_bias.search.guided import GuidedSampler
from exposure_bias.search.reward import Reward


@dataclass(frozen=True)
class Step:
    """A batch of N tokens, without padding. Every tensor of words has one entry for each token, like `gold`.

    Torch's default generator is seeded for each step, so a method may draw from it and stay reproducible.
    """

    _batch: Batch
    _decoder: Decoder
    _z: Tensor
    _reward: Reward

    @property
    def gold(self) -> Tensor:
        """[N] the ids of the text, end symbols included."""
        return self._batch.words

    @property
    def vectors(self) -> Tensor:
        """[V, D] the frozen unit vectors of the reward, by id."""
        return self._reward.vectors

    def coins(self, probability: float) -> Tensor:
        """[N] booleans, each true with this probability."""
        return torch.rand(self.gold.shape, device=self.gold.device) < probability

    def loss(self, context: Tensor, targets: Tensor) -> Loss:
        """The sum of -log p(target | the context's earlier words, z)."""
        for name, words in (("context", context), ("targets", targets)):
            if words.shape != self.gold.shape:
                raise ValueError(f"{name} must have the shape of gold, {[*self.gold.shape]}, not {[*words.shape]}.")
        return Loss(training_loss(self._decoder, self._batch, context, targets, self._z), self.counters(context))

    def logits(self, context: Tensor) -> Tensor:
        """[N, V] the logits at each token, given the context's earlier words. For a loss of your own."""
        return self._decoder.output(self._decoder.states(self._batch, context, self._z))

    def counters(self, context: Tensor) -> dict[str, tuple[Tensor | float, Tensor | float]]:
        """The gold share: how many of the words that the decoder reads are the gold ones."""
        read = self._batch.previous
        return {"gold_share": ((context == self.gold)[read].sum(), len(read))}

    def temperature_for(self, gold_share: float) -> float:
        """The temperature at which the reward alone draws this share of gold words."""
        return self._reward.share.temperature_for(gold_share)

    def draw_from_model(self, where: float | Tensor) -> Tensor:
        """The gold words, with some drawn from the model, left to right.

        `where` is each word's chance of that, or [N] booleans. A GPU has to finish its work to hand those back.
        """
        marked = where.cpu() if isinstance(where, Tensor) else torch.rand(self.gold.shape, device="cpu") < where
        return rollouts.from_model(self._decoder, self._batch, self._z, marked)

    def draw_from_reward(self, temperature: float, model_weight: float = 0) -> Tensor:
        """Words drawn left to right from softmax((model_weight * log p + cosine to the gold) / temperature).

        The end symbol stands where the gold has it, and nowhere else.
        """
        if model_weight == 0:
            return self._reward.draw(self._batch, temperature)
        sampler = GuidedSampler(self._reward, self._decoder.output, self._batch, temperature, model_weight)
        return rollouts.word_by_word(self._decoder, self._batch, self._z, sampler.choose)
