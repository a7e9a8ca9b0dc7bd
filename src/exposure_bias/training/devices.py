"""Choosing and setting up the hardware."""

import ctypes
import os
import platform
import re
from pathlib import Path

import torch

from exposure_bias.errors import UserError
from exposure_bias.store.work import Work


def set_up(name: str, threads: int) -> torch.device:
    """Prepare this process to compute reproducibly on `auto`, `cpu` or `cuda`."""
    device = choose(name)
    torch.set_num_threads(threads)  # from the settings, never from --cores: it decides how sums round
    torch.set_flush_denormal(True)  # unlikely words have denormal probabilities, on which a CPU crawls
    _keep_freed_memory()
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages, which torch looks for at its first allocation
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        torch.use_deterministic_algorithms(True, warn_only=True)
        torch.backends.cudnn.allow_tf32 = False
    return device


def for_job(work: Work) -> torch.device:
    device = set_up(work.hardware.device, work.hardware.threads)
    work.facts["device"] = describe(device)
    return device


def choose(name: str) -> torch.device:
    if name == "cuda" and not torch.cuda.is_available():
        raise UserError(
            f"The device cuda was asked for, but PyTorch {torch.__version__} finds no GPU here. "
            "Set `training.device` to auto or cpu, or install a CUDA build of PyTorch."
        )
    return torch.device(("cuda" if torch.cuda.is_available() else "cpu") if name == "auto" else name)


def precision_for(name: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 where the hardware has instructions for it. Emulating it is slower than float32."""
    if name != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[name]
    if device.type == "cuda":
        native = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        native = re.search(r"\b(avx512_bf16|amx_bf16)\b", _cpu_info()) is not None
    return torch.bfloat16 if native else torch.float32


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    name = re.search(r"model name\s*: (.*)", _cpu_info())
    return f"cpu ({name[1] if name else platform.machine()})"


def release_memory() -> None:
    """Return the gaps between live blocks, which batches of varying size would otherwise widen without end."""
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)


def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"


def _cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""


def _keep_freed_memory() -> None:
    """Stop glibc from returning large blocks: faulting them in again costs as much as the arithmetic."""
    if _has_glibc():
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)
