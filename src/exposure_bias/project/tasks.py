"""A row's training task in this process, outside the workflow. Its data is prepared if need be."""

from dataclasses import replace
from pathlib import Path

import torch

from exposure_bias.jobs import train
from exposure_bias.models.sentence import SentenceModel
from exposure_bias.store import locks, records
from exposure_bias.store.plan import Job
from exposure_bias.store.provide import provide_inputs
from exposure_bias.store.twins import Shelf
from exposure_bias.study.jobs import Jobs
from exposure_bias.training.sentence_task import SentenceTask
from exposure_bias.training.settings import RunSettings

RUNS = ("teacher", "start")  # the roles that other runs fill


def task_of(study: Jobs, job: Job, device: torch.device, model: SentenceModel | None = None) -> SentenceTask:
    """An untrained teacher stands in for one that has not been trained, and an absent start is passed over."""
    materials = train.load_materials(provided(study, job), device)
    if "teacher" in absent_runs(job):
        materials = materials._replace(
            teacher=task_of(study, study.input_of(job, "teacher"), device).model.eval().decoder
        )
    return train.build_task(RunSettings.model_validate(job.arguments), materials, device, model)


def absent_runs(job: Job) -> list[str]:
    return [role for role in RUNS if role in job.inputs and not records.exists(job.inputs[role])]


def provided(study: Jobs, job: Job, **more: Job) -> dict[str, Path]:
    """The folders of the job's inputs and of `more`, by role."""
    job = replace(job, inputs=job.inputs | {role: other.folder for role, other in more.items()})
    if not all(records.exists(folder) for role, folder in job.inputs.items() if role not in RUNS):
        with locks.workflow():
            provide_inputs(job, study.plan, Shelf(), only_data=True)
    return {role: Path(folder).resolve() for role, folder in job.inputs.items() if records.exists(folder)}
