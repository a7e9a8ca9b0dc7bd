"""The commands that work on a project. Each imports what it needs, so that the others start quickly."""

import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

from exposure_bias.errors import UserError
from exposure_bias.project import init as initializing
from exposure_bias.project import upgrade as upgrading

if TYPE_CHECKING:
    from exposure_bias.study.study import Study


def init(folder: Path, preset: str) -> None:
    initializing.init(folder, preset)
    print(f"Made a project in {folder}. Edit params.yaml there, then run `exposure-bias run`.")


def run(arguments: list[str]) -> NoReturn:
    """Become Snakemake, on all cores unless the arguments say otherwise."""
    _require_project()
    if upgrading.has_old_rules():
        upgrade()
    sys.stdout.flush()
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", "--cores=all", *arguments])


def preview(source: str | None, shown: int, everything: bool) -> None:
    from exposure_bias.data.settings import CorpusSettings
    from exposure_bias.project.preview import preview
    from exposure_bias.study.params import PARAMS, load_settings

    if source is None:
        corpus = load_settings().corpus
    else:
        others = load_settings().corpus.model_dump(exclude={"address", "sha256"}) if PARAMS.exists() else {}
        corpus = CorpusSettings.model_validate(others | {"source": source})
    for line in preview(corpus, max(0, shown), everything):
        print(line)


def status() -> None:
    from exposure_bias.study.status import status

    print(status(_study()))


def keep(rows: list[str]) -> None:
    from exposure_bias.store import keep, locks

    study = _study()
    study.plan_everything()
    runs = [job for job in study.plan.jobs.values() if job.is_run]
    if rows:
        runs = [study.train(study.row_named(name), seed) for name in rows for seed in study.settings.seeds]
    with locks.workflow():
        kept = keep.keep_released(study.plan) + keep.keep(study.plan, runs)
    for job in kept:
        print(f"Kept {job.title}: {job.folder}")
    print(f"Kept {len(kept)} runs. Reports will say so." if kept else "No run differs only in its code.")


def upgrade() -> None:
    from exposure_bias.store import keep, locks

    _require_project()
    with locks.workflow():
        if not upgrading.is_checkout():
            for line in upgrading.refresh_files():
                print(line)
        study = _study()
        study.plan_everything()
        kept = keep.keep_released(study.plan)
    print(f"The project is up to date. Kept {len(kept)} runs of the earlier version.")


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


def _study() -> "Study":
    from exposure_bias.study.params import load_settings
    from exposure_bias.study.study import Study

    return Study(load_settings())


def _require_project() -> None:
    if not Path("Snakefile").exists():
        raise UserError(
            "There is no Snakefile here. Change to a project's folder, or make one with `exposure-bias init`."
        )
