"""Timing every method's training step, in turn, on the same batches."""

import shutil
import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any
from weakref import WeakKeyDictionary

import torch

from exposure_bias.commands.bench import workload, yardsticks
from exposure_bias.commands.bench.rows import (
    HIDDEN,
    ROWS,
    SYSTEMS,
    TRAINING,
    method_of,
    peak_megabytes,
    system_task,
    task_of,
)
from exposure_bias.data.corpus import Corpus, Ids, Sentences
from exposure_bias.data.vectors import Vector
from exposure_bias.modeling.methods.base import Loss
from exposure_bias.modeling.training import devices
from exposure_bias.modeling.training.averaging import WeightAverage
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.modeling.training.update import update

BATCHES = 4  # they recur, because a product's first use at each size compiles it, and a real run soon knows them all
QUEUED = 10  # steps that a GPU is timed on at once, since it works on one while the CPU prepares the next

_steps = count()  # a step's number seeds its draws
_averages: WeakKeyDictionary[Trainer, WeightAverage] = WeakKeyDictionary()

Entry = Callable[[Ids], Any]


def measure(
    corpus: Corpus,
    vectors: Vector,
    device: torch.device,
    precision: str,
    rounds: int,
    warm_up: int,
    hidden: int = HIDDEN,
    compiled: bool = True,
) -> dict[str, Any]:
    text = corpus.splits["train"]
    drawn = workload.batches(text, warm_up + 50, TRAINING.batch_size)
    totals = text.lengths[drawn].sum(1)
    chosen = drawn[warm_up:][abs(totals[warm_up:] - totals.mean()).argsort()[: min(BATCHES, rounds)]]  # typical ones

    entries: dict[str, Entry] = {}
    peaks = {}
    for baseline in ("VAE", "LM"):
        task = task_of(baseline, corpus, vectors, device, precision, hidden)
        for indices in drawn[:warm_up]:  # a sampler's cost depends on how sharp the model is
            step(task, indices)
        task.optimizer.rate_factor = 0  # the same work, but the model cannot learn the timed batches by heart
        rows = {label: partial(_row, task, label) for label, row in ROWS.items() if row.latent == task.model.latent}
        timed(rows, chosen, len(chosen), text, device)
        peaks[baseline] = peak_megabytes(device)  # only the first is one run's own
        entries |= rows
    dtype, shape = devices.precision_for(precision, device), (text, len(vectors), vectors.shape[1], hidden, device)
    peers = _peers(shape, dtype, chosen, compiled)
    others: dict[str, Entry] = {
        "limit": yardsticks.Limit(text, len(vectors), hidden, dtype, device),
        "plain": yardsticks.Plain(*shape),
        **peers,
    }
    timed(others, chosen, len(chosen), text, device)
    speed, shares = timed({label: entries[label] for label in ROWS} | others, chosen, rounds, text, device)

    # These are compared only with each other, and slow.
    systems = {label: partial(step, system_task(label, corpus, hidden, device, precision)) for label in SYSTEMS}
    timed(systems, chosen, 1, text, device)
    speed |= timed(systems, chosen[:1], min(rounds, 6), text, device)[0]
    baselines = {label: "VAE" if row.latent else "LM" for label, row in ROWS.items()}
    baselines |= dict.fromkeys(SYSTEMS, "seq2seq")
    return {
        "tokens_per_sentence": float(text.lengths[chosen].mean()),
        "tokens_per_second": speed,
        "share_of_limit": speed["LM"] / speed["limit"],
        "speed_over_plain": speed["LM"] / speed["plain"],
        "speed_over_peers": {label: speed["LM"] / speed[label] for label in peers},
        "time_over_likelihood": {label: speed[baseline] / speed[label] for label, baseline in baselines.items()},
        "gold_share": shares,
        "peak_memory_mb": peaks["VAE"],
    }


def _peers(shape: yardsticks.Shape, precision: torch.dtype, batches: Ids, compiled: bool) -> dict[str, Entry]:
    """What PyTorch itself offers for a wide output layer. `linear_cross_entropy` gets its fastest options."""
    peers: dict[str, Entry] = {}
    if choices := yardsticks.linear_cross_entropies(precision):
        tried = {name: yardsticks.Plain(*shape, loss=loss, fused=True) for name, loss in choices.items()}
        speed = timed(tried, batches[:1], 3, shape[0], shape[-1])[0]
        peers["linear_cross_entropy"] = tried[max(speed, key=speed.__getitem__)]
    if compiled and shutil.which("c++"):
        peers["torch.compile"] = yardsticks.Plain(*shape, loss=yardsticks.compiled(precision), fused=True)
    return peers


def timed(
    entries: Mapping[str, Entry], batches: Ids | list[Ids], rounds: int, text: Sentences, device: torch.device
) -> tuple[dict[str, float], dict[str, float]]:
    """Each entry's median tokens a second, and each row's mean gold share."""
    rates: dict[str, list[float]] = {label: [] for label in entries}
    shares: dict[str, list[float]] = {label: [] for label in entries if label in ROWS}
    for number in range(rounds):
        indices = batches[number % len(batches)]
        for label, entry in entries.items():
            began, steps = now(device), 1 if device.type == "cpu" or label in SYSTEMS else QUEUED
            for _ in range(steps):
                loss = entry(indices)
            rates[label].append(steps * int(text.lengths[indices].sum()) / (now(device) - began))
            if label in shares:
                same, read = loss.counters["gold_share"]
                shares[label].append(float(same / read))
    return (
        {label: statistics.median(values) for label, values in rates.items()},
        {label: statistics.mean(values) for label, values in shares.items()},
    )


def _row(task: Trainer, label: str, indices: Ids) -> Loss:
    """The rows with one latent flag take turns at one model."""
    task.method = method_of(label)
    return step(task, indices)


def step(task: Trainer, indices: Ids) -> Loss:
    """As in a study, with the average of the weights."""
    loss = update(task, indices, number := next(_steps), 0, task.seed, task.settings.clip)
    if task not in _averages:
        _averages[task] = WeightAverage(task.model, task.settings)
    _averages[task].update(number + 1)
    return loss


def now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def median_and_range(values: list[float]) -> str:
    return f"{statistics.median(values):.2f} ({min(values):.2f} to {max(values):.2f})"
