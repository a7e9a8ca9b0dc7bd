"""What the Snakefile asks of the package, so that the rule files hold no logic."""

import shlex
import sys
from pathlib import Path
from typing import IO

from exposure_bias.config import load_settings
from exposure_bias.errors import UserError
from exposure_bias.plan import make_plan
from exposure_bias.workflow import code, gpus, locks, store
from exposure_bias.workflow.jobs import BUILT, DONE, RESULTS, STATE, Plan

WITHDRAWN = str(STATE / "withdrawn")


class Workflow:
    def __init__(self, main: bool):
        """Only the `main` process reads `params.yaml`. One on a cluster's node reads the plan that it froze."""
        self.plan = make_plan(load_settings()) if main else Plan.frozen()
        self.threads: int = self.plan.hardware["threads"]
        self.gpus = gpus.available() if main and self.plan.hardware["device"] != "cpu" else []
        self._lock: IO[str] | None = None
        if main and (lock := locks.acquire("workflow")):
            with lock:
                self._tidy()
        self._done = {folder for folder, job in self.plan.jobs.items() if Path(job.marker).exists()}
        self._first = {job.folder for job in self.plan.needed_by(self.plan.report("table1"))}

    def _tidy(self) -> None:
        for folder in map(Path, self.plan.jobs):
            store.restore_spare(folder)
            if not store.is_finished(folder) or (folder.parent == BUILT and not store.is_published(folder)):
                (folder / DONE).unlink(missing_ok=True)

    def start(self, local: bool) -> None:
        """Call once before the first job. The lock is held until the process ends."""
        self._lock = locks.acquire_workflow()
        if local and self.plan.hardware["device"] == "cuda" and not self.gpus:
            raise UserError("`training.device` is cuda, but this machine has no GPU. Set it to auto or cpu.")
        self.plan.freeze()
        store.withdraw(self.plan)
        if _import_root() != code.PACKAGE.parent:
            link = _import_root() / code.PACKAGE.name
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(code.PACKAGE)

    def inputs(self, folder: str) -> list[str]:
        """A finished job does not ask for inputs that are gone, so deleting `data/` retrains nothing."""
        if folder not in self.plan.jobs:
            raise UserError(next(iter(self.plan.faults.values()), f"{folder} is not a job of these settings."))
        needed = dict.fromkeys(self.plan.jobs[folder].inputs.values())
        return [f"{other}/{DONE}" for other in needed if folder not in self._done or other in self._done]

    def title(self, folder: str) -> str:
        return self.plan.jobs[folder].title

    def priority(self, folder: str) -> int:
        """Table 1 comes first."""
        return int(folder in self._first)

    def target(self, report: str) -> list[str]:
        """Every job behind a report, so that missing data comes back too."""
        markers = [job.marker for job in self.plan.needed_by(self.plan.report(report))]
        return [*markers, WITHDRAWN] if store.stale_reports(self.plan) else markers

    def report_folder(self, report: str) -> str:
        return self.plan.reports.get(report, str(BUILT / report))

    def report_outputs(self, report: str, files: list[str]) -> list[str]:
        return [f"{self.report_folder(report)}/{DONE}", *(str(RESULTS / name) for name in files)]

    def command(self, conda: bool) -> str:
        """Run a job with this very code, whichever Python and whichever other copy is installed."""
        python = "python" if conda else shlex.quote(sys.executable)
        devices = f" --gpus {shlex.quote(','.join(self.gpus))}" if self.gpus else ""
        start = f"PYTHONPATH={shlex.quote(str(_import_root()))} exec {python} -P -m exposure_bias job{devices}"
        return start.replace("{", "{{").replace("}", "}}") + " {params.folder} --log {log}"


def _import_root() -> Path:
    """An installed package is reached through a link, to keep its neighbours out of conda's environment."""
    return code.PACKAGE.parent if code.PACKAGE.parent.name == "src" else (STATE / "code").absolute()
