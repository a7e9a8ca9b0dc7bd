"""Running one job, so that its folder appears whole or not at all. It computes only what the store lacks."""

import atexit
import gc
import importlib
import inspect
import logging
import os
import platform
import shutil
import sys
import time
import traceback
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from exposure_bias.base.effort import peak_megabytes
from exposure_bias.base.errors import UserError
from exposure_bias.base.files import link, sha256, write_text
from exposure_bias.base.version import VERSION
from exposure_bias.store import failures, gpus, locks, manifests, pins, processes, publishing, reuse, spares
from exposure_bias.store.code import digests
from exposure_bias.store.code.file_guard import only_tracked_files
from exposure_bias.store.failures import FAILURES
from exposure_bias.store.manifests import MANIFEST, Manifest
from exposure_bias.store.plan import RESUME, Hardware, Job, Plan, Work

LIBRARIES = (
    "torch",
    "transformers",
    "peft",
    "tokenizers",
    "numpy",
    "gensim",
    "nltk",
    "sentencex",
    "scipy",
    "pandas",
    "matplotlib",
    "sacrebleu",
)

_PLAN_AGAIN = "Start the workflow again, for example with `exposure-bias run`."

log = logging.getLogger(__name__)


def run_frozen(name: str, log_file: Path | None, devices: list[str]) -> None:
    """What every rule runs: one job of the frozen plan, given by its folder, its digest or a report's name."""
    plan = Plan.frozen()
    folders = {folder.rpartition("-")[2]: folder for folder in plan.jobs} | plan.reports
    if (job := plan.jobs.get(folders.get(name, str(Path(name))))) is None:
        raise UserError(f"{name} is not in the plan of the last workflow that ran here.")
    start_logging(f"[{job.title}] ", log_file)
    (FAILURES / job.folder).unlink(missing_ok=True)
    try:
        run_job(job, plan, devices)
    except Exception as error:
        explained = failures.explain(job, error)
        message = explained or f"{type(error).__name__}: {error}"
        log.error("error: %s", message, exc_info=not explained)
        if explained and log_file and not isinstance(error, UserError):
            with log_file.open("a", encoding="utf-8") as file:
                traceback.print_exception(error, file=file)
        write_text(FAILURES / job.folder, message)
        raise SystemExit(1) from error


def run_job(job: Job, plan: Plan, devices: list[str]) -> None:
    if locks.is_held(locks.path_of(job.folder)):
        log.info("waiting for the same job, which another workflow is running")
    with FileLock(locks.path_of(job.folder)):
        _check_inputs(job, plan)
        if not _from_store(job, plan):
            usable = devices if job.uses_device else []
            with gpus.claim(usable, gpus.jobs_per_gpu(plan, usable), plan.processes_of(job)):
                _compute(job, plan)
        if job.is_report:
            publishing.publish(Path(job.folder))


def _check_inputs(job: Job, plan: Plan) -> None:
    """Each input is whole, and fits the data that is here now."""
    for folder in set(job.inputs.values()):
        manifests.verify(Path(folder))
        manifests.inputs_changed(plan.jobs[folder], manifests.read(Path(folder)))


def _from_store(job: Job, plan: Plan) -> bool:
    """Return whether the job is now finished. If it is not, it may have been given a checkpoint."""
    folder, spare = Path(job.folder), spares.of(job.folder)
    if _is_valid(job, folder):
        log.info("not made again: %s is up to date", folder)
        return True
    if _is_valid(job, spare):
        spares.restore(folder)
        log.info("not made again: restored from its spare copy. To force that, delete %s and %s", folder, spare)
        return True

    stored_jobs, resumable = reuse.StoredJobs(), _recover_checkpoint(job)
    if (stored := stored_jobs.same_work(job)) and (stored.finished or not resumable):
        reuse.take(job, stored)
        log.info("took over %s, which is the same work", stored.place)
        return stored.finished
    if job.is_run and stored_jobs.only_code_differs(job):
        log.warning("training again, as the code has changed. To use the old run, stop and run `exposure-bias keep`")
    return False


def _is_valid(job: Job, place: Path) -> bool:
    return manifests.is_whole(place) and not manifests.inputs_changed(job, manifests.read(place))


