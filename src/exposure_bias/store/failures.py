"""Why a job failed, in words that lead to the remedy."""

import traceback
from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.store.plan import STATE, Job

FAILURES = STATE / "failed"  # holds the error of each job whose last attempt failed
LESS_MEMORY = "Lower `training.batch_size`, `model.hidden`, `corpus.vocabulary` or `corpus.max_tokens`, or `--cores`."


def explain(job: Job, error: Exception) -> str | None:
    """None for a fault that is probably ours, and needs its traceback."""
    if isinstance(error, UserError):
        return str(error).removeprefix(f"{job.title}: ")
    if "CUDA out of memory" in str(error):
        return "Its GPU ran out of memory. Lower `training.jobs_per_gpu`, or else `training.batch_size`."
    if "MemoryError" in type(error).__name__ or "can't allocate memory" in str(error):
        return f"It ran out of memory. {LESS_MEMORY}"
    users = {Path(name).resolve() for name in job.code.get("files", {})}
    if frames := [
        frame for frame in traceback.extract_tb(error.__traceback__) if Path(frame.filename).resolve() in users
    ]:
        last = frames[-1]
        return f"{type(error).__name__}: {error}\n  {last.filename}, line {last.lineno}: {last.line}"
    if isinstance(error, OSError):
        return f"{error.filename or job.folder}: {error.strerror}. Mend that, and run the same command again."
    return None


def last(job: Job) -> str | None:
    return (FAILURES / job.folder).read_text("utf-8") if (FAILURES / job.folder).exists() else None
