"""Getting more out of the machine: its memory, its threads, and indexed writes on a GPU."""

import ctypes
import platform
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache
from typing import TypeVar

import torch


def keep_freed() -> None:
    """Stop glibc from returning large blocks: faulting them in again costs as much as the arithmetic."""
    if _has_glibc():
        trim_threshold, mmap_max = -1, -4
        libc = ctypes.CDLL(None)
        libc.mallopt(mmap_max, 0)
        libc.mallopt(trim_threshold, 2**31 - 1)


def release_gaps() -> None:
    """Return the gaps between live blocks, which batches of varying size would otherwise widen without end."""
    if _has_glibc():
        ctypes.CDLL(None).malloc_trim(0)


@cache
def _has_glibc() -> bool:
    return platform.libc_ver()[0] == "glibc"


Piece = TypeVar("Piece")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> Iterator[Result]:
    """Small operations gain little from sharing threads, so each piece gets threads of its own."""
    threads, mode = torch.get_num_threads(), torch.get_deterministic_debug_mode()
    if (workers := min(threads, len(pieces))) < 2:
        yield from map(work, pieces)
        return
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,)) as pool:
            yield from pool.map(work, pieces)
    finally:
        torch.set_num_threads(threads)
        torch.set_deterministic_debug_mode(mode)  # the threads share it, and `distinct_writes` turns it off and on


@contextmanager
def distinct_writes() -> Iterator[None]:
    """For indexed writes that never hit one place twice, and so are deterministic as they are.

    PyTorch's deterministic mode cannot know that, and would sort the indices first, in about 18 kernels.
    """
    mode = torch.get_deterministic_debug_mode()
    torch.set_deterministic_debug_mode("default")
    try:
        yield
    finally:
        torch.set_deterministic_debug_mode(mode)


def make_attention_deterministic(loss: torch.Tensor) -> None:
    """Its backward pass is so only in the strict mode, which would refuse some operations of a user's method."""
    if torch.get_deterministic_debug_mode() != 1:  # which is "warn"
        return
    waiting, seen = [loss.grad_fn], set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += (following for following, _ in node.next_functions)
            if node.name().startswith("ScaledDotProduct"):
                node.register_prehook(lambda _: torch.set_deterministic_debug_mode("error"))
                node.register_hook(lambda *_: torch.set_deterministic_debug_mode("warn"))
