"""Showing the files of finished reports in `results/`, and taking stale ones out.

A file there is ours only if a report's manifest has its checksum. Any other is never overwritten or deleted.
"""

import logging
import shutil
from collections.abc import Iterable
from contextlib import suppress
from itertools import count
from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import copy, sha256
from exposure_bias.store import manifests
from exposure_bias.store.plan import BUILT, RESULTS

log = logging.getLogger(__name__)


def shown(folder: Path) -> list[str]:
    """A report's files, less those starting with _, which only other reports read."""
    return [name for name in manifests.read(folder).files if not name.startswith("_")]


def publish(folder: Path) -> None:
    set_aside_edits(names := shown(folder))
    for name in names:
        copy(folder / name, RESULTS / name)


def is_published(folder: Path) -> bool:
    return _on_show(shown(folder)) >= {entry for entry in _written([folder]) if not entry[0].startswith("_")}


def set_aside_edits(names: Iterable[str]) -> None:
    """Before these files are written: rename any that the user has edited, or has put there."""
    for name, _ in sorted(_on_show(names) - _written(BUILT.glob("*/"))):
        path = RESULTS / name
        others = (path.with_stem(f"{path.stem}.edited{number if number > 1 else ''}") for number in count(1))
        aside = path.rename(next(other for other in others if not other.exists()))
        log.warning("%s is not as the workflow wrote it, so your version is now %s.", path, aside)


def withdraw(folder: Path, current: list[Path]) -> None:
    """Delete a stale report, so that a failure cannot leave it on show. A file that a user has edited stays."""
    stale = _written([folder]) - _written(current)
    for name, _ in stale & _on_show(name for name, _ in stale):
        (RESULTS / name).unlink()
    shutil.rmtree(folder)


def _written(folders: Iterable[Path]) -> set[tuple[str, str]]:
    """The name and the checksum of each file of these reports."""
    found: set[tuple[str, str]] = set()
    for folder in folders:
        with suppress(UserError):  # with no manifest, it was never published
            found.update(manifests.read(folder).files.items())
    return found


def _on_show(names: Iterable[str]) -> set[tuple[str, str]]:
    return {(name, sha256(RESULTS / name)) for name in names if (RESULTS / name).is_file()}
