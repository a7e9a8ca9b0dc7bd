"""Indexed writes that stay cheap on a GPU."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch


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
