"""A second copy of every run and measure, out of reach of Snakemake and DVC.

Snakemake deletes a job's outputs before it starts the job, and DVC deletes whatever `dvc.lock` does not list.
"""

import filecmp
from collections.abc import Iterator
from pathlib import Path

from exposure_bias.files import copy, link, sha256
from exposure_bias.store import records
from exposure_bias.store.plan import SHARED
from exposure_bias.store.records import RECORD
from exposure_bias.store.work import RESUME

SPARE = SHARED / "spare"
ROOTS = (Path("runs"), Path("measures"))


def of(folder: Path | str) -> Path:
    return SPARE / folder


def unsaved() -> Iterator[Path]:
    """Folders of runs and measures whose spare copy is absent or of something else, as after a `dvc pull`."""
    for root in ROOTS:
        for folder, record in records.within(root):
            if records.is_partial(folder):
                if (folder / RESUME).exists() and not (of(folder) / RESUME).exists():
                    yield folder
            elif filecmp.cmpfiles(folder, of(folder), [RECORD], shallow=False)[0] != [RECORD] or not all(
                (of(folder) / name).exists() for name in record.files
            ):
                yield folder


def save_all() -> None:
    for folder in list(unsaved()):
        if records.is_partial(folder):
            save_checkpoint(folder)
        elif records.is_whole(folder):
            save(folder, folder)


def save(source: Path, folder: Path | str) -> None:
    """Make a whole folder's spare. It is a true copy, since a link would share any damage to the file."""
    _copy_folder(source, of(folder))


def restore(folder: Path | str) -> None:
    _copy_folder(of(folder), Path(folder))


def _copy_folder(source: Path, target: Path) -> None:
    """The record goes first and comes back last, so that half a copy is never taken for a whole one."""
    (target / RECORD).unlink(missing_ok=True)
    for name, checksum in records.read(source).files.items():
        if not (target / name).exists() or sha256(target / name) != checksum:
            copy(source / name, target / name)
    copy(source / RECORD, target / RECORD)


def save_checkpoint(partial: Path) -> None:
    """A link is enough here, because a checkpoint is replaced and never written in place."""
    for name in (RESUME, RECORD):
        link(partial / name, of(partial) / name)
