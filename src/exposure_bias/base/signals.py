"""Putting off a request to stop, so that there is time to save."""

import signal
from collections.abc import Callable, Iterator
from contextlib import contextmanager


@contextmanager
def deferred_signals(react: Callable[[], None] = lambda: None) -> Iterator[list[int]]:
    """Within this, SIGTERM and SIGINT do not end the process. Each is added to the list, and calls `react`."""
    received: list[int] = []

    def note(number: int, _: object) -> None:
        received.append(number)
        react()

    before = {number: signal.signal(number, note) for number in (signal.SIGTERM, signal.SIGINT)}
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
