"""A row's training task in this process, outside the workflow. Its data is prepared if need be."""

from dataclasses import replace
from pathlib import Path

import torch

from exposure_bias.modeling.models.sentence import SentenceModel
from exposure_bias.modeling.training.settings import RunSettings
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.stages import training
from exposure_bias.stages.questions import Study
from exposure_bias.store import locks, manifests
from exposure_bias.store.plan import Job
from exposure_bias.store.provide import provide_inputs
from exposure_bias.store.reuse import StoredJobs

RUNS = ("teacher", "start")  # the roles that other runs fill


def task_of(study: Study, job: Job, device: torch.device, model: SentenceModel | None = None) -> Trainer:
    """An untrained teacher stands in for one that has not been trained, and an absent start is passed over."""
    materials = training.load_materials(provided(study, job), device)
    if "teacher" in absent_runs(job):
        materials = materials._replace(
            teacher=task_of(study, study.input_of(job, "teacher"), device).model.eval().decoder
        )
    return training.build_task(RunSettings.model_validate(job.arguments), materials, device, model)


def absent_runs(job: Job) -> list[str]:
    return [role for role in RUNS if role in job.inputs and not manifests.exists(job.inputs[role])]


def provided(study: Study, job: Job, **more: Job) -> dict[str, Path]:
    """The folders of the job's inputs and of `more`, by role."""
    job = replace(job, inputs=job.inputs | {role: other.folder for role, other in more.items()})
    if not all(manifests.exists(folder) for role, folder in job.inputs.items() if role not in RUNS):
        with locks.workflow():
            provide_inputs(job, study.plan, StoredJobs(), only_data=True)
    return {role: Path(folder).resolve() for role, folder in job.inputs.items() if manifests.exists(folder)}
