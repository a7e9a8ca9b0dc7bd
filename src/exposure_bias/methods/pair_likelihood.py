"""Maximum likelihood for the encoder-decoder: the baseline of Table 2, and every system's pretraining.

loss = -sum_t log p(gold_t | gold_<t, source)
"""

from dataclasses import dataclass
from typing import ClassVar

from exposure_bias.methods.loss import Loss
from exposure_bias.models.seq2seq import PairBatch, Seq2Seq


@dataclass(frozen=True)
class PairLikelihood:
    raw: ClassVar[bool] = False  # decode with summed log-probabilities

    def width(self, epoch: int) -> int:
        return 1

    def loss(self, model: Seq2Seq, batch: PairBatch, epoch: int) -> Loss:
        gold = batch.target.words
        memory, state = model.encode(batch.source)
        outputs = model.follow(batch, memory, state, model.masks(len(gold)), gold[:, None])
        return Loss(model.output.loss(outputs[:, 0], gold))
