"""Finding a run's folder from what a user calls it."""

from contextlib import chdir
from pathlib import Path
from typing import NoReturn

from exposure_bias.errors import UserError
from exposure_bias.store import locks, records, spares
from exposure_bias.store.plan import Job
from exposure_bias.store.twins import Shelf
from exposure_bias.study.adoption import adopt
from exposure_bias.study.params import PARAMS, load_migrated
from exposure_bias.study.study import Study


def find_run(name: str | Path, seed: int | None, project: str | Path = ".", system: bool = False) -> Path:
    """A folder stands for itself. A name is a row's key or label, or with `system` a system of Table 2."""
    for path in (Path(name).expanduser(), Path(project, name)):
        if path.name == "model.pt" and path.is_file():
            return path.parent
        if (path / "model.pt").is_file():
            return path
    if not Path(project, PARAMS).is_file():
        raise UserError(
            f"'{name}' is not a folder with a model.pt, and there is no {Path(project, PARAMS)} to find it in."
        )
    with chdir(project):
        settings, migrated = load_migrated()
        study = Study(settings)
        seed = study.settings.seeds[0] if seed is None else seed
        job = study.systems.train(str(name), seed) if system else study.train(study.row_named(str(name)), seed)
        if (
            not (place := _stored(job))
            and (migrated or any(Shelf().candidates(job)))
            and not locks.is_held(locks.WORKFLOW)
        ):
            with locks.workflow():
                list(adopt(study.plan, study.plan.needed_by(job), migrated))
            place = _stored(job)
        if place is None:
            _explain_absence(job, target="table2" if system else "table1")
        return place.resolve()


def _stored(job: Job) -> Path | None:
    if place := next(filter(records.is_whole, (Path(job.folder), spares.of(job.folder))), None):
        return place
    return twin.place if (twin := Shelf().twin(job)) and twin.finished else None


def _explain_absence(job: Job, target: str) -> NoReturn:
    if records.exists(job.folder):
        records.verify(Path(job.folder))
    if Shelf().only_code_differs(job):
        raise UserError(
            f"{job.title} was trained by other code. Accept that run with `exposure-bias keep`, or train it again "
            f"with `exposure-bias run {target}`."
        )
    raise UserError(
        f"{job.title} has not been trained with the current settings and code. Run "
        f"`exposure-bias run {target}`, or give the folder of an earlier run. results/runs.csv lists the last table's."
    )
