"""Train one system of Table 2 with one seed, or pretrain for all of them."""

from importlib import import_module

import torch

from exposure_bias.data.pairs import Pairs
from exposure_bias.methods.registry import OBJECTIVES
from exposure_bias.models import checkpoints
from exposure_bias.models.seq2seq import Seq2Seq
from exposure_bias.models.system import System
from exposure_bias.store.work import Work
from exposure_bias.training import devices, optimizers, randomness
from exposure_bias.training.fitting import fit
from exposure_bias.training.pair_task import PairTask
from exposure_bias.training.settings import LoopSettings, SystemSettings


def run(work: Work, settings: SystemSettings) -> None:
    task, seed = build_task(settings, Pairs.load(work.inputs["pairs"]), devices.for_job(work)), settings.seed
    if start := work.inputs.get("start"):
        task.model.load_state_dict(checkpoints.load(start / "model.pt")["weights"])
        if not settings.fresh_adagrad:  # from zero, its first steps move every weight by the whole rate
            optimizers.restore(task.optimizer, checkpoints.load(start / "adagrad.pt")["state"])
        seed = int(randomness.stream(seed, "after pretraining").integers(2**32))  # new batch orders and masks

    training = settings.training
    all_epochs = LoopSettings(
        batch_size=training.batch_size,
        clip=training.clip,
        evaluations_per_epoch=1,
        patience=None,
        max_epochs=settings.epochs,
        average=0,
    )
    fit(work, task, all_epochs, seed, task.model.output.precision)
    task.system.save(work.folder)
    if not start:
        checkpoints.save(work.folder / "adagrad.pt", {"state": task.optimizer.state_dict()["state"]})


def build_task(settings: SystemSettings, pairs: Pairs, device: torch.device) -> PairTask:
    module, name = OBJECTIVES[settings.method]
    objective = getattr(import_module(f"exposure_bias.{module}"), name)(**settings.objective)
    source, target, shape = pairs.source_vocabulary, pairs.target_vocabulary, settings.model
    randomness.seed_torch(settings.seed, "weights")
    model = Seq2Seq(len(source), len(target), shape.hidden, shape.layers, shape.dropout)
    if shape.initialization == "uniform":
        for weight in model.parameters():
            torch.nn.init.uniform_(weight, -0.1, 0.1)
    model.to(device)
    system = System(model, source, target, pairs.facts["task"], objective.raw, pairs.facts["text"])
    valid = pairs.splits["valid"].first(settings.training.valid_sentences)
    return PairTask(
        system,
        objective,
        pairs.splits["train"],
        valid,
        settings.training.valid_beam,
        settings.learning_rates,
        settings.fresh_adagrad,
    )
