"""One training step, as a method sees it."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import accumulate

import torch
from torch import Tensor

from exposure_bias.data.batches import Batch
from exposure_bias.data.vocabulary import END
from exposure_bias.methods.base import Loss
from exposure_bias.methods.reward import GuidedSampler, Reward
from exposure_bias.model import categorical
from exposure_bias.model.sentence import Decoder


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
        states = self._decoder.states(self._batch, context, self._z)
        return Loss(self._decoder.output.loss(states, targets), self.counters(context))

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

    def draw_from_model(self, where: Tensor) -> Tensor:
        """The gold words, but with those marked in `where` drawn from the model, left to right."""
        marked = (where & (self.gold != END)).cpu().numpy()

        def choose(tokens: slice, states: Tensor) -> Tensor:
            if not marked[tokens].any():
                return self.gold[tokens]
            rows = torch.from_numpy(marked[tokens].nonzero()[0]).to(states.device, non_blocking=True)
            logits = self._decoder.output(states[rows])
            logits[:, END] = -torch.inf
            return self.gold[tokens].index_put((rows,), categorical.draw(logits.softmax(1)))

        return self._rollout(choose, until=int(marked.nonzero()[0].max(initial=-1)))

    def draw_from_reward(self, temperature: float, model_weight: float = 0) -> Tensor:
        """Words drawn left to right from softmax((model_weight * log p + cosine to the gold) / temperature).

        The end symbol stands where the gold has it, and nowhere else.
        """
        if model_weight == 0:
            return self._reward.draw(self.gold, temperature)
        sampler = GuidedSampler(self._reward, self._decoder.output, self.gold, temperature, model_weight)
        return self._rollout(sampler.choose, until=len(self.gold))

    @torch.no_grad()
    def _rollout(self, choose: Callable[[slice, Tensor], Tensor], until: int) -> Tensor:
        """Decode up to token `until`, with `choose` picking each word before the ends from the states so far."""
        sizes, chosen = self._batch.sizes, self.gold.clone()
        state = self._decoder.start(self._z)[self._batch.order]
        words = chosen.new_full((sizes[0],), END)
        for start, going_on in zip(accumulate(sizes, initial=0), sizes[1:], strict=False):
            if start > until:
                break
            state = self._decoder.step(words[:going_on], state[:going_on])
            tokens = slice(start, start + going_on)
            chosen[tokens] = words = choose(tokens, state)
        return chosen
