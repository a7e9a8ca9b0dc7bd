"""Whole training steps on a pretrained model, beside TRL. Each side has a process of its own, and they take turns."""

import logging
import subprocess
import sys
from contextlib import ExitStack, chdir
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

import numpy as np
import torch

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import write_json
from exposure_bias.commands.bench import chats, toolkits
from exposure_bias.commands.bench.measure import median_and_range
from exposure_bias.modeling.training import devices
from exposure_bias.store.import_path import import_path

TRAINERS = {"full": "SFT", "lora": "SFT", "grpo": "GRPO", "distillation": "Distillation", "dpo": "DPO"}
OURS = "ours"

log = logging.getLogger(__name__)


class Timed(NamedTuple):
    seconds: float
    peak: float  # bytes, since the process began


class _Side:
    """A process that takes a step whenever it is given a line."""

    def __init__(self, command: list[str], environment: dict[str, str], stack: ExitStack):
        pipe = subprocess.PIPE
        self._process = stack.enter_context(
            subprocess.Popen(command, stdin=pipe, stdout=pipe, stderr=subprocess.STDOUT, text=True, env=environment)
        )
        self.steps: list[Timed] = []

    def step(self) -> float:
        assert self._process.stdin and self._process.stdout
        print(file=self._process.stdin, flush=True)
        printed = ""
        for line in self._process.stdout:
            if line.startswith("timed "):
                self.steps.append(Timed(*map(float, line.split()[1:])))
                return self.steps[-1].seconds
            printed += line
        raise UserError(f"--toolkit: that Python needs `pip install trl peft`. A step failed:\n{printed[-2000:]}")


def against_trl(
    name: str, python: Path, device: torch.device, precision: str, rounds: int, longest: int
) -> dict[str, Any]:
    if not python.is_file():
        raise UserError(f"--toolkit: there is no {python}. Give the Python of an environment that has TRL.")
    model, python = str(Path(name).resolve()) if Path(name).is_dir() else name, python.absolute()
    precision = str(devices.precision_for(precision, device)).removeprefix("torch.")
    with TemporaryDirectory() as folder, chdir(folder):
        chats.write_project(model, precision, rounds + 1, longest)
        task = chats.task_of("lora", torch.device("cpu"))
        assert task.references and task.context.vocabulary
        records = list(task.references.of_training(np.arange(len(task.train))).records)
        facts = {"words": len(task.context.vocabulary), "tokens_per_sentence": float(task.lengths.mean())}
        del task
        shared = {"model": model, "records": records}
        rows = {row: _compared(row, shared, python, device, precision, rounds) for row in TRAINERS}
    return {"pretrained": name, **facts, "against_trl": rows}


def _compared(
    row: str, shared: dict[str, Any], python: Path, device: torch.device, precision: str, rounds: int
) -> dict[str, Any]:
    """The first step only warms up. After the second, TRL goes on with the fastest of its ways alone."""
    log.info("timing %s", row)
    threads = torch.get_num_threads()
    environment = toolkits.environment_with(threads)
    with ExitStack() as stack:
        command = [sys.executable, "-m", chats.__name__, row, device.type, str(threads)]
        sides = {OURS: _Side(command, environment | {"PYTHONPATH": import_path()}, stack)}
        for way, settings in ways_of_trl(row, device, precision, rounds + 1).items():
            job = {"trainer": TRAINERS[row], "lora": row != "full" and chats.RANK, "settings": settings}
            write_json(file := Path(f"{row} {way}.json"), shared | job)
            script = Path(__file__).with_name("trl_script.py")
            sides[way] = _Side([str(python), "-P", str(script), str(file)], environment, stack)
        for _ in range(2):
            tried = {way: side.step() for way, side in sides.items()}
        fastest = min(tried.keys() - {OURS}, key=tried.__getitem__)
        for _ in range(rounds - 1):
            for way in (OURS, fastest):
                sides[way].step()
    ours, theirs = sides[OURS].steps[1:], sides[fastest].steps[1:]
    return {
        "way_of_trl": fastest,
        "seconds_of_each_way": tried,
        "seconds": {OURS: [each.seconds for each in ours], "TRL": [each.seconds for each in theirs]},
        "peak_bytes": {OURS: ours[-1].peak, "TRL": theirs[-1].peak},
    }


def ways_of_trl(row: str, device: torch.device, precision: str, steps: int) -> dict[str, dict[str, Any]]:
    """Settings that all take the same step, on our batches, with nothing computed twice, logged or saved."""
    size = chats.BATCH_SIZES[row] * (chats.SAMPLES if row == "grpo" else 1)
    common: dict[str, Any] = {
        **{"output_dir": "trl", "max_steps": steps, "learning_rate": chats.RATE, "lr_scheduler_type": "constant"},
        **{"use_cpu": device.type == "cpu", "bf16": precision == "bfloat16", "gradient_checkpointing": False},
        **{"logging_strategy": "no", "save_strategy": "no", "report_to": "none", "disable_tqdm": True},
        **{"optim": "adamw_torch_fused", "train_sampling_strategy": "sequential", "per_device_train_batch_size": size},
    }
    drawing = {"max_completion_length": chats.DRAWN, "shuffle_dataset": False}
    drawn: dict[str, Any] = {
        "grpo": {"num_generations": chats.SAMPLES, "loss_type": "grpo"},
        "distillation": {"beta": 0.5},
    }
    common |= drawing | drawn[row] if row in drawn else {"max_length": None}
    ways = {
        "padded": common,
        "one by one": common | {"per_device_train_batch_size": 1, "gradient_accumulation_steps": size},
    }
    return ways | ({"padding-free": common | {"padding_free": True}} if TRAINERS[row] == "SFT" else {})


def table(result: dict[str, Any]) -> list[str]:
    lines = [
        f"{'':<14}{'TRL, seconds':>22}{'ours, seconds':>22}{'times as fast':>22}{'TRL, GB':>9}{'ours':>6}  TRL's way"
    ]
    for row, each in result["against_trl"].items():
        seconds, peaks = each["seconds"], each["peak_bytes"]
        ratios = [theirs / ours for theirs, ours in zip(seconds["TRL"], seconds[OURS], strict=True)]
        cells = "".join(f"{median_and_range(values):>22}" for values in (seconds["TRL"], seconds[OURS], ratios))
        lines.append(f"{row:<14}{cells}{peaks['TRL'] / 1e9:>9.2f}{peaks[OURS] / 1e9:>6.2f}  {each['way_of_trl']}")
    return [*lines, "\nEach time is the median of the steps, with their range."]
