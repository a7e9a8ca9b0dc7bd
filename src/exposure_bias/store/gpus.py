"""Sharing one machine's GPUs among jobs. Snakemake can count devices, but does not hand them out."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import product

from exposure_bias.store import locks

VISIBLE = "CUDA_VISIBLE_DEVICES"


def available() -> list[str]:
    if VISIBLE in os.environ:
        return [name for name in os.environ[VISIBLE].replace(" ", "").split(",") if name not in ("", "-1")]
    if shutil.which("nvidia-smi") is None:
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False)
    return answer.stdout.split() if answer.returncode == 0 else []


@contextmanager
def claim(devices: list[str], jobs_per_gpu: int, count: int = 1) -> Iterator[None]:
    """Wait for a free place on so many devices, and make those the only visible ones. No device gets a second job
    before every device has one. With no devices listed, as under a cluster's scheduler, nothing changes."""
    while devices:
        with ExitStack() as held:
            taken: list[str] = []
            for place, device in product(range(jobs_per_gpu), devices):
                if device not in taken and (lock := locks.acquire(locks.path_of(f"gpu-{device}-{place}"))):
                    held.callback(lock.release)
                    taken.append(device)
                    if len(taken) == min(count, len(devices)):
                        os.environ[VISIBLE] = ",".join(taken)
                        yield
                        return
        time.sleep(0.5)
    yield
