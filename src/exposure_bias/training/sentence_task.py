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
from exposure_bias.training import optimizers, own_parameters, randomness
from exposure_bias.training.bound import bound
from exposure_bias.training.criteria import Criterion
from exposure_bias.training.settings import TrainingSettings

_COLUMNS = {"row", "label", "seed", "step", "epoch", "loss", "train_nll", "valid_nll", "test_nll"}  # of curves.csv


class SentenceTask:
    criterion = Criterion()

    def __init__(
        self,
        model: SentenceModel,
        method: Method,
        reward: Reward,
        train: Sentences,
        watched: dict[str, Sentences],
        settings: TrainingSettings,
        seed: int,
        surroundings: Surroundings,
    ):
        self.model, self.method, self.reward, self.seed = model, method, reward, seed
        self.train, self.watched, self.lengths = train, watched, train.lengths
        self.settings, self.surroundings = settings, surroundings
        self.optimizer = optimizers.for_model(model, model.decoder.output, settings)

    def loss(self, indices: Ids, step: int, epoch: float) -> Loss:
        device, phase = self.model.device, self.method.optimizer_phase
        if epoch == int(epoch) and phase(int(epoch)) != (phase(int(epoch) - 1) if epoch else 0):
            optimizers.forget(self.optimizer)
        batch = Batch.of(self.train, indices, device)
        noise = randomness.normal(randomness.stream(self.seed, "z", step), (len(batch), self.model.z_size), device)
        z, kl = self.model.infer(batch, noise, self.settings.free_bits)
        if epoch < self.settings.kl_warmup:
            kl = kl * (epoch / self.settings.kl_warmup)
        self.model.decoder.seed_dropout(randomness.number(self.seed, "dropout", step))
        given = Given(z, batch.inputs)
        loss = self.method.loss(Step(batch, self.model.decoder, given, self.reward, kl, self.surroundings, step, epoch))
        if taken := sorted({*_COLUMNS, self.criterion.column} & loss.counters.keys()):
            raise UserError(f"A counter cannot be named {taken[0]}, as the training curve has that column already.")
        if step == 0:
            own_parameters.warn_of_untrained(loss.total, self.model)
        return Loss(loss.total + kl.sum(), loss.counters)

    def evaluate(self) -> dict[str, float]:
        """Only the criterion decides anything. The NLLs are also recorded for Figure 2."""
        nlls = {
            f"{name}_nll": bound(self.model, sentences, self.seed).nll.mean().item()
            for name, sentences in self.watched.items()
        }
        return nlls | self.criterion.measure()
