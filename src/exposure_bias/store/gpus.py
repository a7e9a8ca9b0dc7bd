"""Sharing one machine's GPUs among jobs. Snakemake can count devices, but does not hand them out."""

import os
import shutil
import subprocess
import time
from collections.abc import Iterator
from contextlib import contextmanager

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
def claim(devices: list[str], jobs_per_gpu: int) -> Iterator[None]:
    """Wait for a free place, and make its device the only visible one. No device gets a second job before
    every device has one. With no devices listed, as under a cluster's scheduler, nothing changes."""
    while devices:
        for place in range(jobs_per_gpu):
            for device in devices:
                if lock := locks.acquire(locks.path_of(f"gpu-{device}-{place}")):
                    os.environ[VISIBLE] = device
                    try:
                        yield
                    finally:
                        lock.release()
                    return
        time.sleep(0.5)
    yield
