"""Exposure bias against a known truth (He et al. 2019; Arora et al. 2022).

e(t) is the mean KL(oracle || model) of the word at position t, summed exactly over the vocabulary. If errors
compound, it is larger after the model's own prefixes than after the oracle's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from exposure_bias.base.effort import with_progress
from exposure_bias.data.corpus import Sentences
from exposure_bias.data.vocabulary import UNKNOWN
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.kernels.batches import Batch, in_order
from exposure_bias.modeling.models.decoder import Given
from exposure_bias.modeling.models.sentence import SentenceModel

LOGITS_AT_ONCE = 2**25

Predictor = Callable[[Batch], Tensor]  # [N, V] the log-probabilities of each token, given the words before it


def predictor(model: SentenceModel, particles: int, seed: int) -> Predictor:
    """A latent model marginalises z given the prefix alone: draws from the prior, weighted by p(prefix | z)."""
    codes = randomness.normal(randomness.stream(seed, "particles"), (particles, model.z_size), model.device)
    codes = codes if model.latent else torch.zeros_like(codes[:1])

    @torch.no_grad()
    def predict(batch: Batch) -> Tensor:
        mixture = None
        for z in codes:
            states = model.decoder.states(batch, batch.words, Given(z.expand(len(batch), -1)))
            log_p = model.decoder.output(states).log_softmax(1)
            if not model.latent:
                return log_p
            each = batch.padded(log_p.gather(1, batch.words[:, None])[:, 0])
            log_p += (each.cumsum(1) - each)[batch.sentence, batch.position, None]
            mixture = log_p if mixture is None else torch.logaddexp(mixture, log_p)
        assert mixture is not None
        return mixture.log_softmax(1)

    return predict


@dataclass(frozen=True)
class Errors:
    """Compares a model with the oracle at positions 1 to `length`. A value that is undefined is None."""

    oracle: Predictor
    model: Predictor
    length: int
    device: torch.device
    symbols: int = 1

    @classmethod
    def between(
        cls, oracle: SentenceModel, model: SentenceModel, particles: int, seed: int, length: int = 0
    ) -> "Errors":
        symbols = oracle.decoder.output.out_features
        return cls(predictor(oracle, 1, seed), predictor(model, particles, seed), length, model.device, symbols)

    def by_token(self, text: list[list[int]]) -> Iterator[tuple[Batch, Tensor, Tensor]]:
        """Batch by batch: KL(oracle || model) at each token, and the oracle's -log p of that token."""
        longest = 1 + max(map(len, text), default=0)
        size = min(64, max(1, LOGITS_AT_ONCE // (self.symbols * longest)))
        batches = (batch for _, batch in in_order(Sentences.of(text), size, self.device))
        for batch in with_progress(batches, "sentences compared", len(text), size=len):
            truth = self.oracle(batch)
            yield (
                batch,
                (truth.exp() * (truth - self.model(batch))).sum(1),
                -truth.gather(1, batch.words[:, None])[:, 0],
            )

    def by_position(self, text: list[list[int]]) -> list[float | None]:
        """e(t), over the sentences that reach position t."""
        sums, counts = np.zeros(self.length), np.zeros(self.length)
        for batch, kl, _ in self.by_token(text):
            position = batch.position.cpu().numpy()
            sums += np.bincount(position, kl.cpu().numpy(), self.length)[: self.length]
            counts += np.bincount(position, minlength=self.length)[: self.length]
        return [float(total / count) if count else None for total, count in zip(sums, counts, strict=True)]

    def compounding(self, oracle_text: list[list[int]], own_text: list[list[int]]) -> dict[str, Any]:
        pairs = list(zip(self.by_position(oracle_text), self.by_position(own_text), strict=True))
        both = [(true, own) for true, own in pairs if true is not None and own is not None]
        on_oracle, on_own = map(sum, zip(*both, strict=True))
        return {
            "oracle_error": on_oracle / len(both),
            "own_error": on_own / len(both),
            "excess": 100 * (on_own - on_oracle) / on_oracle if on_oracle else None,
            "positions": [
                {"position": position, "oracle_error": true, "own_error": own, "ratio": _ratio(own, true)}
                for position, (true, own) in enumerate(pairs, 1)
            ],
        }

    def recovery(self, oracle_text: list[list[int]], at: int, symbols: int, seed: int) -> dict[str, Any]:
        """Put a random word at position `at` and keep the rest. How soon is the extra error halved?"""
        clean = [words for words in oracle_text if len(words) >= at]
        intruders = randomness.stream(seed, "corruption").integers(UNKNOWN + 1, symbols, len(clean)).tolist()
        spoilt = [[*words[: at - 1], other, *words[at:]] for words, other in zip(clean, intruders, strict=True)]
        pairs = zip(self.by_position(clean)[at:], self.by_position(spoilt)[at:], strict=True)
        extra = [after - before for before, after in pairs if before is not None and after is not None]
        halved = (distance for distance, error in enumerate(extra) if extra[0] > 0 and error <= extra[0] / 2)
        return {
            "half_life": next(halved, None),
            "recovery": [{"distance": distance, "extra_error": error} for distance, error in enumerate(extra, 1)],
        }


def _ratio(above: float | None, below: float | None) -> float | None:
    return above / below if above is not None and below else None
