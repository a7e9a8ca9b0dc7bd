"""Kernel file locks. They vanish with their process, so even `kill -9` leaves nothing to unlock."""

import fcntl
from typing import IO
from urllib.parse import quote

from exposure_bias.errors import UserError
from exposure_bias.workflow.jobs import STATE


def acquire(name: str, wait: bool = False) -> IO[str] | None:
    """Return an open file, which holds the lock until it is closed, or None if another process has it."""
    (STATE / "locks").mkdir(parents=True, exist_ok=True)
    file = (STATE / "locks" / quote(name, safe="")).open("a")
    try:
        fcntl.flock(file, fcntl.LOCK_EX | (0 if wait else fcntl.LOCK_NB))
    except BlockingIOError:
        file.close()
        return None
    return file


def acquire_workflow() -> IO[str]:
    if (lock := acquire("workflow")) is None:
        raise UserError(
            "Another workflow is already running in this folder. Wait for it or stop it, or use another clone."
        )
    return lock
