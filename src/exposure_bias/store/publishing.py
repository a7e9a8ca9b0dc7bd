"""Showing the files of finished reports in `results/`, and taking stale ones out."""

import filecmp
import shutil
from contextlib import suppress
from pathlib import Path

from exposure_bias.errors import UserError
from exposure_bias.files import copy
from exposure_bias.store import records
from exposure_bias.store.plan import RESULTS


def shown(folder: Path) -> list[str]:
    """A report's files, less those starting with _, which only other reports read."""
    return [name for name in records.read(folder).files if not name.startswith("_")]


def publish(folder: Path) -> None:
    for name in shown(folder):
        copy(folder / name, RESULTS / name)


def is_published(folder: Path) -> bool:
    names = shown(folder)
    return filecmp.cmpfiles(folder, RESULTS, names, shallow=False)[0] == names


def withdraw(folder: Path, current: list[Path]) -> None:
    """Delete a stale report, so that a failure cannot leave it on show. A file that a user has edited stays."""
    with suppress(UserError):  # with no record, it was never published
        for name in filecmp.cmpfiles(folder, RESULTS, shown(folder), shallow=False)[0]:
            if not any((other / name).exists() for other in current):
                (RESULTS / name).unlink()
    shutil.rmtree(folder)
