"""Train one system of Table 2 with one seed, or pretrain for all of them."""

from importlib import import_module
from typing import Any

import torch

from exposure_bias.data.pairs import Pairs
from exposure_bias.files import write_json
from exposure_bias.model.seq2seq import Seq2Seq
from exposure_bias.steps.work import Work
from exposure_bias.training import checkpoints, devices, loop, randomness
from exposure_bias.training.pair_task import PairTask
from exposure_bias.training.system import System


def run(work: Work) -> None:
    settings, options = work.settings, work.options
    device = devices.set_up(options["device"], options["threads"])
    task = build_task(settings, Pairs.load(work.inputs["pairs"]), device)
    seed = settings["seed"]
    if pretrained := work.inputs.get("pretrained"):
        task.model.load_state_dict(checkpoints.load(pretrained / "model.pt")["weights"])
        # Adagrad's sums carry over. From zero, its first steps would move every weight by the whole rate.
        task.optimizer.restore(checkpoints.load(pretrained / "adagrad.pt")["state"])
        seed = int(randomness.stream(seed, "after pretraining").integers(2**32))  # new batch orders and masks

    schedule = loop.Schedule(settings["batch_size"], settings["clip"], 1, None, settings["epochs"], seed)
    history = loop.train(task, schedule, work.folder / "resume.pt", options["checkpoint_seconds"], work.title)

    task.system.save(work.folder)
    if not pretrained:
        checkpoints.save(work.folder / "adagrad.pt", {"state": task.optimizer.state})
    write_json(work.folder / "training.json", {"format": 1, "best": history.best, "curve": history.curve})
    precision = str(task.model.output.precision).removeprefix("torch.")
    work.record.update(device=devices.describe(device), precision=precision, training_seconds=history.seconds)


def build_task(settings: dict[str, Any], pairs: Pairs, device: torch.device) -> PairTask:
    objective = import_module(f"exposure_bias.methods.{settings['method']}").Objective(**settings["objective"])
    vocabularies = pairs.source_vocabulary, pairs.target_vocabulary
    randomness.seed_torch(settings["seed"], "weights")
    sizes = len(vocabularies[0]), len(vocabularies[1])
    model = Seq2Seq(*sizes, settings["hidden"], settings["layers"], settings["dropout"]).to(device)
    system = System(model, *vocabularies, pairs.facts["task"], objective.raw, pairs.facts["text"])
    valid, rates = pairs.splits["valid"].first(settings["valid_sentences"]), settings["learning_rates"]
    return PairTask(system, objective, pairs.splits["train"], valid, settings["valid_beam"], tuple(rates))
