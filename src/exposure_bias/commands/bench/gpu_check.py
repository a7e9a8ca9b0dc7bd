"""`exposure-bias gpu-check`: does training work on this GPU, and how fast? It needs no download."""

import logging
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from itertools import cycle
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from threading import Barrier

import numpy as np
import torch

from exposure_bias.base.errors import UserError
from exposure_bias.commands.bench import two_processes, workload
from exposure_bias.commands.bench.measure import now
from exposure_bias.commands.bench.rows import (
    HIDDEN,
    LATER,
    REPRESENTATIVE,
    SEED,
    TRAINING,
    TRANSFORMERS,
    task_of,
    transformer_task,
)
from exposure_bias.modeling.measures.nll import bound
from exposure_bias.modeling.training import devices, loop
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.modeling.training.update import update
from exposure_bias.stages.schmidt2019.published import TABLE_1

LABELS = (*REPRESENTATIVE, *LATER, *TRANSFORMERS)
# Two devices round differently, and where a method draws words on the device they also draw different ones.
# MRT's loss is nothing but the reward of its draws: on one CPU, it varies by 2.5% with their seed.
ROUNDING = 0.005
DRAWING = dict.fromkeys(("WDROP-0.9", "SS-0.90", "RAML", "OURS", "PAIRS-SS", "PAIRS-BSO"), 0.03) | {"PAIRS-MRT": 0.12}
TRANSFORMER_WORDS = 4000  # at most, since the CPU has to repeat their searches
BATCHES = 30  # Synthetic words are independent, so a model can lower its loss only on batches that it has seen.
PAPER_SENTENCES, PAPER_EPOCHS, PAPER_SEEDS = 880_000, 10, 3  # the epochs are an assumption

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Check:
    device: str = "cuda"
    steps: int = 200  # that each method trains
    jobs: int = 4  # that share the device
    compared: int = 5  # steps that the CPU repeats, before and after
    timed: int = 30  # steps of each row
    words: int = workload.WORDS
    hidden: int = HIDDEN

    def task(self, label: str, device: torch.device, precision: str = "auto") -> Trainer:
        if label in TRANSFORMERS:
            words = min(self.words, TRANSFORMER_WORDS)
            return transformer_task(label, *workload.synthetic(words), device, precision, max(16, self.hidden // 2))
        return task_of(label, *workload.synthetic(self.words), device, precision, self.hidden)


def report(check: Check) -> Iterator[str]:
    """Lines of Markdown. A failure is raised after all of them."""
    cores, failed = torch.get_num_threads(), []
    device = devices.set_up(check.device, cores)
    precision = str(devices.precision_for("auto", device)).removeprefix("torch.")
    yield f"{devices.describe(device)}, PyTorch {torch.__version__}, {precision}, {check.words:,} words.\n"
    yield f"| Row | Loss at the start | On the CPU | After {check.steps} steps | On the CPU | Result |"
    yield "|---|---:|---:|---:|---:|---|"
    for label in LABELS:
        losses, learnt = _against_the_cpu(check, label, device)
        agrees = np.allclose(losses[::2], losses[1::2], rtol=DRAWING.get(label, ROUNDING), atol=1e-4)
        result = "differs from the CPU" if not agrees else "passed" if learnt else "did not learn"
        if result != "passed":
            failed.append(label)
        yield f"| {label} | {' | '.join(f'{loss:.3f}' for loss in losses)} | {result} |"

    unbroken, resumed = _killed_and_resumed(check)
    if not np.isclose(unbroken, resumed, rtol=ROUNDING, atol=0):
        failed.append("resuming")
    same = ", bit for bit" if unbroken == resumed else ""
    yield f"\nOURS ends at an NLL of {unbroken:.4f}, and at {resumed:.4f} when it is killed and resumed{same}.\n"

    if device.type == "cuda" and torch.cuda.device_count() < 2:
        yield "Two processes were not checked, since that needs two GPUs.\n"
    else:
        one, two = two_processes.final_nlls(check.device, check.words, check.hidden)
        if not np.isclose(one, two, rtol=ROUNDING / 100, atol=0):
            failed.append("two processes")
        yield f"{two_processes.ROW} ends at an NLL of {one:.4f} with one process, and at {two:.4f} with two.\n"

    alone, shared = _speeds(check, 1), _speeds(check, check.jobs)
    yield f"| Row | Sentences a second, one job | {check.jobs} jobs together |"
    yield "|---|---:|---:|"
    yield from (f"| {label} | {alone[label]:,.0f} | {shared[label]:,.0f} |" for label in TABLE_1)
    title = f"Hours of training for the paper's Table 1, at {PAPER_EPOCHS} epochs"
    yield f"| {title} | {hours(alone):,.1f} | {hours(shared):,.1f} |"
    if failed:
        raise UserError(f"The check failed for: {', '.join(failed)}.")


def hours(sentences_per_second: dict[str, float]) -> float:
    return sum(PAPER_SENTENCES * PAPER_EPOCHS * PAPER_SEEDS / rate for rate in sentences_per_second.values()) / 3600


def _train(task: Trainer, steps: range) -> float:
    """The mean loss of a token. Every call goes round the same batches, starting from the first."""
    pool = np.arange(BATCHES * TRAINING.batch_size).reshape(BATCHES, -1) % len(task.lengths)
    batches = dict(zip(steps, cycle(pool), strict=False))
    losses = [update(task, indices, step, 0, SEED, TRAINING.clip).total for step, indices in batches.items()]
    return torch.stack(losses).sum().item() / sum(int(task.lengths[indices].sum()) for indices in batches.values())


def _against_the_cpu(check: Check, label: str, device: torch.device) -> tuple[list[float], bool]:
    """The CPU, in float32, repeats the first steps, and then takes over the trained state to repeat the last ones.

    Returns the four losses, and whether the model learnt: whether its loss or its NLL fell. TaiLr's loss can rise as
    the model improves, and a method need not lower the NLL.
    """
    task, stored = check.task(label, device), check.task(label, torch.device("cpu"), "float32")
    first, last = range(check.compared), range(check.steps, check.steps + check.compared)
    seen = task.train.first(TRAINING.batch_size)
    untrained = bound(task.model, seen, SEED).nll.mean()
    losses = [_train(task, first), _train(stored, first)]
    _train(task, range(first.stop, last.start))
    stored.model.load_state_dict(task.model.state_dict())
    stored.optimizer.restore(task.optimizer.state)
    losses += [_train(task, last), _train(stored, last)]
    return losses, losses[2] < losses[0] or bool(bound(task.model, seen, SEED).nll.mean() < untrained)


def _killed_and_resumed(check: Check) -> tuple[float, float]:
    log.info("killing and resuming a run")
    spawn = get_context("spawn")
    with TemporaryDirectory() as folder:
        checkpoint = Path(folder, "resume.pt")
        doomed = spawn.Process(target=_until_killed, args=(check, checkpoint))
        doomed.start()
        while doomed.is_alive() and not checkpoint.exists():
            time.sleep(0.05)
        doomed.kill()
        doomed.join()
        if not checkpoint.exists():
            raise UserError("The run that was to be killed failed before its first checkpoint.")
        unbroken = _whole_run(check, loop.Saving(Path(folder, "none"), 1e9))
        return unbroken, _whole_run(check, loop.Saving(checkpoint, 1e9))


def _until_killed(check: Check, checkpoint: Path) -> None:
    _whole_run(check, loop.Saving(checkpoint, 0, done=lambda: time.sleep(60)))


def _whole_run(check: Check, saving: loop.Saving) -> float:
    task = check.task("OURS", devices.set_up(check.device, 1))
    task.train = task.train.first(check.timed * TRAINING.batch_size)
    task.lengths, task.watched = task.train.lengths, {"valid": task.watched["valid"].first(200)}
    return loop.train(task, TRAINING, SEED, saving, "OURS").curve[-1]["valid_nll"]


def _speeds(check: Check, jobs: int) -> dict[str, float]:
    """Sentences a second, summed over processes that time each row at the same moment."""
    log.info("timing %d at once", jobs)
    spawn = get_context("spawn")
    with spawn.Manager() as manager, ProcessPoolExecutor(jobs, spawn) as pool:
        each = list(pool.map(_time_rows, [check] * jobs, [manager.Barrier(jobs, timeout=300)] * jobs))
    return {label: sum(rates[label] for rates in each) for label in TABLE_1}


def _time_rows(check: Check, together: Barrier) -> dict[str, float]:
    device, rates = devices.set_up(check.device, 1), {}
    for label in TABLE_1:
        task = check.task(label, device)  # a new one, since each holds the memory of its recorded step
        _train(task, range(2))
        together.wait()
        began = now(device)
        _train(task, range(2, 2 + check.timed))
        rates[label] = check.timed * TRAINING.batch_size / (now(device) - began)
    return rates