def _recover_checkpoint(job: Job) -> bool:
    """Leave a checkpoint in the job's unfinished folder if there is one from these inputs, and nothing else."""
    partial = manifests.partial_of(job.folder)
    for place in (spares.of(partial), partial):
        if (place / RESUME).exists() and not _is_valid(job, place):
            shutil.rmtree(place)
    if (spares.of(partial) / RESUME).exists() and not (partial / RESUME).exists():
        for name in (MANIFEST, RESUME):
            link(spares.of(partial) / name, partial / name)
    resumable = (partial / RESUME).exists()
    for leftover in partial.glob("*"):
        if not (resumable and leftover.name in (MANIFEST, RESUME)):
            leftover.unlink()
    return resumable


def _compute(job: Job, plan: Plan) -> None:
    began, partial = time.monotonic(), manifests.partial_of(job.folder)
    threads = plan.hardware.threads if job.uses_device else 1
    for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"):
        os.environ[variable] = str(threads)
    work = work_for(job, plan.hardware.model_copy(update={"processes": plan.processes_of(job)}))
    if is_alone := work.hardware.processes == 1:
        load_code(job)
    _check_sources(job)

    manifest = Manifest.of(job)
    if manifests.exists(partial):  # a kept checkpoint makes a kept run
        started = manifests.read(partial)
        manifest = replace(manifest, code_digest=started.code_digest, kept=started.kept)
    manifest.write(partial)
    (call_guarded if is_alone else processes.run)(job, work)
    _check_sources(job)

    facts = {
        **of_this_process(),
        "threads": threads,
        "visible_gpus": os.environ.get(gpus.VISIBLE),
        "finished": datetime.now(UTC).isoformat(timespec="seconds"),
        "seconds": round(time.monotonic() - began, 1),
    }
    files = {path.name: sha256(path) for path in sorted(partial.iterdir()) if path.name not in (MANIFEST, RESUME)}
    manifest = replace(manifest, pins=manifest.pins | work.fetched, at_least=work.at_least)
    reuse.finish(job, replace(manifest, files=files, facts=facts | work.facts))


def work_for(job: Job, hardware: Hardware) -> Work:
    partial, inputs = manifests.partial_of(job.folder), {role: Path(folder) for role, folder in job.inputs.items()}
    return Work(partial, inputs, hardware, job.title, lambda: spares.save_checkpoint(partial), pinned=pins.read())


def load_code(job: Job) -> None:
    """Now, so that a later edit cannot reach this job."""
    _import(job)
    if digests.code_digest(job.roots) != job.code_digest:
        raise UserError(f"The code was edited after this job was planned. {_PLAN_AGAIN}")


def call_guarded(job: Job, work: Work) -> None:
    with only_tracked_files(job.roots, job.readable):
        call(job, work)


def call(job: Job, work: Work) -> None:
    """Call the job's function with the settings class that its signature names."""
    run = getattr(importlib.import_module(f"exposure_bias.{job.roots[0]}"), job.function)
    kind = inspect.get_annotations(run, eval_str=True)["settings"]
    run(work, kind.model_validate(job.arguments))


def _import(job: Job) -> None:
    """With the garbage collector kept off the libraries' objects, which it would scan in vain here and at exit."""
    gc.disable()
    try:
        for name in job.roots if job.is_report else digests.our_modules(job.roots):  # a report needs no torch
            importlib.import_module(f"exposure_bias.{name}")
    finally:
        gc.freeze()
        gc.enable()
        atexit.register(gc.freeze)  # for the libraries that are imported later, on first use


def _check_sources(job: Job) -> None:
    for path, checksum in job.sources.items():
        if not Path(path).is_file():
            raise UserError(f"The job {job.title} needs {path}, which is not here.")
        if sha256(Path(path)) != checksum:
            raise UserError(f"{path} was changed after this job was planned. {_PLAN_AGAIN}")


def of_this_process() -> dict[str, Any]:
    from importlib.metadata import version

    loaded = (sys.modules[name] for name in LIBRARIES if name in sys.modules)
    found = {module.__name__: str(getattr(module, "__version__", "") or version(module.__name__)) for module in loaded}
    versions = {"exposure-bias": VERSION, "python": platform.python_version(), **found}
    return {"libraries": versions, "peak_megabytes": round(peak_megabytes())}


def start_logging(prefix: str = "", log_file: Path | None = None) -> None:
    """Progress goes to the terminal and to the rule's log alike."""
    handlers: list[logging.Handler] = [logging.StreamHandler()]
    if log_file is not None:
        log_file.parent.mkdir(parents=True, exist_ok=True)
        handlers.append(logging.FileHandler(log_file, encoding="utf-8"))
    logging.basicConfig(format=f"{prefix.replace('%', '%%')}%(message)s", handlers=handlers)
    logging.getLogger("exposure_bias").setLevel(logging.INFO)
    logging.captureWarnings(True)
