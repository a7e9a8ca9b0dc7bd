"""A row's training task in this process, outside the workflow. Its data is prepared if need be."""

from dataclasses import replace
from pathlib import Path

import torch

from exposure_bias.modeling.methods.base import TEACHER
from exposure_bias.modeling.models.sentence import SentenceModel
from exposure_bias.modeling.training.settings import RunSettings
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.stages import training
from exposure_bias.stages.questions import Study
from exposure_bias.store import locks, manifests
from exposure_bias.store.plan import Job
from exposure_bias.store.provide import provide_inputs
from exposure_bias.store.reuse import StoredJobs


def task_of(study: Study, job: Job, device: torch.device, model: SentenceModel | None = None) -> Trainer:
    """An untrained teacher stands in for one that has not been trained, and an absent start is passed over."""
    materials = training.load_materials(provided(study, job), device)
    stand_ins = {
        role: task_of(study, study.input_of(job, role), device).model.eval().decoder
        for role in absent_runs(job)
        if role != "start"
    }
    materials = materials._replace(teachers={**materials.teachers, **stand_ins})
    return training.build_task(RunSettings.model_validate(job.arguments), materials, device, model)


def absent_runs(job: Job) -> list[str]:
    """The roles of its start and its teachers, if those have not been trained."""
    return [role for role, folder in job.inputs.items() if _is_run(role) and not manifests.exists(folder)]


def _is_run(role: str) -> bool:
    return role.partition("/")[0] in (TEACHER, "start")


def provided(study: Study, job: Job, **more: Job) -> dict[str, Path]:
    """The folders of the job's inputs and of `more`, by role."""
    job = replace(job, inputs=job.inputs | {role: other.folder for role, other in more.items()})
    if not all(manifests.exists(folder) for role, folder in job.inputs.items() if not _is_run(role)):
        with locks.workflow():
            provide_inputs(job, study.plan, StoredJobs(), only_data=True)
    return {role: Path(folder).resolve() for role, folder in job.inputs.items() if manifests.exists(folder)}
