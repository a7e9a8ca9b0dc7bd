"""Sharing one machine's GPUs among jobs. Snakemake can count devices, but does not hand them out."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product

from exposure_bias.store import locks
from exposure_bias.store.plan import Plan

VISIBLE = "CUDA_VISIBLE_DEVICES"
MOST_JOBS = 4
MEGABYTES_OF_A_JOB = 8000  # one at the size of Schmidt's experiment holds 5,500, and longer sentences need more


def available() -> list[str]:
    if VISIBLE in os.environ:
        return [name for name in os.environ[VISIBLE].replace(" ", "").split(",") if name not in ("", "-1")]
    return _asked("--query-gpu=uuid")


def jobs_per_gpu(plan: Plan, devices: list[str]) -> int:
    """A pretrained model may need a whole GPU. Of others, there are as many as fit on the smallest of these."""
    if plan.hardware.jobs_per_gpu:
        return plan.hardware.jobs_per_gpu
    if any(job.kind == "pretrained" for job in plan.jobs.values()):
        return 1
    sizes = _asked("--query-gpu=memory.total", f"--id={','.join(devices)}") if devices else []
    return min([MOST_JOBS, *(max(1, int(size) // MEGABYTES_OF_A_JOB) for size in sizes if size.isdigit())])


def _asked(*query: str) -> list[str]:
    if shutil.which("nvidia-smi") is None:
        return []
    command = ["nvidia-smi", *query, "--format=csv,noheader,nounits"]
    answer = subprocess.run(command, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


@contextmanager
def claim(devices: list[str], places: int, count: int = 1) -> Iterator[None]:
    """Wait for a free place on so many devices, and make those the only visible ones. No device gets a second job
    before every device has one. With no devices listed, as under a cluster's scheduler, nothing changes."""
    while devices:
        with ExitStack() as held:
            taken: list[str] = []
            for place, device in product(range(places), devices):
                if device not in taken and (lock := locks.acquire(locks.path_of(f"gpu-{device}-{place}"))):
                    held.callback(lock.release)
                    taken.append(device)
                    if len(taken) == min(count, len(devices)):
                        os.environ[VISIBLE] = ",".join(taken)
                        yield
                        return
        time.sleep(0.5)
    yield
