"""Algorithm 1 of Schmidt (2019): what the loop trains, for every row and task."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial

import torch
from torch import Tensor

from exposure_bias.base.errors import UserError
from exposure_bias.data.corpus import Ids, Sentences, TrainingReferences
from exposure_bias.data.references import References
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.measures.nll import bound
from exposure_bias.modeling.methods.base import Loss, Method
from exposure_bias.modeling.methods.step import Step
from exposure_bias.modeling.methods.step_batch import RunContext
from exposure_bias.modeling.models.decoder import Given
from exposure_bias.modeling.models.sentence import SentenceModel
from exposure_bias.modeling.search.reward import WordReward
from exposure_bias.modeling.training import own_parameters, replay
from exposure_bias.modeling.training.criteria import Criterion
from exposure_bias.modeling.training.optimizers import Optimizer
from exposure_bias.modeling.training.settings import TrainingSettings
from exposure_bias.modeling.training.team import Team

_COLUMNS = {"row", "label", "seed", "step", "epoch", "loss", "train_nll", "valid_nll", "test_nll"}  # of curves.csv


class Trainer:
    criterion = Criterion()
    team = Team()
    updates = 0  # of the weights, in this process
    method_file: str | None = None  # if the method is a user's
    references: TrainingReferences | None = None  # on pairs

    def __init__(
        self,
        model: SentenceModel,
        method: Method,
        reward: WordReward | None,
        train: Sentences,
        watched: dict[str, Sentences],
        settings: TrainingSettings,
        seed: int,
        context: RunContext,
    ):
        self.model, self.method, self.reward, self.seed = model, method, reward, seed
        self.train, self.watched, self.lengths = train, watched, train.lengths
        self.settings, self.context = settings, context
        self.optimizer = Optimizer(model, model.decoder.output, settings)
        self._replays: dict[Method, replay.Replay] = {}

    def losses(self, indices: Ids, step: int, epoch: float, first: int = 0, seed: int = 0) -> Iterator[Loss]:
        """One for each update on these sentences. `first` others of the same step come before them.

        Each has random numbers of its own, so that it does not matter which process takes which part of a step.
        """

        def start(update: int) -> None:
            purpose = f"method {first} {update}" if first or update else "method"
            randomness.seed_all(seed, purpose, step, self.model.device)
            if update:
                self.model.decoder.seed_dropout(randomness.number(self.seed, f"dropout {first} {update}", step))

        start(0)
        made = self.step_of(indices, step, epoch, first)
        for update, loss in enumerate(self.method.losses(made)):
            if taken := sorted({*_COLUMNS, self.criterion.column} & loss.counters.keys()):
                raise UserError(f"A counter cannot be named {taken[0]}, as the training curve has that column already.")
            if update and self.model.latent:
                raise UserError("A latent row can be updated only once on a batch, since its code is drawn once.")
            if step == 0:
                own_parameters.warn_of_untrained(loss.total, self.model)
            yield Loss(loss.total + made.kl.sum(), loss.counters)
            start(update + 1)

    def replayed(self, indices: Ids, step: int, epoch: float, seed: int) -> Loss | None:
        """If a GPU can replay this step: its loss, with the gradient already taken."""
        if self.settings.accumulate > 1 or not replay.is_possible(self.model, self.method):
            return None
        if self.method not in self._replays:
            size, operations = self.settings.batch_size, self.context.operations
            self._replays[self.method] = replay.Replay(self.model, self.train, size, self._recorded_loss, operations)
        if not (recorded := self._replays[self.method]).fits(indices):
            return None
        randomness.seed_torch(seed, "method", step, self.model.device)
        self._seed_dropout(step, 0)
        return recorded.gradient(indices, self._noise(len(indices), step, 0), self._kl_weight(epoch))

    def step_of(self, indices: Ids, step: int, epoch: float, first: int = 0) -> Step:
        """On these examples of the training split."""
        batch, references = Batch.of(self.train, indices, self.model.device), self.references
        return self.step_on(
            batch, cache(partial(references.of_training, indices)) if references else None, step, epoch, first
        )

    def step_on(
        self, batch: Batch, references: Callable[[], References] | None, step: int, epoch: float, first: int = 0
    ) -> Step:
        self._seed_dropout(step, first)
        noise = self._noise(len(batch), step, first).to(self.model.device, non_blocking=True)
        made = self._step(batch, noise, self._kl_weight(epoch))
        return replace(made, number=step, epoch=epoch, _references=references)

    def _step(self, batch: Batch, noise: Tensor, kl_weight: Tensor | float) -> Step:
        z, kl = self.model.infer(batch, noise, self.settings.free_bits)
        if self.model.encoder:
            self.context.operations.add_states(self.model.encoder, len(batch.words), gradient=True)
        return Step(batch, self.model.decoder, Given(z, batch.inputs), self.reward, kl * kl_weight, self.context)

    def _noise(self, sentences: int, step: int, first: int) -> Tensor:
        shape = first + sentences, self.model.z_size
        return randomness.normal(randomness.stream(self.seed, "z", step), shape, torch.device("cpu"))[first:]

    def _kl_weight(self, epoch: float) -> float:
        return epoch / self.settings.kl_warmup if epoch < self.settings.kl_warmup else 1.0

    def _seed_dropout(self, step: int, first: int) -> None:
        self.model.decoder.seed_dropout(randomness.number(self.seed, "dropout", step) ^ first << 20)

    def _recorded_loss(self, batch: Batch, noise: Tensor, kl_weight: Tensor) -> Loss:
        loss = self.method.loss(made := self._step(batch, noise, kl_weight))
        return Loss(loss.total + made.kl.sum(), loss.counters)

    def evaluate(self) -> dict[str, float]:
        """Only the criterion decides anything. The NLLs are also recorded for Figure 2."""
        nlls = {
            f"{name}_nll": bound(self.model, sentences, self.seed, name=name).nll.mean().item()
            for name, sentences in self.watched.items()
        }
        return nlls | self.criterion.measure()
