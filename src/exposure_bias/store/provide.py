"""Making a job's data outside the workflow, to see whether a stored run was made from the same."""

import os
import subprocess
import sys

from exposure_bias.base.errors import UserError
from exposure_bias.store import manifests, reuse, spares
from exposure_bias.store.import_path import import_path
from exposure_bias.store.plan import Job, Plan


def provide_inputs(job: Job, plan: Plan, stored_jobs: reuse.StoredJobs, only_data: bool = False) -> bool:
    """Nothing is trained or measured. If another input is absent it returns False at once, unless `only_data`."""
    absent = [plan.jobs[folder] for folder in job.inputs.values() if not _is_here(folder)]
    if not (only_data or all(other.plain_data for other in absent)):
        return False
    for other in absent:
        if other.plain_data and not _is_here(other.folder):
            provide_inputs(other, plan, stored_jobs)
            if (stored := stored_jobs.same_work(other)) and stored.finished:
                reuse.take(other, stored)
            else:
                _make(other, plan)
    return True


def _is_here(folder: str) -> bool:
    if not manifests.exists(folder) and manifests.is_whole(spares.of(folder)):
        spares.restore(folder)
    return manifests.exists(folder)


def _make(job: Job, plan: Plan) -> None:
    """In a process of its own, as the workflow does. The number of threads decides how sums round."""
    plan.freeze()
    command = [sys.executable, "-P", "-m", "exposure_bias", "job", job.folder]
    if subprocess.run(command, env=os.environ | {"PYTHONPATH": import_path()}, check=False).returncode:
        raise UserError(f"The job {job.title} failed. Mend that, and run the same command again.")
