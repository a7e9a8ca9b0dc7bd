"""Independent pieces of work, spread over the threads that PyTorch has been given."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import torch

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def side_by_side(work: Callable[[Piece], Result], pieces: Sequence[Piece]) -> list[Result]:
    """Small operations gain little from sharing threads, so each piece gets threads of its own."""
    threads, mode = torch.get_num_threads(), torch.get_deterministic_debug_mode()
    if (workers := min(threads, len(pieces))) < 2:
        return list(map(work, pieces))
    try:
        with ThreadPoolExecutor(workers, initializer=torch.set_num_threads, initargs=(threads // workers,)) as pool:
            return list(pool.map(work, pieces))
    finally:
        torch.set_num_threads(threads)
        torch.set_deterministic_debug_mode(mode)  # the threads share it, and `distinct_writes` turns it off and on
