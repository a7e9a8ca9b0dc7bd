"""What the loop trains for every system of Table 2."""

from typing import ClassVar, Protocol

from exposure_bias.data.corpus import Ids
from exposure_bias.data.pairs import Split
from exposure_bias.methods.loss import Loss
from exposure_bias.models.seq2seq import PairBatch, Seq2Seq
from exposure_bias.models.system import System
from exposure_bias.search.decoding import best_texts
from exposure_bias.training.bleu import bleu
from exposure_bias.training.optimizers import adagrad, zero_sums


class Objective(Protocol):
    raw: ClassVar[bool]

    def width(self, epoch: int) -> int:
        """Of the beam in training."""

    def loss(self, model: Seq2Seq, batch: PairBatch, epoch: int) -> Loss: ...


class PairTask:
    criterion = "valid_error"  # 100 - BLEU

    def __init__(
        self,
        system: System,
        objective: Objective,
        train: Split,
        valid: Split,
        valid_beam: int,
        rates: tuple[float, float],
        fresh_adagrad: bool = False,
    ):
        """`rates` are Adagrad's, for all but the output layer and for that layer.

        `fresh_adagrad` follows Wiseman and Rush's code: Adagrad's sums start from zero whenever the beam grows, and
        the gradient is clipped as a sum over the batch.
        """
        self.fresh_adagrad, self.averages_gradient = fresh_adagrad, not fresh_adagrad
        self.system, self.model, self.objective = system, system.model, objective
        self.train, self.valid, self.valid_beam, self.lengths = train, valid, valid_beam, train.targets.lengths
        below = [value for name, value in self.model.named_parameters() if not name.startswith("output.")]
        self.optimizer = adagrad((below, rates[0]), (self.model.output.parameters(), rates[1]))

    def loss(self, indices: Ids, step: int, epoch: float) -> Loss:
        whole = int(epoch)
        if self.fresh_adagrad and epoch == whole > 0 and self.objective.width(whole) > self.objective.width(whole - 1):
            zero_sums(self.optimizer)
        batch = PairBatch.of(self.train.sources, self.train.targets, indices, self.model.device)
        return self.objective.loss(self.model, batch, whole)

    def evaluate(self) -> dict[str, float]:
        score, _ = bleu(best_texts(self.system, self.valid.sources, self.valid_beam), self.valid.references)
        return {"valid_bleu": score, "valid_error": 100 - score}
