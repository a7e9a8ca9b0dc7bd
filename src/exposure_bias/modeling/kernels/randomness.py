"""Random streams, each a function of the run's seed, a purpose and a counter.

No stream has a state that outlives a step. So a method's draws cannot disturb the batch order or z, rows that
share a seed are paired, and resuming needs nothing but the step number.
"""

import random
import zlib

import numpy as np
import torch


def stream(seed: int, purpose: str, counter: int = 0) -> np.random.Generator:
    return np.random.default_rng([seed, zlib.crc32(purpose.encode()), counter])


def number(seed: int, purpose: str, counter: int = 0) -> int:
    """A seed for another generator."""
    return int(stream(seed, purpose, counter).integers(2**63))


def seed_torch(seed: int, purpose: str, counter: int = 0, device: torch.device | None = None) -> None:
    """Seed torch's default generators from a stream."""
    drawn = number(seed, purpose, counter)
    torch.default_generator.manual_seed(drawn)
    if device is not None and device.type == "cuda":
        torch.cuda.manual_seed(drawn)


def seed_all(seed: int, purpose: str, counter: int = 0, device: torch.device | None = None) -> None:
    """Those of Python and NumPy too, from which a user's code may draw."""
    seed_torch(seed, purpose, counter, device)
    random.seed(drawn := torch.initial_seed())
    np.random.seed(drawn % 2**32)


def normal(generator: np.random.Generator, shape: tuple[int, ...], device: torch.device) -> torch.Tensor:
    """Standard normal noise that is the same on every device."""
    return torch.from_numpy(generator.standard_normal(shape, np.float32)).to(device, non_blocking=True)
