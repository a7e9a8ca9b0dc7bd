"""Algorithm 1 of Schmidt (2019): what the loop trains, for every row and task."""

from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.errors import UserError
from exposure_bias.kernels.batches import Batch
from exposure_bias.methods.base import Method
from exposure_bias.methods.loss import Loss
from exposure_bias.methods.step import Step, Surroundings
from exposure_bias.models.decoder import Given
from exposure_bias.models.sentence import SentenceModel
from exposure_bias.search.reward import Reward
from exposure_bias.training import own_parameters, randomness
from exposure_bias.training.bound import bound
from exposure_bias.training.criteria import Criterion
from exposure_bias.training.optimizers import Optimizer
from exposure_bias.training.settings import TrainingSettings

_COLUMNS = {"row", "label", "seed", "step", "epoch", "loss", "train_nll", "valid_nll", "test_nll"}  # of curves.csv


class SentenceTask:
    criterion = Criterion()

    def __init__(
        self,
        model: SentenceModel,
        method: Method,
        reward: Reward | None,
        train: Sentences,
        watched: dict[str, Sentences],
        settings: TrainingSettings,
        seed: int,
        surroundings: Surroundings,
    ):
        self.model, self.method, self.reward, self.seed = model, method, reward, seed
        self.train, self.watched, self.lengths = train, watched, train.lengths
        self.settings, self.surroundings = settings, surroundings
        self.optimizer = Optimizer(model, model.decoder.output, settings)

    def loss(self, indices: Ids, step: int, epoch: float, first: int = 0) -> Loss:
        """`first` sentences of the same step come before these."""
        phase = self.method.optimizer_phase
        if epoch == int(epoch) and phase(int(epoch)) != (phase(int(epoch) - 1) if epoch else 0):
            self.optimizer.forget()
        made = self.step_of(Batch.of(self.train, indices, self.model.device), step, epoch, first)
        loss = self.method.loss(made)
        if taken := sorted({*_COLUMNS, self.criterion.column} & loss.counters.keys()):
            raise UserError(f"A counter cannot be named {taken[0]}, as the training curve has that column already.")
        if step == 0:
            own_parameters.warn_of_untrained(loss.total, self.model)
        return Loss(loss.total + made.kl.sum(), loss.counters)

    def step_of(self, batch: Batch, step: int, epoch: float, first: int = 0) -> Step:
        shape = first + len(batch), self.model.z_size
        noise = randomness.normal(randomness.stream(self.seed, "z", step), shape, self.model.device)[first:]
        z, kl = self.model.infer(batch, noise, self.settings.free_bits)
        if epoch < self.settings.kl_warmup:
            kl = kl * (epoch / self.settings.kl_warmup)
        self.model.decoder.seed_dropout(randomness.number(self.seed, "dropout", step) ^ first << 20)
        return Step(batch, self.model.decoder, Given(z, batch.inputs), self.reward, kl, self.surroundings, step, epoch)

    def evaluate(self) -> dict[str, float]:
        """Only the criterion decides anything. The NLLs are also recorded for Figure 2."""
        nlls = {
            f"{name}_nll": bound(self.model, sentences, self.seed).nll.mean().item()
            for name, sentences in self.watched.items()
        }
        return nlls | self.criterion.measure()
