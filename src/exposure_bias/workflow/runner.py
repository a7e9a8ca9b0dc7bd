"""Running one job, so that its folder appears whole or not at all."""

import gc
import importlib
import logging
import os
import platform
import shutil
import sys
import time
from contextlib import nullcontext
from datetime import UTC, datetime
from pathlib import Path

from exposure_bias.errors import UserError
from exposure_bias.files import sha256, write_json
from exposure_bias.steps.work import Work
from exposure_bias.workflow import code, gpus, locks, store
from exposure_bias.workflow.jobs import BUILT, DONE, RECORD, Job, Plan

RESUME = "resume.pt"
LIBRARIES = ("torch", "numpy", "gensim", "nltk", "sentencex", "scipy", "pandas", "matplotlib", "sacrebleu")

log = logging.getLogger(__name__)


def run_job(name: str, log_file: Path | None, devices: list[str]) -> None:
    plan, folder = Plan.frozen(), Path(name)
    if (job := plan.jobs.get(str(folder))) is None:
        raise UserError(f"{folder} is not in the plan of the last workflow that ran here.")
    _start_logging(job.title, log_file)
    try:
        lock = locks.acquire(job.folder)
        if lock is None:
            log.info("waiting for the same job, which an earlier workflow left running")
        with lock or locks.acquire(job.folder, wait=True) or nullcontext():
            if not store.is_finished(folder):
                with gpus.claim(devices if "device" in job.options else [], plan.hardware["jobs_per_gpu"]):
                    _compute(job)
            (folder / RESUME).unlink(missing_ok=True)
            store.keep_spare(folder)
            if folder.parent == BUILT:
                store.publish(folder)
            (folder / DONE).touch()
    except Exception as error:
        if isinstance(error, OSError):
            message = f"{error.filename or folder}: {error.strerror}. Mend that, and run the same command again."
        else:
            message = str(error).removeprefix(f"{job.title}: ")
        log.error("error: %s", message, exc_info=not isinstance(error, UserError | OSError))
        raise SystemExit(1) from error


def _compute(job: Job) -> None:
    began, partial = time.monotonic(), Path(f"{job.folder}.partial")
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[variable] = str(job.options.get("threads", 1))
    _import(job)  # now, so that a later edit cannot reach this job
    if code.code_digest(job.code) != job.code_digest:
        raise UserError("The code was edited after the workflow started. Run the same command again.")
    _check_sources(job)
    for folder in set(job.inputs.values()):
        store.verify(Path(folder))
        store.verify_text(Path(folder))

    partial.mkdir(parents=True, exist_ok=True)
    for leftover in partial.iterdir():
        if leftover.name != RESUME:
            leftover.unlink()
    work = Work(partial, job.settings, job.options, {k: Path(v) for k, v in job.inputs.items()}, job.title)
    importlib.import_module(job.code[0]).run(work)
    _check_sources(job)

    record = {
        "format": 1,
        "step": job.step,
        "settings": job.settings,
        "inputs": job.inputs,
        "text": store.text_fingerprints(job.inputs.values()),
        "code_digest": job.code_digest,
        "libraries": {"python": platform.python_version()} | _versions(),
        "threads": job.options.get("threads", 1),
        "visible_gpus": os.environ.get(gpus.VISIBLE),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(time.monotonic() - began, 1),
        **work.record,
        "files": {path.name: sha256(path) for path in sorted(partial.iterdir()) if path.name != RESUME},
    }
    write_json(partial / RECORD, record)
    shutil.rmtree(job.folder, ignore_errors=True)
    partial.rename(job.folder)


def _import(job: Job) -> None:
    """With the garbage collector kept off the libraries' objects, which it would scan in vain here and at exit."""
    gc.disable()
    try:
        for name in code.modules_of(job.code):
            if not name.endswith(".py"):
                importlib.import_module(name)
    finally:
        gc.freeze()
        gc.enable()


def _check_sources(job: Job) -> None:
    for path, checksum in job.sources.items():
        if sha256(Path(path)) != checksum:
            raise UserError(f"{path} was changed after the workflow started. Run the same command again.")


def _versions() -> dict[str, str]:
    from importlib.metadata import version

    loaded = (sys.modules[name] for name in LIBRARIES if name in sys.modules)
    return {module.__name__: str(getattr(module, "__version__", "") or version(module.__name__)) for module in loaded}


def _start_logging(title: str, log_file: Path | None) -> None:
    """Progress goes to the terminal and to the rule's log alike."""
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    if log_file is not None:
        log_file.parent.mkdir(parents=True, exist_ok=True)
        handlers.append(logging.FileHandler(log_file, encoding="utf-8"))
    logging.basicConfig(format=f"[{title.replace('%', '%%')}] %(message)s", handlers=handlers)
    logging.getLogger("exposure_bias").setLevel(logging.INFO)
    logging.captureWarnings(True)
