"""Accepting runs that other code made."""

import os
import subprocess
import sys

from exposure_bias.errors import UserError
from exposure_bias.store import migration, records, spares, twins
from exposure_bias.store.digests import PACKAGE
from exposure_bias.store.plan import Job, Plan
from exposure_bias.store.survey import Survey


def keep_released(plan: Plan) -> list[Job]:
    """Take over what the first release made. Returns the runs among it, finished or not."""
    shelf, survey, kept = twins.Shelf(), Survey(plan), []
    for job in plan.jobs.values():
        is_new = survey.place(job) is None and not records.exists(records.partial_of(job.folder))
        if is_new and migration.take_released(job, plan, shelf) and job.is_run:
            kept.append(job)
    return kept


def keep(plan: Plan, runs: list[Job]) -> list[Job]:
    """Give each of these runs the files of one that differs only in its code. Returns those that got some."""
    shelf, survey = twins.Shelf(), Survey(plan)
    kept: list[Job] = []
    wanted = [job for job in runs if survey.place(job) is None and shelf.only_code_differs(job)]
    for job in wanted:
        _provide_inputs(job, plan, shelf, kept)
        _keep(job, shelf, kept)
    return kept


def _keep(job: Job, shelf: twins.Shelf, kept: list[Job]) -> None:
    if job not in kept and (twin := shelf.twin(job, any_code=True)):
        twins.take(job, twin)
        if job.is_run:
            kept.append(job)


def _provide_inputs(job: Job, plan: Plan, shelf: twins.Shelf, kept: list[Job]) -> None:
    """Data is made by the present code, because a run may be kept only if its data comes out the same."""
    for other in (plan.jobs[folder] for folder in job.inputs.values()):
        if records.exists(other.folder):
            continue
        if records.is_whole(spares.of(other.folder)):
            spares.restore(other.folder)
            continue
        _provide_inputs(other, plan, shelf, kept)
        if other.plain_data:
            _make(other, plan)
        else:
            _keep(other, shelf, kept)


def _make(job: Job, plan: Plan) -> None:
    """In a process of its own, as the workflow does. The number of threads decides how sums round."""
    plan.freeze()
    command = [sys.executable, "-P", "-m", "exposure_bias", "job", job.folder]
    if subprocess.run(command, env=os.environ | {"PYTHONPATH": str(PACKAGE.parent)}, check=False).returncode:
        raise UserError(f"The job {job.title} failed, and the runs that need it were not kept.")
