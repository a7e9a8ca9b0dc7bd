"""Accepting runs that other code made."""

from collections.abc import Iterator

from exposure_bias.base.errors import UserError
from exposure_bias.store import manifests, reuse
from exposure_bias.store.plan import Job, Plan
from exposure_bias.store.provide import provide_inputs
from exposure_bias.store.reuse import StoredJob, StoredJobs
from exposure_bias.store.survey import Survey


def keep(plan: Plan, runs: list[Job] | None, like: list[manifests.Manifest]) -> Iterator[tuple[Job, StoredJob]]:
    """Give each of these runs the files of one that differs only in its code, and yield the two.

    Where other code has made several, it takes the one whose code also made a run in `like`. Without `runs`, it
    keeps all that it can, or all that such code made.
    """
    stored_jobs, survey, chosen = StoredJobs(), Survey(plan), {manifest.code_digest for manifest in like}
    if runs is None:
        runs = [job for job in plan.jobs.values() if job.is_run]
        if chosen:
            runs = [
                job
                for job in runs
                if any(stored.manifest.code_digest in chosen for stored in stored_jobs.candidates(job))
            ]
    wanted = [job for job in runs if survey.place(job) is None and stored_jobs.only_code_differs(job)]
    for job in wanted:
        for other in plan.needed_by(job):
            if (
                other.is_run
                and other not in runs
                and survey.place(other) is None
                and stored_jobs.only_code_differs(other)
            ):
                raise UserError(
                    f"{job.title} learns from {other.title}, whose code has changed too. To keep both, name both rows."
                )
    for job in plan.needed_by(*wanted):
        if job.plain_data or survey.place(job) or not any(stored_jobs.candidates(job)):
            continue
        if provide_inputs(job, plan, stored_jobs) and (
            stored := stored_jobs.same_work(job) or _only_one(job, stored_jobs, chosen)
        ):
            reuse.take(job, stored)
            if job in wanted:
                yield job, stored


def _only_one(job: Job, stored_jobs: StoredJobs, chosen: set[str]) -> StoredJob | None:
    found = list(stored_jobs.usable(job))
    found = [stored for stored in found if stored.manifest.code_digest in chosen] or found
    different: list[StoredJob] = []
    for stored in found:
        if not any(_is_same_run(stored, other) for other in different):
            different.append(stored)
    if len(different) > 1:
        lines = (
            f"  {stored.manifest.folder}, {stored.manifest.facts.get('finished', 'unfinished')}" for stored in different
        )
        raise UserError(
            f"Several versions of the code have made {job.title}:\n" + "\n".join(lines) + "\n"
            "Add the folder that you want to the command. Other seeds then take the runs of the same version."
        )
    return different[0] if different else None


def _is_same_run(stored: StoredJob, other: StoredJob) -> bool:
    same_files = stored.finished and stored.manifest.files == other.manifest.files
    return same_files or stored.manifest.code_digest == other.manifest.code_digest
