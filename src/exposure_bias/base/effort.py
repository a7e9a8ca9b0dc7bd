"""What long work takes: lines that say how far it is, and the memory that it has needed."""

import logging
import re
import resource
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from datetime import timedelta
from typing import TypeVar

INTERVAL = 30  # seconds between two lines

Item = TypeVar("Item")

log = logging.getLogger(__name__)


def with_progress(
    items: Iterable[Item], unit: str, total: int | None = None, size: Callable[[Item], int] = lambda _: 1, done: int = 0
) -> Iterator[Item]:
    """The same items. Work on them that ends within `INTERVAL` prints nothing.

    Each counts as `size` units of the `total`, of which so many were `done` before.
    """
    began = shown = time.monotonic()
    count = done
    for item in items:
        if count > done and (now := time.monotonic()) - shown >= INTERVAL:
            shown = now
            if total is None:
                log.info("%s %s so far", f"{count:,}", unit)
            else:
                left = duration((total - count) * (now - began) / (count - done))
                log.info("%s of %s %s, the rest in %s", f"{count:,}", f"{total:,}", unit, left)
        yield item
        count += size(item)


def duration(seconds: float) -> str:
    return str(timedelta(seconds=round(max(0, seconds))))


def durations_in(line: str) -> list[int]:
    """The seconds of each `duration` that it holds."""
    found = re.findall(r"(?:(\d+) days?, )?(\d+):(\d\d):(\d\d)", line)
    return [sum(int(part or 0) * unit for part, unit in zip(each, (86400, 3600, 60, 1), strict=True)) for each in found]


def peak_megabytes() -> float:
    """The most main memory that this process has held."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
