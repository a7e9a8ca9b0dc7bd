"""Showing how a run is going: as a line of text, and as curves for TensorBoard."""

import logging
import re
import shutil
import time
from datetime import timedelta
from pathlib import Path
from typing import Any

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


ROOT = Path("logs", "curves")


def folder_of(title: str, run: Path) -> Path:
    digest = run.stem.rpartition("-")[2] if run.suffix == ".partial" else run.name.rpartition("-")[2]
    return ROOT / f"{re.sub(r'[^A-Za-z0-9.]+', '-', title).strip('-.')[:100]}-{digest[:6]}"


class LiveCurves:
    """The library is imported for the first point, and not at the start of a job."""

    def __init__(self, folder: Path | None, earlier: list[dict[str, float]]):
        """`earlier` is the curve of a run that is being resumed."""
        self._folder, self._earlier = folder, list(earlier)
        self._writer: Any = None

    def add(self, step: int, values: dict[str, float]) -> None:
        """The test NLL is left out, so that it cannot influence a choice."""
        if self._folder is None:
            return
        if self._writer is None:
            from tensorboardX import SummaryWriter

            shutil.rmtree(self._folder, ignore_errors=True)
            self._writer = SummaryWriter(str(self._folder), flush_secs=5)
            for point in self._earlier:
                self.add(int(point["step"]), point)
        for name in values.keys() - {"step", "epoch", "test_nll"}:
            self._writer.add_scalar(name, values[name], step)

    def close(self) -> None:
        if self._writer is not None:
            self._writer.close()
