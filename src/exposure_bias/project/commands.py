"""The commands that work on a project. Each imports what it needs, so that the others start quickly."""

import os
import sys
from bdb import BdbQuit
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from exposure_bias.errors import UserError

if TYPE_CHECKING:
    from exposure_bias.study.study import Study


def init(folder: Path, preset: str) -> None:
    from exposure_bias.project.init import init

    init(folder, preset)
    print(f"Made a project in {folder}. Edit params.yaml there, then run `exposure-bias run`.")


def run(arguments: list[str]) -> NoReturn:
    """Become Snakemake, on all cores unless the arguments say otherwise."""
    from exposure_bias.project.upgrade import is_due

    _require_project()
    if is_due():
        upgrade()
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", "--cores=all", *arguments])


def preview(source: str | None, shown: int, everything: bool) -> None:
    from pydantic import ValidationError

    from exposure_bias.data.settings import CorpusSettings
    from exposure_bias.project.preview import preview
    from exposure_bias.settings import explain
    from exposure_bias.study.params import PARAMS, load_settings

    if source is None:
        corpus = load_settings().corpus
    else:
        others = (
            load_settings().corpus.model_dump(exclude={"address", "sha256", "extra_tests"}) if PARAMS.exists() else {}
        )
        try:
            corpus = CorpusSettings.model_validate(others | {"source": source})
        except ValidationError as error:
            raise UserError(explain(error).strip()) from None
    for line in preview(corpus, max(0, shown), everything):
        print(line)


def try_row(row: str, steps: int, device: str | None) -> None:
    from exposure_bias.code.reading import only_tracked_files
    from exposure_bias.store import failures
    from exposure_bias.study.jobs import Jobs
    from exposure_bias.study.params import load_settings

    if steps < 1:
        raise UserError(f"--steps must be at least 1, not {steps}.")
    study = Jobs(load_settings())
    job = study.train(study.row_named(row), study.settings.seeds[0])
    from exposure_bias.project.trial import try_row  # with torch, for which a wrong setting need not wait

    try:
        with only_tracked_files(job.roots, job.readable):
            for line in try_row(study, row, steps, device):
                print(line, flush=True)
    except BdbQuit:
        return
    except Exception as error:
        if cause := failures.explain(job, error):
            raise UserError(cause) from error
        raise


def status() -> None:
    from exposure_bias.study.status import status

    print(status(_study(needs_text=False)))


def keep(names: list[str]) -> None:
    """A name is a row's, or the folder of a stored run."""
    from exposure_bias.store import keep, locks, records, spares

    study = _study()
    study.plan_everything()
    places = {name: place for name in names for place in (spares.of(name), Path(name)) if records.exists(place)}
    rows = [study.row_named(name) for name in names if name not in places]
    runs = [study.train(row, seed) for row in rows for seed in study.settings.seeds] if rows else None
    count = 0
    with locks.workflow():
        for job, twin in keep.keep(study.plan, runs, like=list(map(records.read, places.values()))):
            print(f"Kept {job.title}: took {twin.record.folder} as {job.folder}")
            count += 1
    print(f"Kept {count} runs. Reports will say so." if count else "No run differs only in its code.")


def use_best() -> None:
    from exposure_bias.project.best import use_best

    for line in use_best():
        print(line)


def pull() -> None:
    from exposure_bias.project.pulling import pull

    _require_project()
    for line in pull():
        print(line, flush=True)


def upgrade() -> None:
    from exposure_bias.project.upgrade import upgrade

    _require_project()
    for line in upgrade():
        print(line, flush=True)


def prune(delete: bool) -> None:
    from exposure_bias.store import locks, prune

    study = _study()
    faults = study.plan_everything()
    for target, fault in faults.items():
        if target != "page":
            print(f"The runs of {target} count as unused until this is mended: {fault}", file=sys.stderr)
    if delete and faults:
        raise UserError("Nothing was deleted. Mend params.yaml first.")
    folders = prune.unused(study.plan)
    for folder, size in folders.items():
        print(f"{size / 1e6:10.1f} MB  {folder}")
    total = f"{len(folders)} unused folders, {sum(folders.values()) / 1e6:.1f} MB"
    if delete:
        with locks.workflow():
            prune.delete(list(folders))
        print(f"Deleted {total}.")
    else:
        print(f"{total}. Add --delete to delete them." if folders else "Nothing is unused.")


def _study(needs_text: bool = True) -> "Study":
    from exposure_bias.study.params import load_settings
    from exposure_bias.study.study import Study

    return Study(load_settings(), needs_text)


def _require_project() -> None:
    if not Path("Snakefile").exists():
        raise UserError(
            "There is no Snakefile here. Change to a project's folder, or make one with `exposure-bias init`."
        )
