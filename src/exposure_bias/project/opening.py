"""What `exposure_bias.load` opens: a run's folder, or a row of a project with its data."""

from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import torch

from exposure_bias.data.corpus import Sentences
from exposure_bias.errors import UserError
from exposure_bias.jobs import train
from exposure_bias.methods.likelihood import Likelihood
from exposure_bias.methods.step import Surroundings
from exposure_bias.models.trained import Trained
from exposure_bias.project import tasks
from exposure_bias.search.reward import WordReward
from exposure_bias.store.plan import Job
from exposure_bias.study import locate
from exposure_bias.study.rows import Row
from exposure_bias.study.study import Study
from exposure_bias.training.sentence_task import SentenceTask
from exposure_bias.training.settings import TrainingSettings


@dataclass(frozen=True)
class Opened:
    trained: Trained
    length_penalty: float
    task: Callable[[], SentenceTask]  # around the same model. It may have to prepare the data first


def open_model(name: str | Path, seed: int | None, project: Path, device: torch.device, is_trained: bool) -> Opened:
    if is_trained and (folder := locate.folder_named(name, project)):
        trained = Trained.load(folder, device, is_of_study=False)
        return Opened(trained, trained.text.get("length_penalty", 1), lambda: _without_data(trained))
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
        train.trained_of(task, train.load_materials(folders, device), job.settings["seed"]), penalty, lambda: task
    )


def _of_row(
    study: Study, row: Row, job: Job, project: Path, device: torch.device, trained: Trained | None
) -> SentenceTask:
    def reward() -> WordReward:
        with chdir(project):
            folders = tasks.provided(study, job, **study.materials(row, needs_vectors=True))
        return train.reward_of(
            train.load_materials({role: folders[role] for role in ("corpus", "vectors")}, device), device
        )

    with chdir(project), torch.random.fork_rng(devices=[]):
        if absent := [role for role in tasks.absent_runs(job) if role == "teacher" or not trained]:
            raise UserError(f"The {absent[0]} of {job.title} has not been trained. Run the workflow first.")
        task = tasks.task_of(study, job, device, trained.model if trained else None)
    if trained and task.model.own is not None:
        task.model.own.load_state_dict(trained.own)
    if "vectors" not in job.inputs:
        task.reward = _OnFirstUse(reward)  # type: ignore[assignment]
    return task


def _without_data(trained: Trained) -> SentenceTask:
    run = Surroundings(
        trained.vocabulary,
        trained.text["max_tokens"],
        raw=trained.raw,
        input_vocabulary=trained.input_vocabulary,
        text=trained.text,
    )
    return SentenceTask(trained.model, Likelihood(), None, Sentences.of([]), {}, TrainingSettings(), trained.seed, run)


class _OnFirstUse:
    """Word vectors take minutes to make, and most methods never ask for them."""

    def __init__(self, make: Callable[[], WordReward]):
        self._make = make

    @cached_property
    def _reward(self) -> WordReward:
        return self._make()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._reward, name)
