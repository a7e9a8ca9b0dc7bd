"""Train one row with one seed."""

import math
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from exposure_bias.data.corpus import Corpus
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.vectors import Vector
from exposure_bias.errors import UserError
from exposure_bias.files import read_json
from exposure_bias.methods.registry import UNTRAINED, adapter_for, method_class
from exposure_bias.methods.step import Surroundings
from exposure_bias.models.build import build_model
from exposure_bias.models.decoder import Decoder
from exposure_bias.models.trained import Trained
from exposure_bias.search.reward import Reward
from exposure_bias.store.work import Work
from exposure_bias.training import devices, own_parameters, randomness
from exposure_bias.training.fitting import fit
from exposure_bias.training.sentence_task import SentenceTask
from exposure_bias.training.settings import RunSettings


class Materials(NamedTuple):
    """What a run is made from, beside its settings."""

    corpus: Corpus
    vectors: Vector  # of the reward
    share: GoldShare
    embeddings: Vector | None = None  # to start from, if not from `vectors`
    pretrained: Path | None = None
    teacher: Decoder | None = None


def run(work: Work, settings: RunSettings) -> None:
    device = devices.for_job(work)
    materials = load_materials(work.inputs, device)
    task, training = build_task(settings, materials, device), settings.training
    trains = settings.method_name != UNTRAINED
    history = fit(work, task, training if trains else None, settings.seed, task.model.decoder.output.precision)
    Trained(task.model, materials.corpus.vocabulary, materials.corpus.facts["text"], settings.seed).save(work.folder)
    # If validation stopped it, a higher limit would change nothing, unless the schedule is spread over that limit.
    if history.stale == training.patience and training.schedule != "cosine":
        work.at_least["max_epochs"] = math.ceil(history.curve[-1]["epoch"])


def load_materials(inputs: dict[str, Path], device: torch.device) -> Materials:
    corpus = Corpus.load(inputs["corpus"])
    if "vectors" not in inputs:  # an untrained row has no use for them
        return Materials(corpus, np.zeros((0, 0), np.float32), GoldShare([], []), pretrained=inputs["pretrained"])
    teacher = Trained.load(inputs["teacher"], device) if "teacher" in inputs else None
    if teacher and teacher.vocabulary.words != corpus.vocabulary.words:
        raise UserError("Its teacher has another vocabulary. The two rows must use the same tokeniser.")
    return Materials(
        corpus,
        vectors=np.load(inputs["vectors"] / "vectors.npy"),
        share=GoldShare(**read_json(inputs["vectors"] / "vectors.json")["gold_share"]),
        embeddings=np.load(inputs["embeddings"] / "vectors.npy") if "embeddings" in inputs else None,
        pretrained=inputs.get("pretrained"),
        teacher=teacher.model.decoder if teacher else None,
    )


def build_task(settings: RunSettings, materials: Materials, device: torch.device) -> SentenceTask:
    corpus, training, table = materials.corpus, settings.training, torch.from_numpy(materials.vectors)
    counts, symbols = torch.from_numpy(corpus.counts()), len(corpus.vocabulary)
    randomness.seed_torch(settings.seed, "weights")
    model = build_model(symbols, table.shape[1], settings.model, settings.latent, materials.pretrained)
    if materials.pretrained is None:
        model.start_from(table if materials.embeddings is None else torch.from_numpy(materials.embeddings), counts)
    model.decoder.output.precision = devices.precision_for(training.precision, device)

    randomness.seed_torch(settings.seed, "the method's weights")
    method = adapter_for(method_class(settings.method_name)).validate_python(settings.method)
    module = method.make_module(model.decoder.output.in_features, symbols)
    model.own = own_parameters.collect(method, module)

    watched = corpus.splits | {name: corpus.splits[name].first(training.curve_sentences) for name in ("train", "test")}
    reward = Reward(table.to(device), materials.share, counts.nonzero()[:, 0] if materials.pretrained else None)
    surroundings = Surroundings(corpus.vocabulary, corpus.facts["text"]["max_tokens"], materials.teacher, module)
    return SentenceTask(
        model.to(device), method, reward, corpus.splits["train"], watched, training, settings.seed, surroundings
    )
