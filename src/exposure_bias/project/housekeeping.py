"""What a workflow puts in order before its first job."""

import logging
from collections.abc import Iterator
from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.stages.questions import Study
from exposure_bias.store import dvc, manifests, pins, publishing, spares
from exposure_bias.store.plan import BUILT, ROOTS, Job
from exposure_bias.store.reuse import StoredJobs
from exposure_bias.store.survey import Survey

log = logging.getLogger(__name__)


def is_needed(study: Study, survey: Survey) -> bool:
    """Whether the workflow must start even if it has nothing to compute."""
    return dvc.is_running() or bool(stale_reports(study, survey) or _absent(survey) or any(spares.unsaved()))


def tidy(study: Study, survey: Survey, wanted: set[str]) -> None:
    """`wanted` holds the folders behind the targets that were asked for."""
    stale = stale_reports(study, survey)
    current = [folder for folder in BUILT.glob("*") if folder not in stale]
    for folder in stale:
        name = folder.name.rpartition("-")[0]
        if name not in study.plan.reports or study.plan.reports[name] not in wanted:
            log.info("The report %s no longer fits params.yaml or the runs, so its files have left results/.", name)
        publishing.withdraw(folder, current)

    if absent := _absent(survey):
        log.info("Restoring from spare copies, or from what DVC has: %s.", _some([job.folder for job in absent]))
    for job in absent:
        spares.restore(job.folder)
        if job.is_report:
            publishing.publish(Path(job.folder))
    spares.save_all()
    for root in ROOTS:
        for folder, manifest in manifests.within(root):
            if manifest.folder in wanted:  # its sources stay pinned, even if it came without sources.lock
                pins.remember(manifest.pins)
            if not manifests.is_partial(folder) and manifests.exists(spares.of(folder)):
                _mend(folder)


def _mend(folder: Path) -> None:
    """If one of a folder and its spare copy is damaged, copy the other over it."""
    is_whole, has_spare = manifests.is_whole(folder), manifests.is_whole(spares.of(folder))
    if has_spare and not is_whole:
        spares.restore(folder)
    elif is_whole and not has_spare:
        spares.save(folder, folder)


def _absent(survey: Survey) -> list[Job]:
    """The jobs of which only the spare copy will do. A stale report is never put on show."""
    spared = (job for job in survey.plan.jobs.values() if survey.place(job) == spares.of(job.folder))
    return [job for job in spared if not (job.is_report and survey.is_stale(job))]


def further_reports(study: Study, survey: Survey) -> list[str]:
    """The reports outside `all` that were asked for before, and that can be written from the stored runs."""
    in_all = {job.folder for job in study.plan.needed_by(study.report("page"))}
    names = []
    for name in (question.name for question in study.asked):
        try:
            report = study.report(name)
        except UserError:
            continue
        own = [job for job in study.plan.needed_by(report) if job.is_run and job.folder not in in_all]
        if report.folder not in in_all and (own or any(BUILT.glob(f"{name}-*"))) and all(map(survey.place, own)):
            names.append(name)
    return names


def stale_reports(study: Study, survey: Survey) -> list[Path]:
    def is_current(folder: Path) -> bool:
        name = folder.name.rpartition("-")[0]
        try:
            return (
                name in study.questions
                and study.report(name).folder == str(folder)
                and not survey.is_stale(study.report(name))
            )
        except UserError:  # its section is gone, or no longer fits the rows
            return False

    return [folder for folder in sorted(BUILT.glob("*/")) if not is_current(folder)]


def notices(to_run: list[Job], survey: Survey) -> Iterator[str]:
    """What to say about runs that would be trained again, although a finished one is much the same."""
    runs = [job for job in to_run if job.is_run and survey.place(job) is None]
    if not runs:
        return
    stored_jobs = StoredJobs()
    if titles := [job.title for job in runs if (stored := stored_jobs.same_work(job)) and stored.finished]:
        yield f"These runs are finished under another name, so their jobs only take over the files: {_some(titles)}."
    if titles := [job.title for job in runs if stored_jobs.only_code_differs(job)]:
        yield (
            f"The code has changed since these runs were made, so they will be trained again: {_some(titles)}. If the "
            "change cannot affect their results, stop here and run `exposure-bias keep`."
        )
    titles = [
        job.title
        for job in runs
        if "curve_sentences" in job.settings
        and not any(stored_jobs.candidates(job))
        and any(stored.finished for stored in stored_jobs.candidates(job, ignoring="curve_sentences"))
    ]
    if titles:
        yield (
            f"`training.curve_sentences` has changed, so these runs will be trained again: {_some(titles)}. Only the "
            "curves of Figure 2 will differ, as they are measured during training. Undo the change to spare that."
        )


def _some(titles: list[str]) -> str:
    return "; ".join(titles[:3]) + (f"; and {len(titles) - 3} more" if len(titles) > 3 else "")
