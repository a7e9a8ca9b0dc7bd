"""The processes that train one run together. Each has the whole model, and takes its share of a step's parts."""

import json
import os
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from typing import Any, TypeVar

import torch
from torch import Tensor, distributed

from exposure_bias.base.errors import UserError

PATIENCE = timedelta(days=7)  # the others wait while the first evaluates. It is torchrun that notices a dead process

Value = TypeVar("Value")


@dataclass(frozen=True)
class Team:
    rank: int = 0
    size: int = 1

    @property
    def is_first(self) -> bool:
        """That one evaluates, and writes the files."""
        return self.rank == 0

    def share(self, parts: Sequence[Value]) -> Sequence[Value]:
        return parts[self.rank :: self.size]

    def gathered(self, value: Any) -> list[Any]:
        """Every process's value, in order. They travel as JSON, so that nothing from the network is unpickled."""
        if self.size == 1:
            return [value]
        own = torch.frombuffer(bytearray(json.dumps(value).encode()), dtype=torch.uint8)
        distributed.all_reduce(longest := torch.tensor(len(own)), distributed.ReduceOp.MAX)
        texts = [own.new_empty(int(longest)) for _ in range(self.size)]
        distributed.all_gather(texts, torch.nn.functional.pad(own, (0, int(longest) - len(own)), value=ord(" ")))
        return [json.loads(text.numpy().tobytes()) for text in texts]

    def by_first(self, compute: Callable[[], Value]) -> Value:
        return self.gathered(compute() if self.is_first else None)[0]

    def add_gradients(self, weights: list[Tensor]) -> None:
        """A weight that no process has used keeps no gradient, and so is not updated."""
        used = zip(*self.gathered([weight.grad is not None for weight in weights]), strict=True)
        pending = []
        for weight, users in zip(weights, used, strict=True):
            if any(users):
                weight.grad = torch.zeros_like(weight) if weight.grad is None else weight.grad.contiguous()
                pending.append(distributed.all_reduce(weight.grad, async_op=True))
        for each in pending:
            each.wait()


@contextmanager
def joined(processes: int, device: torch.device) -> Iterator[Team]:
    """Of those that torchrun has started. Enter it before anything is put on a GPU, as it gives each its own."""
    if processes == 1:
        yield Team()
        return
    if device.type == "cuda":
        if (here := int(os.environ["LOCAL_WORLD_SIZE"])) > (gpus := torch.cuda.device_count()):
            raise UserError(
                f"`training.processes` puts {here} processes on this machine, and the job has GPUs for {gpus}. "
                "Lower it, or under Slurm raise the `gpu` of `train` in your profile."
            )
        torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
    distributed.init_process_group("cpu:gloo,cuda:nccl" if device.type == "cuda" else "gloo", timeout=PATIENCE)
    yield Team(distributed.get_rank(), distributed.get_world_size())
    distributed.destroy_process_group()
