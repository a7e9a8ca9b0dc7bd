"""`sources.lock`: the version that each download and hub model had when it was first used."""

from pathlib import Path

from filelock import FileLock

from exposure_bias.errors import UserError
from exposure_bias.files import read_json, write_json
from exposure_bias.store import locks

LOCK = Path("sources.lock")


def read() -> dict[str, str]:
    try:
        return read_json(LOCK)["versions"] if LOCK.exists() else {}
    except (UserError, KeyError) as error:
        raise UserError(f"{LOCK} cannot be read. Restore it from git, or mend its JSON.") from error


def remember(versions: dict[str, str]) -> None:
    """A source that has a version keeps it."""
    if versions.keys() - read().keys():
        with FileLock(locks.path_of(LOCK.name)):
            write_json(LOCK, {"format": 1, "versions": dict(sorted((versions | read()).items()))})
