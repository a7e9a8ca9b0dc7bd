"""Train one row with one seed."""

from dataclasses import fields
from typing import Any

import numpy as np
import torch

from exposure_bias.data.corpus import Corpus
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.vectors import Vector
from exposure_bias.files import read_json, write_json
from exposure_bias.methods.base import Method
from exposure_bias.methods.registry import method_class
from exposure_bias.methods.reward import Reward
from exposure_bias.model.sentence import SentenceModel
from exposure_bias.steps.work import Work
from exposure_bias.training import devices, loop, randomness
from exposure_bias.training.sentence_task import SentenceTask
from exposure_bias.training.trained import Trained


def run(work: Work) -> None:
    settings, options = work.settings, work.options
    device = devices.set_up(options["device"], options["threads"])
    corpus = Corpus.load(work.inputs["corpus"])
    vectors = np.load(work.inputs["vectors"] / "vectors.npy")
    share = GoldShare(**read_json(work.inputs["vectors"] / "vectors.json")["gold_share"])
    method = method_class(options["method"])(**settings["method"])
    task = build_task(settings, method, corpus, vectors, share, device)

    schedule = loop.Schedule(**{field.name: settings[field.name] for field in fields(loop.Schedule)})
    history = loop.train(task, schedule, work.folder / "resume.pt", options["checkpoint_seconds"], work.title)

    Trained(task.model, corpus.vocabulary, corpus.facts["text"], settings["seed"]).save(work.folder)
    summary = {"best": history.best, "converged": history.stale == schedule.patience, "curve": history.curve}
    write_json(work.folder / "training.json", {"format": 1, **summary})
    precision = str(task.model.decoder.output.precision).removeprefix("torch.")
    work.record.update(device=devices.describe(device), precision=precision, training_seconds=history.seconds)


def build_task(
    settings: dict[str, Any],
    method: Method,
    corpus: Corpus,
    vectors: Vector,
    share: GoldShare,
    device: torch.device,
) -> SentenceTask:
    randomness.seed_torch(settings["seed"], "weights")
    table = torch.from_numpy(vectors)
    model = SentenceModel(len(table), table.shape[1], settings["hidden"], settings["code"], settings["latent"])
    model.start_from(table, torch.from_numpy(corpus.counts()))
    model.decoder.output.precision = devices.precision_for(settings["precision"], device)
    watched = corpus.splits | {
        name: corpus.splits[name].first(settings["curve_sentences"]) for name in ("train", "test")
    }
    reward = Reward(table.to(device), share)
    return SentenceTask(
        model.to(device),
        method,
        reward,
        corpus.splits["train"],
        watched,
        settings["learning_rate"],
        settings["seed"],
    )
