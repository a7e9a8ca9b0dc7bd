"""`sources.lock`: the version that each download and hub model had when it was first used.

It also has the latest checksums of the user's own text, by which a clone without that text finds its runs.
"""

from pathlib import Path
from typing import Any

from filelock import FileLock

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import read_json, write_json
from exposure_bias.store import locks

LOCK = Path("sources.lock")
FORMAT = 2


def _content() -> dict[str, Any]:
    try:
        content = read_json(LOCK, FORMAT) if LOCK.exists() else {"versions": {}}
        return {"format": FORMAT, "versions": content["versions"], "files": content.get("files", {})}
    except (UserError, KeyError) as error:
        raise UserError(
            f"{LOCK} cannot be read. After a merge, run `exposure-bias pull`. Otherwise restore it from git."
        ) from error


def read() -> dict[str, str]:
    return _content()["versions"]


def files() -> dict[str, dict[str, Any]]:
    return _content()["files"]


def remember(versions: dict[str, str]) -> None:
    """A source that has a version keeps it."""
    if versions.keys() - read().keys():
        with FileLock(locks.path_of(LOCK.name)):
            write_json(LOCK, _content() | {"versions": dict(sorted((versions | read()).items()))})


def remember_files(found: dict[str, dict[str, Any]]) -> None:
    if files() | found != files():
        with FileLock(locks.path_of(LOCK.name)):
            write_json(LOCK, _content() | {"files": dict(sorted((files() | found).items()))})
