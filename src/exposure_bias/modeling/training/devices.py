"""Choosing and setting up the hardware."""

import os
import platform
import re
from pathlib import Path

import torch

from exposure_bias.base.errors import UserError
from exposure_bias.modeling.kernels import runtime
from exposure_bias.store import gpus
from exposure_bias.store.plan import Work


def set_up(name: str, threads: int) -> torch.device:
    """Prepare this process to compute reproducibly on `auto`, `cpu` or `cuda`."""
    device = choose(name)
    torch.set_num_threads(threads)  # from the settings, never from --cores: it decides how sums round
    torch.set_flush_denormal(True)  # unlikely words have denormal probabilities, on which a CPU crawls
    runtime.keep_freed()
    os.environ.setdefault("THP_MEM_ALLOC_ENABLE", "1")  # huge pages, which torch looks for at its first allocation
    if device.type == "cuda":
        os.environ.setdefault("CUBLAS_WORKSPACE_CONFIG", ":4096:8")
        make_deterministic()
    return device


def make_deterministic() -> None:
    torch.set_deterministic_debug_mode("warn")
    # That mode would also fill every new tensor with NaN. Nothing here reads one before writing it.
    torch.utils.deterministic.fill_uninitialized_memory = False  # type: ignore[attr-defined]


def for_job(work: Work) -> torch.device:
    device = set_up(work.hardware.device, work.hardware.threads)
    work.facts["device"] = describe(device)
    return device


def choose(name: str) -> torch.device:
    """`auto` never falls back to the CPU beside a GPU that PyTorch cannot use. On a GPU, float32 is made exact."""
    if name == "auto":
        name = "cuda" if torch.cuda.is_available() or gpus.available() else "cpu"
    device = torch.device(name)
    if device.type == "cuda":
        if not torch.cuda.is_available():
            raise UserError(f"{_why_no_gpu()} To use the CPU, set `training.device: cpu`, or give `--device cpu`.")
        # cuDNN's attention builds a plan for each new shape, and every batch has a length of its own.
        torch.backends.cuda.enable_cudnn_sdp(False)
        torch.backends.cudnn.allow_tf32 = False
        torch.backends.cuda.matmul.allow_bf16_reduced_precision_reduction = False
    return device


def _why_no_gpu() -> str:
    if not gpus.available():
        return f"The device cuda was asked for, but PyTorch {torch.__version__} finds no GPU here."
    if torch.version.cuda is None:
        return (
            f"This job has a GPU, but PyTorch {torch.__version__} was built without CUDA. Install a CUDA build. "
            "Where conda makes the environment on a machine without a GPU, set CONDA_OVERRIDE_CUDA=12.9 first."
        )
    return (
        f"This job has a GPU, but PyTorch {torch.__version__} cannot use it. It was built for CUDA "
        f"{torch.version.cuda}, which the driver may be too old for: `nvidia-smi` shows the driver's CUDA version. "
        "Update the driver, or install a build of PyTorch for that version."
    )


def precision_for(name: str, device: torch.device) -> torch.dtype:
    """`auto` is bfloat16 only where that is the faster one.

    Without AMX, a recent Xeon multiplies bfloat16 at half the speed of float32, although it has instructions for it.
    """
    if name != "auto":
        return {"float32": torch.float32, "bfloat16": torch.bfloat16}[name]
    if device.type == "cuda":
        faster = torch.cuda.is_bf16_supported(including_emulation=False)
    else:
        cpu = set(_cpu_info().split())
        faster = "amx_bf16" in cpu or {"AuthenticAMD", "avx512_bf16"} <= cpu
    return torch.bfloat16 if faster else torch.float32


def describe(device: torch.device) -> str:
    if device.type == "cuda":
        return f"cuda ({torch.cuda.get_device_name(device)})"
    name = re.search(r"model name\s*: (.*)", _cpu_info())
    return f"cpu ({name[1] if name else platform.machine()})"


def _cpu_info() -> str:
    path = Path("/proc/cpuinfo")
    return path.read_text() if path.exists() else ""
