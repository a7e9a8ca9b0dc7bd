"""Kernel file locks. They vanish with their process, so even `kill -9` leaves nothing to unlock."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote

from filelock import BaseFileLock, FileLock, Timeout

from exposure_bias.base.errors import UserError
from exposure_bias.store.plan import SHARED, STATE

WORKFLOW = STATE / "locks" / "workflow"


def path_of(name: str) -> Path:
    return SHARED / "locks" / quote(name, safe="")


def acquire(path: Path, seconds: float = 0) -> BaseFileLock | None:
    """Return the lock, to be released by the caller, or None if another process keeps it for that long."""
    lock = FileLock(path, thread_local=False)
    try:
        lock.acquire(timeout=seconds)
    except Timeout:
        return None
    return lock


def acquire_workflow() -> BaseFileLock:
    if (lock := acquire(WORKFLOW, seconds=1)) is None:  # `status` takes it for a moment
        raise UserError(
            "Another workflow is already running in this folder. Wait for it or stop it, or use another clone."
        )
    return lock


@contextmanager
def workflow() -> Iterator[None]:
    lock = acquire_workflow()
    try:
        yield
    finally:
        lock.release()


def is_held(path: Path) -> bool:
    if not path.exists():
        return False
    if lock := acquire(path):
        lock.release()
    return lock is None
