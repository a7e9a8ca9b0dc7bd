"""Train one row with one seed."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import read_json, write_json
from exposure_bias.base.importing import adapter_for
from exposure_bias.data.corpus import Corpus, TrainingReferences
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.splits import SPLITS
from exposure_bias.data.vectors import Vector
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.methods.base import TEACHER
from exposure_bias.modeling.methods.frozen import FrozenModels
from exposure_bias.modeling.methods.registry import UNTRAINED, method_class
from exposure_bias.modeling.methods.step_batch import RunContext
from exposure_bias.modeling.models import checkpoints
from exposure_bias.modeling.models.build import base_of, build_model
from exposure_bias.modeling.models.decoder import Decoder
from exposure_bias.modeling.models.sentence import SentenceModel
from exposure_bias.modeling.models.trained import OWN, Trained
from exposure_bias.modeling.search.reward import WordReward
from exposure_bias.modeling.training import devices, loop, own_parameters, progress, team
from exposure_bias.modeling.training.criteria import criterion_of
from exposure_bias.modeling.training.precision import keep_float32_if_needed
from exposure_bias.modeling.training.settings import RunSettings
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.store.plan import Work

SUMS = "adagrad.pt"

Weights = dict[str, torch.Tensor]


class Materials(NamedTuple):
    """What a run is made from, beside its settings."""

    corpus: Corpus
    vectors: Vector = np.zeros((0, 0), np.float32)  # of the reward, if the row can use one
    share: GoldShare = GoldShare([], [])
    embeddings: Vector | None = None  # to start from, if not from `vectors`
    pretrained: Path | None = None
    teachers: Mapping[str, Decoder] = {}  # by their roles, which the method's fields hold
    start: Path | None = None  # the run whose weights it starts from


def run(work: Work, settings: RunSettings) -> None:
    device, training = devices.for_job(work), settings.training
    with team.joined(work.hardware.processes, device) as own_team:
        materials = load_materials(work.inputs, device)
        task = build_task(settings, materials, device)
        task.team = own_team
        curves = progress.folder_of(work.title, work.folder) if work.title and own_team.is_first else None
        saving = loop.Saving(work.checkpoint, work.hardware.checkpoint_seconds, work.checkpoint_saved, curves)
        if is_untrained := settings.method_name == UNTRAINED:
            history = loop.untrained(task, work.title)
        else:
            history = loop.train(task, training, task.seed, saving, work.title)
    if not own_team.is_first:
        return
    stopped = history.stale == training.patience
    summary = {"best": history.best, "converged": is_untrained or stopped, "curve": history.curve}
    write_json(
        work.folder / "training.json",
        {"format": 1, **summary, "operations": history.operations, "updates": history.updates},
    )
    precision = str(task.model.decoder.output.precision).removeprefix("torch.")
    work.facts.update(precision=precision, training_seconds=history.seconds)
    trained_of(task, materials, settings.seed).save(work.folder)
    if training.optimizer == "adagrad":
        checkpoints.save(work.folder / SUMS, {"state": task.optimizer.sums(_weights(task))})
    # If validation stopped it, a higher limit would change nothing, unless the schedule is spread over that limit.
    if stopped and training.schedule != "cosine":
        work.at_least["max_epochs"] = math.ceil(history.curve[-1]["epoch"])


def load_materials(inputs: dict[str, Path], device: torch.device) -> Materials:
    materials = Materials(Corpus.load(inputs["corpus"]), pretrained=inputs.get("pretrained"), start=inputs.get("start"))
    teachers = {role: Trained.load(run, device) for role, run in inputs.items() if role.partition("/")[0] == TEACHER}
    if any(teacher.vocabulary.words != materials.corpus.vocabulary.words for teacher in teachers.values()):
        raise UserError("Its teacher has another vocabulary. The two must use the same tokeniser.")
    materials = materials._replace(teachers={role: teacher.model.decoder for role, teacher in teachers.items()})
    if "vectors" not in inputs:
        return materials
    return materials._replace(
        vectors=np.load(inputs["vectors"] / "vectors.npy"),
        share=GoldShare(**read_json(inputs["vectors"] / "vectors.json")["gold_share"]),
        embeddings=np.load(inputs["embeddings"] / "vectors.npy") if "embeddings" in inputs else None,
    )


def build_task(
    settings: RunSettings, materials: Materials, device: torch.device, model: SentenceModel | None = None
) -> Trainer:
    """With `model`, around that one as it is."""
    corpus, training, symbols = materials.corpus, settings.training, len(materials.corpus.vocabulary)
    start, model = (None, model) if model else (materials.start, _new_model(settings, materials))
    model.decoder.output.precision = devices.precision_for(training.precision, device)

    randomness.seed_all(settings.seed, "the method's weights")
    method = adapter_for(method_class(settings.method_name)).validate_python(settings.method)
    module = method.make_module(model.decoder.output.in_features, symbols)
    model.own = own_parameters.collect(method, module)

    watched = {
        name: corpus.splits[name].first(None if name == "valid" else training.curve_sentences)
        for name in (() if method.raw_scores or corpus.facts["text"].get("prompts_only") else SPLITS)
    }
    reward, start_weights = reward_of(materials, device), _start_of(settings, materials.start)
    context = RunContext(
        corpus.vocabulary,
        corpus.facts["text"]["max_tokens"],
        FrozenModels(materials.teachers, partial(_as_it_began, settings, materials, model, start_weights)),
        module,
        training.label_smoothing,
        method.raw_scores,
        corpus.input_vocabulary,
        corpus.facts["text"],
    )
    task = Trainer(model.to(device), method, reward, corpus.splits["train"], watched, training, settings.seed, context)
    task.criterion = criterion_of(training, trained_of(task, materials, settings.seed), corpus, context.measures)
    task.method_file = settings.method_name if settings.method_name.endswith(".py") else None
    task.references = TrainingReferences(corpus) if corpus.references else None
    if start:
        _start_from(start, start_weights(), task)
    if materials.pretrained and training.precision == "auto":
        keep_float32_if_needed(model, task.train)
    return task


def reward_of(materials: Materials, device: torch.device) -> WordReward:
    used = torch.from_numpy(materials.corpus.counts()).nonzero()[:, 0] if materials.pretrained else None
    return WordReward(torch.from_numpy(materials.vectors).to(device), materials.share, used)


def _new_model(settings: RunSettings, materials: Materials) -> SentenceModel:
    corpus, table = materials.corpus, materials.vectors if materials.embeddings is None else materials.embeddings
    inputs = corpus.vocabulary.beside(corpus.input_vocabulary)
    randomness.seed_torch(settings.seed, "weights")
    size = settings.embedding_size or table.shape[1]
    model = build_model(len(corpus.vocabulary), size, settings.model, settings.latent, materials.pretrained, *inputs)
    if materials.pretrained is None:
        model.initialize(torch.from_numpy(table), torch.from_numpy(corpus.counts()))
    return model


def _start_of(settings: RunSettings, run: Path | None) -> Callable[[], Weights]:
    """What gives the weights of the run that it starts from. An adapter is small, and is read at once.

    To find an adapter's model we look through the project, which must not happen within a user's method.
    """

    def weights() -> Weights:
        return Trained.load(run, torch.device("cpu")).model.to_store() if run else {}

    return weights().copy if settings.model.lora else weights


def _as_it_began(
    settings: RunSettings, materials: Materials, trained: SentenceModel, start: Callable[[], Weights]
) -> Decoder:
    """A second model, with the weights that `trained` started from. Those that LoRA has frozen are shared."""
    with torch.random.fork_rng(devices=[trained.device] if trained.device.type == "cuda" else []):
        decoder = trained.decoder.with_new_adapter() if settings.model.lora else None  # type: ignore[attr-defined]
        model = SentenceModel(decoder, 0, settings.model, latent=False) if decoder else _new_model(settings, materials)
        _load(start(), model)
    return model.to(trained.device).eval().decoder


def _load(weights: Weights, model: SentenceModel) -> None:
    """It does not write to the weights that LoRA has frozen, which a loss may be using."""
    if unknown := model.load_state_dict(weights, strict=False).unexpected_keys:
        raise UserError(f"The run that it starts from has weights that this model lacks, such as {unknown[0]}.")


def _start_from(run: Path, weights: Weights, task: Trainer) -> None:
    """The method's own parameters start afresh, and so does AdamW."""
    _load(weights, task.model)
    if task.settings.optimizer == "adagrad" and (run / SUMS).exists():
        task.optimizer.carry_on(_weights(task), checkpoints.load(run / SUMS)["state"])
    task.seed = int(randomness.stream(task.seed, "after pretraining").integers(2**32))  # new batch orders and masks


def _weights(task: Trainer) -> list[torch.Tensor]:
    return [weight for name, weight in task.model.named_parameters() if not name.startswith(OWN)]


def trained_of(task: Trainer, materials: Materials, seed: int) -> Trained:
    corpus, settings = materials.corpus, task.model.settings
    base = base_of(materials.pretrained, settings) if materials.pretrained and settings.lora else None
    text, raw = corpus.facts["text"], task.method.raw_scores
    return Trained(task.model, corpus.vocabulary, text, seed, corpus.input_vocabulary, raw, base)
