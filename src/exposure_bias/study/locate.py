"""Finding a run's folder from what a user calls it."""

from contextlib import chdir
from pathlib import Path
from typing import NoReturn

from exposure_bias.errors import UserError
from exposure_bias.store import locks, records
from exposure_bias.store.plan import Job
from exposure_bias.store.survey import Survey
from exposure_bias.store.twins import Shelf
from exposure_bias.study.adoption import adopt
from exposure_bias.study.params import PARAMS, load_migrated
from exposure_bias.study.study import Study


def find_run(name: str | Path, seed: int | None, project: str | Path = ".") -> tuple[Path, float | None]:
    """A folder stands for itself. For a row's key or label, it also returns the study's first length penalty."""
    for path in (Path(name).expanduser(), Path(project, name)):
        if (folder := path.parent if path.name == "model.pt" else path).joinpath("model.pt").is_file():
            return folder, None
    if not Path(project, PARAMS).is_file():
        raise UserError(
            f"'{name}' is not a folder with a model.pt, and there is no {Path(project, PARAMS)} to find it in."
        )
    with chdir(project):
        settings, migrated = load_migrated()
        study = Study(settings)
        row = study.row_named(str(name))
        job = study.train(row, settings.seeds[0] if seed is None else seed)
        if not (place := Survey(study.plan).place(job)):
            shelf = Shelf()
            if (twin := shelf.twin(job)) and twin.finished:
                place = twin.place
            elif (migrated or any(shelf.candidates(job))) and not locks.is_held(locks.WORKFLOW):
                with locks.workflow():
                    list(adopt(study.plan, study.plan.needed_by(job), migrated))
                place = Survey(study.plan).place(job)
            if place is None:
                _explain_absence(job, shelf, target="table1" if row in settings.rows_of_table1().values() else "table2")
        return place.resolve(), settings.decoding.length_penalties[0]


def _explain_absence(job: Job, shelf: Shelf, target: str) -> NoReturn:
    if records.exists(job.folder):
        records.verify(Path(job.folder))
    if shelf.only_code_differs(job):
        raise UserError(
            f"{job.title} was trained by other code. Accept that run with `exposure-bias keep`, or train it again "
            f"with `exposure-bias run {target}`."
        )
    raise UserError(
        f"{job.title} has not been trained with the current settings and code. Run "
        f"`exposure-bias run {target}`, or give the folder of an earlier run. results/runs.csv lists the last table's."
    )
