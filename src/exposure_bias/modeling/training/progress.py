"""Showing how a run is going: as a line of text, and as curves for TensorBoard."""

import logging
import math
import re
import shutil
import time
from collections import deque
from pathlib import Path
from typing import Any

from exposure_bias.base.effort import INTERVAL, duration

LATEST = 1000  # steps, whose speed is shown

log = logging.getLogger(__name__)


class Progress:
    """It times steps and evaluations apart, and goes by the latest steps, since a method may slow down as it learns."""

    def __init__(self, steps_per_epoch: int, steps_per_evaluation: float, patience: int | None, total_steps: int):
        self.per_epoch, self.per_evaluation = steps_per_epoch, steps_per_evaluation
        self.patience, self.total_steps = patience, total_steps
        self._shown = self._counted = time.monotonic()
        self._steps: deque[tuple[float, int]] = deque(maxlen=LATEST)  # the seconds and the tokens of each
        self._evaluation_seconds = 0.0

    def count_step(self, tokens: int) -> None:
        self._steps.append((self._lap(), tokens))

    def count_evaluation(self) -> None:
        self._evaluation_seconds = self._lap()

    def _lap(self) -> float:
        before, self._counted = self._counted, time.monotonic()
        return self._counted - before

    def due(self) -> bool:
        return time.monotonic() - self._shown >= INTERVAL

    def show(self, step: int, stale: int, values: dict[str, float]) -> None:
        """The time left is a range: from validation never improving again, to the last epoch."""
        self._shown = time.monotonic()
        seconds, tokens = map(sum, zip(*self._steps, strict=True))
        least = most = float(self.total_steps - step)
        if self.patience is not None:
            least = min(most, (self.patience - stale - (step / self.per_evaluation) % 1) * self.per_evaluation)
            most = most if stale < self.patience else 0

        def time_of(steps: float) -> str:
            evaluations = math.ceil(round(steps / self.per_evaluation, 2))
            return duration(steps * seconds / len(self._steps) + evaluations * self._evaluation_seconds)

        left = " to ".join(dict.fromkeys(map(time_of, (least, most))))
        shown = "  ".join(f"{name} {value:.2f}" for name, value in values.items() if name != "test_nll")
        log.info("epoch %.2f  %s  %.0f tokens/s  %s left", step / self.per_epoch, shown, tokens / seconds, left)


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
