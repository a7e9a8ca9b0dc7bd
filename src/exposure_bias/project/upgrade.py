"""Bringing a project of an earlier version up to date."""

from collections.abc import Iterator
from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import copy, write_text
from exposure_bias.project import params, template
from exposure_bias.stages.questions import Study
from exposure_bias.store import locks
from exposure_bias.store.migrations import dvc_lock, profiles, project_files
from exposure_bias.store.migrations.adoption import adopt


def is_due() -> bool:
    return params.is_old() or has_old_files() or dvc_lock.is_old()


def refuse_old_files() -> None:
    if has_old_files():
        raise UserError(
            "This project has the workflow files of an earlier version. Run `exposure-bias upgrade`, which brings "
            "them up to date and keeps your runs."
        )


def upgrade() -> Iterator[str]:
    """Yields a line on each change. params.yaml is written last, so an interrupted upgrade is taken up again."""
    with locks.workflow():
        settings, migrated = params.load_migrated()
        study = Study(settings)
        faults = study.plan_everything()
        if migrated and "average" in faults:  # without Table 1's plan, its runs could not be kept
            raise UserError(faults["average"])
        if migrated or has_old_files():
            yield from upgrade_files()
        runs = sum(job.is_run for job in adopt(study.plan, list(study.plan.jobs.values()), migrated))
        if migrated:
            copy(params.PARAMS, backup := project_files.backup_name(params.PARAMS))
            write_text(params.PARAMS, migrated.text)
            yield " ".join([f"Wrote {params.PARAMS}, and kept the old one as {backup}.", *migrated.notes])
        yield from dvc_lock.migrate()
    yield f"The project is up to date. Took over {runs} runs of an earlier version."


def upgrade_files() -> Iterator[str]:
    """The part that needs neither the settings nor the corpus."""
    if not _is_checkout():
        yield from project_files.refresh(template.files())
    yield from profiles.migrate()


def has_old_files() -> bool:
    return bool(profiles.old_ones()) or (not _is_checkout() and project_files.are_old(template.files()))


def _is_checkout() -> bool:
    """Its workflow files belong to git."""
    return Path("src/exposure_bias").is_dir()
