"""Accepting runs that other code made."""

from collections.abc import Iterator

from exposure_bias.errors import UserError
from exposure_bias.store import records, twins
from exposure_bias.store.plan import Job, Plan
from exposure_bias.store.provide import provide_inputs
from exposure_bias.store.survey import Survey
from exposure_bias.store.twins import Shelf, Twin


def keep(plan: Plan, runs: list[Job] | None, like: list[records.Record]) -> Iterator[tuple[Job, Twin]]:
    """Give each of these runs the files of one that differs only in its code, and yield the two.

    Where other code has made several, it takes the one whose code also made a run in `like`. Without `runs`, it
    keeps all that it can, or all that such code made.
    """
    shelf, survey, chosen = Shelf(), Survey(plan), {record.code_digest for record in like}
    if runs is None:
        runs = [job for job in plan.jobs.values() if job.is_run]
        if chosen:
            runs = [job for job in runs if any(twin.record.code_digest in chosen for twin in shelf.candidates(job))]
    wanted = [job for job in runs if survey.place(job) is None and shelf.only_code_differs(job)]
    for job in wanted:
        for other in plan.needed_by(job):
            if other.is_run and other not in runs and survey.place(other) is None and shelf.only_code_differs(other):
                raise UserError(
                    f"{job.title} learns from {other.title}, whose code has changed too. To keep both, name both rows."
                )
    for job in plan.needed_by(*wanted):
        if job.plain_data or survey.place(job) or not any(shelf.candidates(job)):
            continue
        if provide_inputs(job, plan, shelf) and (twin := shelf.twin(job) or _only_one(job, shelf, chosen)):
            twins.take(job, twin)
            if job in wanted:
                yield job, twin


def _only_one(job: Job, shelf: Shelf, chosen: set[str]) -> Twin | None:
    found = list(shelf.usable(job))
    found = [twin for twin in found if twin.record.code_digest in chosen] or found
    different: list[Twin] = []
    for twin in found:
        if not any(_is_same_run(twin, other) for other in different):
            different.append(twin)
    if len(different) > 1:
        lines = (f"  {twin.record.folder}, {twin.record.facts.get('finished', 'unfinished')}" for twin in different)
        raise UserError(
            f"Several versions of the code have made {job.title}:\n" + "\n".join(lines) + "\n"
            "Add the folder that you want to the command. Other seeds then take the runs of the same version."
        )
    return different[0] if different else None


def _is_same_run(twin: Twin, other: Twin) -> bool:
    same_files = twin.finished and twin.record.files == other.record.files
    return same_files or twin.record.code_digest == other.record.code_digest
