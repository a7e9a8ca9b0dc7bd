"""Train one row with one seed."""

import math

import numpy as np
import torch

from exposure_bias.data.corpus import Corpus
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.vectors import Vector
from exposure_bias.files import read_json
from exposure_bias.methods.registry import method_class
from exposure_bias.models.sentence import SentenceModel
from exposure_bias.models.trained import Trained
from exposure_bias.search.reward import Reward
from exposure_bias.store.work import Work
from exposure_bias.training import devices, randomness
from exposure_bias.training.fitting import fit
from exposure_bias.training.sentence_task import SentenceTask
from exposure_bias.training.settings import RunSettings


def run(work: Work, settings: RunSettings) -> None:
    device, corpus = devices.for_job(work), Corpus.load(work.inputs["corpus"])
    vectors = np.load(work.inputs["vectors"] / "vectors.npy")
    share = GoldShare(**read_json(work.inputs["vectors"] / "vectors.json")["gold_share"])
    start = np.load(work.inputs["embeddings"] / "vectors.npy") if "embeddings" in work.inputs else None
    task = build_task(settings, corpus, vectors, share, device, start)
    history = fit(work, task, settings.training, settings.seed, task.model.decoder.output.precision)
    Trained(task.model, corpus.vocabulary, corpus.facts["text"], settings.seed).save(work.folder)
    # If validation stopped it, a higher limit would change nothing, unless the schedule is spread over that limit.
    if history.stale == settings.training.patience and settings.training.schedule != "cosine":
        work.at_least["max_epochs"] = math.ceil(history.curve[-1]["epoch"])


def build_task(
    settings: RunSettings,
    corpus: Corpus,
    vectors: Vector,
    share: GoldShare,
    device: torch.device,
    start: Vector | None = None,
) -> SentenceTask:
    """The embeddings start from `start`, or else from the reward's `vectors`."""
    training, method = settings.training, method_class(settings.method_name)(**settings.method)
    randomness.seed_torch(settings.seed, "weights")
    table = torch.from_numpy(vectors)
    model = SentenceModel(len(table), table.shape[1], settings.model, settings.latent)
    model.start_from(table if start is None else torch.from_numpy(start), torch.from_numpy(corpus.counts()))
    model.decoder.output.precision = devices.precision_for(training.precision, device)
    watched = corpus.splits | {name: corpus.splits[name].first(training.curve_sentences) for name in ("train", "test")}
    reward = Reward(table.to(device), share)
    return SentenceTask(model.to(device), method, reward, corpus.splits["train"], watched, training, settings.seed)
