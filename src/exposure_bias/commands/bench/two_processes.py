"""For gpu-check: do two processes train the model that one does? As a script, this is one of the two."""

import sys

import numpy as np
import torch

from exposure_bias.base.errors import UserError
from exposure_bias.commands.bench import workload
from exposure_bias.commands.bench.rows import SEED, TRAINING, task_of
from exposure_bias.modeling.measures.nll import bound
from exposure_bias.modeling.training import devices, team
from exposure_bias.modeling.training.update import update
from exposure_bias.store import torchrun

ROW, STEPS = "SS-0.90", 5


def final_nlls(device: str, words: int, hidden: int) -> tuple[float, float]:
    """With one process, and with two."""
    lines: list[str] = []
    ended = torchrun.run(__name__, [device, str(words), str(hidden)], 2, lines.append)
    if ended.status:
        raise UserError(f"Training with two processes failed:\n{ended.errors[-4000:]}")
    return _final_nll(device, words, hidden, 1), float(next(line for line in lines if line.startswith("NLL "))[4:])


def _final_nll(device_name: str, words: int, hidden: int, processes: int) -> float:
    device: torch.device = devices.set_up(device_name, 1)
    with team.joined(processes, device) as own_team:
        task = task_of(ROW, *workload.synthetic(words), device, "auto", hidden)
        task.team, task.settings = own_team, task.settings.overridden({"accumulate": 2})
        for step in range(STEPS):
            update(task, np.arange(TRAINING.batch_size), step, 0, SEED, TRAINING.clip)
    return bound(task.model, task.train.first(TRAINING.batch_size), SEED).nll.mean().item()


if __name__ == "__main__":
    torchrun.end_with_the_caller()
    sys.stdout.write(f"NLL {_final_nll(sys.argv[1], int(sys.argv[2]), int(sys.argv[3]), 2)}\n")
