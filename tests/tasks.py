"""Small training runs through the real loop."""

from dataclasses import dataclass

from reference import random_model, random_reward, random_sentences

from exposure_bias.data.corpus import Sentences
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.modeling.methods.base import Method
from exposure_bias.modeling.methods.frozen import FrozenModels
from exposure_bias.modeling.methods.step_batch import RunContext
from exposure_bias.modeling.search.reward import WordReward
from exposure_bias.modeling.training import loop, own_parameters
from exposure_bias.modeling.training.settings import LoopSettings, TrainingSettings
from exposure_bias.modeling.training.trainer import Trainer

SCHEDULE = LoopSettings(batch_size=8, evaluations_per_epoch=2, patience=3, max_epochs=4, average=0)


def task_of(method, device="cpu", test_seed=2, shape=None, model=None, **training):
    watched = {
        name: Sentences.of(random_sentences(20, seed=seed)) for name, seed in (("valid", 1), ("test", test_seed))
    }
    reward = random_reward()
    reward = WordReward(reward.vectors.to(device), reward.share)
    settings = TrainingSettings(**{"learning_rate": 0.02, "weight_decay": 0, "average": 0, **training})
    model = (model or random_model(latent=True, **shape or {})).to(device)
    module = method.make_module(model.decoder.output.in_features, 7)
    model.own = own_parameters.collect(method, module)
    context = RunContext(
        Vocabulary(list("abcde")), 6, FrozenModels({"teacher": random_model(seed=9).decoder.eval()}), module
    )
    return Trainer(model, method, reward, Sentences.of(random_sentences(50)), watched, settings, 1, context)


def train(task, folder, schedule=SCHEDULE):
    return loop.train(task, schedule, 1, loop.Saving(folder / "resume.pt", 1000), "ROW, seed 1")


@dataclass
class Meddling(Method):
    """Another method, with something done to its loss at one step."""

    method: Method
    at: int
    act: object

    def make_module(self, hidden, symbols):
        return self.method.make_module(hidden, symbols)

    def loss(self, step):
        self.at -= 1
        loss = self.method.loss(step)
        return self.act(loss) or loss if self.at == 0 else loss
