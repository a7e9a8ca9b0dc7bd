"""A line on how a run is going."""

import logging
import time
from datetime import timedelta

INTERVAL = 30  # seconds between lines, evaluations aside

log = logging.getLogger(__name__)


class Progress:
    def __init__(self, steps_per_epoch: int, steps_per_evaluation: float, patience: int | None, total_steps: int):
        self.per_epoch, self.per_evaluation = steps_per_epoch, steps_per_evaluation
        self.patience, self.total_steps = patience, total_steps
        self.began = self.shown = time.monotonic()
        self.steps = self.tokens = 0

    def count(self, tokens: int) -> None:
        self.steps += 1
        self.tokens += tokens

    def due(self) -> bool:
        return time.monotonic() - self.shown >= INTERVAL

    def show(self, step: int, stale: int, values: dict[str, float]) -> None:
        """The time left is a range: from validation never improving again, to the last epoch."""
        self.shown = time.monotonic()
        seconds = self.shown - self.began
        least = most = float(self.total_steps - step)
        if self.patience is not None:
            least = min(most, (self.patience - stale - (step / self.per_evaluation) % 1) * self.per_evaluation)
            most = most if stale < self.patience else 0
        left = dict.fromkeys(str(timedelta(seconds=round(max(0, n) * seconds / self.steps))) for n in (least, most))
        shown = "  ".join(f"{name} {value:.2f}" for name, value in values.items() if name != "test_nll")
        rate = self.tokens / seconds
        log.info("epoch %.2f  %s  %.0f tokens/s  %s left", step / self.per_epoch, shown, rate, " to ".join(left))
