"""What the rule files ask of the package: the folder of each job, and whether it is up to date."""

import atexit
import os
import shlex
import sys
import time
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO

from filelock import BaseFileLock

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import copy
from exposure_bias.project import housekeeping
from exposure_bias.project.params import load_settings
from exposure_bias.stages.questions import Study
from exposure_bias.store import dvc, failures, gpus, locks, manifests, pins, publishing, row_order
from exposure_bias.store.code.digests import PACKAGE
from exposure_bias.store.import_path import import_path
from exposure_bias.store.plan import RESULTS, STATE, Job, Plan
from exposure_bias.store.survey import Survey

WEIGHTS = ("model.safetensors", "model.pt", "vectors.npy")


class Pipeline:
    """Until `start`, it changes no file's content."""

    def __init__(self, main: bool):
        """Only the `main` process reads `params.yaml`. One on a cluster's node reads the plan that it froze."""
        self.study = Study(load_settings()) if main else None
        self.plan = self.study.plan if self.study else Plan.frozen()
        self.survey = Survey(self.plan)
        self.gpus = gpus.available() if main and self.plan.hardware.device != "cpu" else []
        self._targets: list[Job] = []  # the reports that were asked for, and are no input of another
        self._to_run: dict[str, Job] = {}
        self._began = time.time()
        self._by_digest: dict[str, Job] = {}
        self._lock: BaseFileLock | None = None

    def report(self, name: str) -> Job:
        if self.study is None:
            return self.plan.jobs[self.plan.reports[name]]
        job = self.study.report(name)
        if job not in self.plan.needed_by(*self._targets):
            behind = self.plan.needed_by(job)
            for other in behind:
                self.survey.refuse_if_damaged(other)
            self._targets = [*(target for target in self._targets if target not in behind), job]
        return job

    def reports_of_all(self) -> list[str]:
        return ["page", *(housekeeping.further_reports(self.study, self.survey) if self.study else [])]

    def job(self, digest: str) -> Job:
        if digest not in self._by_digest:
            if self.study and not any(folder.endswith(digest) for folder in self.plan.jobs):
                self.study.plan_everything()  # a user has asked for one file, and not for a report
            self._by_digest = {folder.rpartition("-")[2]: job for folder, job in self.plan.jobs.items()}
        if digest not in self._by_digest:
            raise UserError(f"With these settings and this code, no job's folder ends in {digest}.")
        return self._by_digest[digest]

    def must_run(self, job: Job) -> bool:
        if self.study is None or self.survey.must_run(job):
            return True
        if not job.is_report:
            return False
        # A report also fetches its absent data, and gives the workflow a reason to start and tidy up.
        for other in (self.plan.jobs[folder] for folder in job.inputs.values()):
            if not self.survey.is_present(other) or (other.is_report and self.must_run(other)):
                return True
        return job in self._targets and self._untidy

    @cached_property
    def _untidy(self) -> bool:
        return self.study is not None and housekeeping.is_needed(self.study, self.survey)

    def input_files(
        self, job: Job, outputs: Mapping[str, Iterable[str]], forced: bool
    ) -> Iterator[tuple[str, str, bool]]:
        """Each input file's role, its path, and whether it stays as it is. `outputs` names the files of each role.

        A finished job does not ask for inputs that are gone, so deleting `data/` retrains nothing. Nor does any job
        ask for one that `start` will restore from its spare copy, so a dry run lists only what will be computed.
        """
        needs_all = forced or self.must_run(job)
        if needs_all and self.study:
            self._to_run[job.folder] = job
            _unprotect(RESULTS if job.is_report else Path(job.folder))
            if self.must_run(job):
                yield "stamp", os.path.relpath(self._stamp.name), False
        for role, folder in job.inputs.items():
            other = self.plan.jobs[folder]
            kind = "download" if folder.startswith("data/download-") else role.partition("/")[0]
            is_restored = not (forced or self.survey.is_stale(other))
            if self.survey.is_present(other) or (needs_all and not is_restored):
                place, stays = RESULTS if other.is_report else Path(folder), not (forced or self.must_run(other))
                yield from ((kind, str(place / Path(name).name), stays) for name in outputs[kind])

    @cached_property
    def _stamp(self) -> IO[bytes]:
        """An input that is newer than any output until the workflow starts. A cluster's nodes must see it too."""
        Path(".snakemake").mkdir(exist_ok=True)
        stamp = NamedTemporaryFile(dir=".snakemake", prefix="stale-")  # noqa: SIM115
        os.utime(stamp.name, (0, time.time() + 10 * 365 * 86400))
        return stamp

    def priority(self, job: Job) -> int:
        """Data and reports come first, and then Table 1. It goes seed by seed, and measures a run before the next."""
        seeds = self.study.settings.seeds if self.study else []
        if job.is_report or job.plain_data or not seeds:
            return 4 * len(seeds)
        run = job if job.is_run else self.plan.jobs.get(job.inputs.get("run", ""), job)
        seed = run.settings.get("seed")
        seeds_after = seeds[::-1].index(seed if seed in seeds else seeds[0])
        return 2 * len(seeds) * (job.folder in self._table1) + 2 * seeds_after + (not job.is_run)

    def threads(self, job: Job) -> int:
        return self.plan.hardware.threads * self.plan.processes_of(job)

    def megabytes(self, job: Job) -> int:
        """For a job with a model. Training holds the weights, their gradient, two moments and two copies."""
        files = (file for folder in job.inputs.values() for name in WEIGHTS for file in Path(folder).glob(name))
        return (8000 + 6 * sum(file.stat().st_size for file in files) // 10**6) * self.plan.processes_of(job)

    @cached_property
    def _table1(self) -> set[str]:
        return set(self.study.report("average").inputs.values()) if self.study else set()

    def notices(self, report: Job) -> list[str]:
        """What a user should hear before a target is made, in a dry run too."""
        if report not in self._targets:
            return []
        to_run = [job for job in self.plan.needed_by(report) if self.survey.must_run(job)]
        if not to_run and not self.must_run(report):
            return [f"Up to date: open {_file_to_open(report)}."]
        return list(housekeeping.notices(to_run, self.survey))

    def start(self, local: bool, outputs: Mapping[str, Iterable[str]] | None = None) -> None:
        """Call once before the first job. The lock is held until `close`, or until the process ends.

        `outputs` are the files of each report's rule, which Snakemake deletes before it runs that rule.
        """
        assert self.study is not None
        self._lock, to_run = locks.acquire_workflow(), list(self._to_run.values())
        os.utime(self._stamp.name, (0, 0))
        if local and self.plan.hardware.device == "cuda" and not self.gpus:
            raise UserError("`training.device` is cuda, but this machine has no GPU. Set it to auto or cpu.")
        row_order.remember(self.study.settings.written_rows)
        pins.remember_files(self.study.namer.files)
        wanted = self.plan.needed_by(*self._targets, *to_run)
        files = (file for job in wanted if job.is_report for file in (outputs or {}).get(job.title, ()))
        publishing.set_aside_edits(Path(file).name for file in files)
        housekeeping.tidy(self.study, self.survey, {job.folder for job in wanted})
        for job in wanted:
            (failures.FAILURES / job.folder).unlink(missing_ok=True)
        self.plan.freeze()
        if _import_root() != PACKAGE.parent:
            link = _import_root() / PACKAGE.name
            link.parent.mkdir(exist_ok=True)
            link.unlink(missing_ok=True)
            link.symlink_to(PACKAGE)

    def close(self) -> None:
        self._stamp.close()
        if self._lock:
            self._lock.release()

    def finish(self) -> str:
        """Call after the last job. Returns what to tell the user."""
        if self.study and dvc.is_running():
            self.study.plan_everything()
            dvc.write_outputs(self.plan)
        files = [_file_to_open(report) for report in self._targets if Path(report.folder).exists()]
        return f"Finished. Open {' and '.join(files)}." if files else "Finished."

    def fail(self) -> None:
        """Call after a failure. The causes are printed when all else has been, so that they end the screen."""
        lines = ["", "`exposure-bias status` shows Table 1 for the runs that have finished. These jobs failed:"]
        causes: dict[str, list[str]] = {}
        for job in self.plan.needed_by(*self._targets, *self._to_run.values()):
            started = manifests.partial_of(job.folder) / manifests.MANIFEST
            if cause := failures.last(job):
                causes.setdefault(cause, []).append(job.title)
            elif started.exists() and started.stat().st_mtime > self._began:
                cause = f"It was killed. If you did not do that, it probably ran out of memory. {failures.LESS_MEMORY}"
                causes.setdefault(cause, []).append(job.title)
        lines += [f"{'; '.join(titles)}: {cause}" for cause, titles in causes.items()]
        if causes:
            atexit.register(print, "\n".join(lines), file=sys.stderr)

    def command(self, conda: bool) -> str:
        """Run a job with this very code, whichever Python and whichever other copy is installed."""
        python = "python" if conda else shlex.quote(sys.executable)
        devices = f" --gpus {shlex.quote(','.join(self.gpus))}" if self.gpus else ""
        path = str(_import_root()) if conda else import_path(_import_root())
        return f"PYTHONPATH={shlex.quote(path)} exec {python} -P -m exposure_bias job{devices}"


def _unprotect(folder: Path) -> None:
    """Snakemake refuses to replace a read-only file, such as a hard link into DVC's cache. That becomes a copy."""
    for file in folder.glob("*"):
        if file.is_file() and not file.is_symlink() and file.stat().st_nlink > 1 and not os.access(file, os.W_OK):
            copy(file, file)


def _file_to_open(report: Job) -> str:
    names = publishing.shown(Path(report.folder))
    readable = (name for suffix in (".html", ".md", ".pdf", "") for name in names if name.endswith(suffix))
    return str(RESULTS / next(readable))


def _import_root() -> Path:
    """An installed package is reached through a link, to keep its neighbours out of conda's environment."""
    return PACKAGE.parent if PACKAGE.parent.name == "src" else (STATE / "code").absolute()
