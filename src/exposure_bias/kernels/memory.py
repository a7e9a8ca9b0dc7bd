"""How the C library hands out memory."""

import ctypes
import platform
from functools import cache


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
