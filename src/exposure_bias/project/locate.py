"""Finding a run's folder from what a user calls it."""

from contextlib import chdir
from pathlib import Path
from typing import NoReturn

from exposure_bias.base.errors import UserError
from exposure_bias.project.params import PARAMS, load_migrated
from exposure_bias.stages.questions import Study
from exposure_bias.store import manifests
from exposure_bias.store.migrations.adoption import adopt_if_offered
from exposure_bias.store.plan import Job
from exposure_bias.store.reuse import StoredJobs
from exposure_bias.store.survey import Survey
from exposure_bias.study.rows import Row


def folder_named(name: str | Path, project: Path) -> Path | None:
    for path in (Path(name).expanduser(), project / name):
        if (folder := path.parent if path.name == "model.pt" else path).joinpath("model.pt").is_file():
            return folder
    return None


def planned(name: str | Path, seed: int | None, project: Path) -> tuple[Study, Row, Job]:
    """The run of the row with this key or label."""
    if not (project / PARAMS).is_file():
        raise UserError(f"'{name}' is not a folder with a model.pt, and there is no {project / PARAMS} to find it in.")
    with chdir(project):
        study = Study(load_migrated()[0], needs_text=False)
        row = study.row_named(str(name))
        return study, row, study.train(row, study.settings.seeds[0] if seed is None else seed)


def stored(study: Study, row: Row, job: Job, project: Path) -> Path:
    with chdir(project):
        if not (place := Survey(study.plan).place(job)):
            stored_jobs = StoredJobs()
            if (same := stored_jobs.same_work(job)) and same.finished:
                return same.place.resolve()
            adopt_if_offered(study.plan, job, load_migrated()[1])
            if not (place := Survey(study.plan).place(job)):
                target = "table1" if row in study.settings.rows_of_table1().values() else "table2"
                _explain_absence(job, stored_jobs, target)
        return place.resolve()


def _explain_absence(job: Job, stored_jobs: StoredJobs, target: str) -> NoReturn:
    if manifests.exists(job.folder):
        manifests.verify(Path(job.folder))
    if stored_jobs.only_code_differs(job):
        raise UserError(
            f"{job.title} was trained by other code. Accept that run with `exposure-bias keep`, or train it again "
            f"with `exposure-bias run {target}`."
        )
    raise UserError(
        f"{job.title} has not been trained with the current settings and code. Run "
        f"`exposure-bias run {target}`, or give the folder of an earlier run. results/runs.csv lists the last table's."
    )
