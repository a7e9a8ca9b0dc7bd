"""Algorithm 1 of Schmidt (2019): what the loop trains, for every row and task."""

from collections.abc import Callable, Iterator
from functools import cache, partial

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
from exposure_bias.modeling.training import own_parameters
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

    def step_of(self, indices: Ids, step: int, epoch: float, first: int = 0) -> Step:
        """On these examples of the training split."""
        batch, references = Batch.of(self.train, indices, self.model.device), self.references
        return self.step_on(
            batch, cache(partial(references.of_training, indices)) if references else None, step, epoch, first
        )

    def step_on(
        self, batch: Batch, references: Callable[[], References] | None, step: int, epoch: float, first: int = 0
    ) -> Step:
        shape = first + len(batch), self.model.z_size
        noise = randomness.normal(randomness.stream(self.seed, "z", step), shape, self.model.device)[first:]
        z, kl = self.model.infer(batch, noise, self.settings.free_bits)
        if self.model.encoder:
            self.context.operations.add_states(self.model.encoder, len(batch.words), gradient=True)
        if epoch < self.settings.kl_warmup:
            kl = kl * (epoch / self.settings.kl_warmup)
        self.model.decoder.seed_dropout(randomness.number(self.seed, "dropout", step) ^ first << 20)
        decoder, given = self.model.decoder, Given(z, batch.inputs)
        return Step(batch, decoder, given, self.reward, kl, self.context, step, epoch, _references=references)

    def evaluate(self) -> dict[str, float]:
        """Only the criterion decides anything. The NLLs are also recorded for Figure 2."""
        nlls = {
            f"{name}_nll": bound(self.model, sentences, self.seed, name=name).nll.mean().item()
            for name, sentences in self.watched.items()
        }
        return nlls | self.criterion.measure()
