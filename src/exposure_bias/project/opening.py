"""What `exposure_bias.load` opens: a run's folder, or a row of a project with its data."""

from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from exposure_bias.base.errors import UserError
from exposure_bias.data.corpus import Sentences
from exposure_bias.modeling.methods.frozen import FrozenModels
from exposure_bias.modeling.methods.likelihood import Likelihood
from exposure_bias.modeling.methods.step_batch import RunContext
from exposure_bias.modeling.models.trained import Trained
from exposure_bias.modeling.search.reward import WordReward
from exposure_bias.modeling.training.settings import TrainingSettings
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.project import locate, trainers
from exposure_bias.stages import training
from exposure_bias.stages.questions import Study
from exposure_bias.store.plan import Job
from exposure_bias.study.rows import Row


@dataclass(frozen=True)
class Opened:
    trained: Trained
    length_penalty: float
    task: Callable[[], Trainer]  # around the same model. It may have to prepare the data first


def open_model(name: str | Path, seed: int | None, project: Path, device: torch.device, is_trained: bool) -> Opened:
    if is_trained and (folder := locate.folder_named(name, project)):
        trained = Trained.load(folder, device, is_of_study=False)
        return Opened(trained, trained.text.get("length_penalty", 1), lambda: _without_data(trained, folder))
    study, row, job = locate.planned(name, seed, project)
    project, penalty = project.resolve(), study.settings.decoding.length_penalties[0]
    if is_trained:
        with chdir(project):
            trained = Trained.load(locate.stored(study, row, job, project), device)
        return Opened(trained, penalty, lambda: _of_row(study, row, job, project, device, trained))
    task = _of_row(study, row, job, project, device, None)
    task.model.eval()
    with chdir(project):
        folders = {role: Path(job.inputs[role]).resolve() for role in job.inputs.keys() & {"corpus", "pretrained"}}
    return Opened(
        training.trained_of(task, training.load_materials(folders, device), job.settings["seed"]), penalty, lambda: task
    )


def _of_row(study: Study, row: Row, job: Job, project: Path, device: torch.device, trained: Trained | None) -> Trainer:
    def reward() -> WordReward:
        with chdir(project):
            folders = trainers.provided(study, job, **study.materials(row, needs_vectors=True))
        return training.reward_of(
            training.load_materials({role: folders[role] for role in ("corpus", "vectors")}, device), device
        )

    with chdir(project), torch.random.fork_rng(devices=[]):
        if absent := [role for role in trainers.absent_runs(job) if role != "start" or not trained]:
            raise UserError(f"The {absent[0]} of {job.title} has not been trained. Run the workflow first.")
        task = trainers.task_of(study, job, device, trained.model if trained else None)
    if trained and task.model.own is not None:
        task.model.own.load_state_dict(trained.own)
    if "vectors" not in job.inputs:
        task.reward = _OnFirstUse(reward)  # type: ignore[assignment]
    return task


def _without_data(trained: Trained, folder: Path) -> Trainer:
    run = RunContext(
        trained.vocabulary,
        trained.text["max_tokens"],
        FrozenModels(initial=lambda: Trained.load(folder, trained.model.device, is_of_study=False).model.decoder),
        raw=trained.raw,
        input_vocabulary=trained.input_vocabulary,
        text=trained.text,
    )
    return Trainer(trained.model, Likelihood(), None, Sentences.of([]), {}, TrainingSettings(), trained.seed, run)


class _OnFirstUse:
    """Word vectors take minutes to make, and most methods never ask for them."""

    def __init__(self, make: Callable[[], WordReward]):
        self._make = make

    @cached_property
    def _reward(self) -> WordReward:
        return self._make()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reward, name)
