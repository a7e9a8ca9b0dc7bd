"""A run's curves for TensorBoard, while it trains. They lie outside the run's folder, and decide nothing."""

import re
import shutil
from pathlib import Path
from typing import Any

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
