"""Algorithm 1 of Schmidt (2019): what the loop trains for every row of Table 1."""

from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.errors import UserError
from exposure_bias.kernels.batches import Batch
from exposure_bias.methods.base import Method
from exposure_bias.methods.loss import Loss
from exposure_bias.methods.step import Step, Surroundings
from exposure_bias.models.sentence import SentenceModel
from exposure_bias.search.reward import Reward
from exposure_bias.training import own_parameters, randomness
from exposure_bias.training.bound import bound
from exposure_bias.training.optimizers import adam
from exposure_bias.training.settings import TrainingSettings

_COLUMNS = {"row", "label", "seed", "step", "epoch", "loss", "train_nll", "valid_nll", "test_nll"}  # of curves.csv


class SentenceTask:
    criterion = "valid_nll"
    averages_gradient = True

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
        self.optimizer = adam(model.parameters(), settings.learning_rate, settings.weight_decay)

    def loss(self, indices: Ids, step: int, epoch: float) -> Loss:
        device = self.model.device
        batch = Batch.of(self.train, indices, device)
        noise = randomness.normal(randomness.stream(self.seed, "z", step), (len(batch), self.model.z_size), device)
        z, kl = self.model.infer(batch, noise, self.settings.free_bits)
        if epoch < self.settings.kl_warmup:
            kl = kl * (epoch / self.settings.kl_warmup)
        self.model.decoder.seed_dropout(randomness.number(self.seed, "dropout", step))
        loss = self.method.loss(Step(batch, self.model.decoder, z, self.reward, kl, self.surroundings, step, epoch))
        if taken := sorted(_COLUMNS & loss.counters.keys()):
            raise UserError(f"A counter cannot be named {taken[0]}, as the training curve has that column already.")
        if step == 0:
            own_parameters.warn_of_untrained(loss.total, self.model)
        return Loss(loss.total + kl.sum(), loss.counters)

    def evaluate(self) -> dict[str, float]:
        """Only `valid_nll` decides anything. The others are recorded for Figure 2."""
        return {
            f"{name}_nll": bound(self.model, sentences, self.seed).nll.mean().item()
            for name, sentences in self.watched.items()
        }
