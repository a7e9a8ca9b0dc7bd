"""Timing every method's training step, in turn, on the same batches."""

import statistics
import time
from collections.abc import Callable, Mapping
from functools import partial
from itertools import count
from typing import Any

import torch

from exposure_bias.bench import workload, yardsticks
from exposure_bias.bench.rows import HIDDEN, ROWS, SEED, TRAINING, method_of, peak_megabytes, task_of
from exposure_bias.data.corpus import SPLITS, Corpus, Ids, Sentences
from exposure_bias.data.pairs import Pairs, Split
from exposure_bias.data.vectors import Vector
from exposure_bias.jobs import train_system
from exposure_bias.methods.base import Loss
from exposure_bias.models.settings import Seq2SeqSettings
from exposure_bias.training import devices, loop
from exposure_bias.training.sentence_task import SentenceTask
from exposure_bias.training.settings import SystemSettings, SystemTraining

BATCHES = 4  # they recur, because a product's first use at each size compiles it, and a real run soon knows them all
SYSTEMS = ("seq2seq", "BSO", "ConBSO")

_steps = count()  # a step's number seeds its draws

Entry = Callable[[Ids], Any]


def measure(
    corpus: Corpus,
    vectors: Vector,
    device: torch.device,
    precision: str,
    rounds: int,
    warm_up: int,
    hidden: int = HIDDEN,
) -> dict[str, Any]:
    text = corpus.splits["train"]
    drawn = workload.batches(text, warm_up + 50, TRAINING.batch_size)
    totals = text.lengths[drawn].sum(1)
    timed = drawn[warm_up:][abs(totals[warm_up:] - totals.mean()).argsort()[: min(BATCHES, rounds)]]  # typical ones

    entries: dict[str, Entry] = {}
    peaks = {}
    for baseline in ("VAE", "LM"):
        task = task_of(baseline, corpus, vectors, device, precision, hidden)
        for indices in drawn[:warm_up]:  # a sampler's cost depends on how sharp the model is
            _step(task, indices)
        task.optimizer.param_groups[0]["lr"] = 0  # the same work, but the model cannot learn the timed batches by heart
        rows = {label: partial(_row, task, label) for label, row in ROWS.items() if row.latent == task.model.latent}
        _time(rows, timed, len(timed), text, device)
        peaks[baseline] = peak_megabytes(device)  # only the first is one run's own
        entries |= rows
    others: dict[str, Entry] = {
        "limit": yardsticks.Limit(text, len(vectors), hidden, devices.precision_for(precision, device), device),
        "plain": yardsticks.Plain(text, len(vectors), vectors.shape[1], hidden, device),
    }
    _time(others, timed, len(timed), text, device)
    speed, shares = _time({label: entries[label] for label in ROWS} | others, timed, rounds, text, device)

    systems = _systems(corpus, hidden, device)  # compared only with each other, and slow
    _time(systems, timed, 1, text, device)
    speed |= _time(systems, timed[:1], min(rounds, 6), text, device)[0]
    baselines = {label: "VAE" if row.latent else "LM" for label, row in ROWS.items()}
    baselines |= dict.fromkeys(SYSTEMS, "seq2seq")
    return {
        "tokens_per_sentence": float(text.lengths[timed].mean()),
        "tokens_per_second": speed,
        "share_of_limit": speed["LM"] / speed["limit"],
        "speed_over_plain": speed["LM"] / speed["plain"],
        "time_over_likelihood": {label: speed[baseline] / speed[label] for label, baseline in baselines.items()},
        "gold_share": shares,
        "peak_memory_mb": peaks["VAE"],
    }


def _time(
    entries: Mapping[str, Entry], batches: Ids, rounds: int, text: Sentences, device: torch.device
) -> tuple[dict[str, float], dict[str, float]]:
    """Each entry's median tokens a second, and each row's mean gold share."""
    rates: dict[str, list[float]] = {label: [] for label in entries}
    shares: dict[str, list[float]] = {label: [] for label in entries if label in ROWS}
    for number in range(rounds):
        indices = batches[number % len(batches)]
        for label, entry in entries.items():
            began = now(device)
            loss = entry(indices)
            rates[label].append(int(text.lengths[indices].sum()) / (now(device) - began))
            if label in shares:
                same, read = loss.counters["gold_share"]
                shares[label].append(float(same / read))
    return (
        {label: statistics.median(values) for label, values in rates.items()},
        {label: statistics.mean(values) for label, values in shares.items()},
    )


def _row(task: SentenceTask, label: str, indices: Ids) -> Loss:
    """The rows with one latent flag take turns at one model."""
    task.method = method_of(label)
    return _step(task, indices)


def _systems(corpus: Corpus, hidden: int, device: torch.device) -> dict[str, Entry]:
    """Word ordering with two layers, and a beam of 6."""
    text = corpus.splits["train"]
    split = Split(Sentences.of(words[::-1] for words in text), text, [])
    pairs = Pairs(corpus.vocabulary, corpus.vocabulary, dict.fromkeys(SPLITS, split), {"task": "ordering", "text": {}})
    likelihood = SystemSettings(
        model=Seq2SeqSettings(hidden=hidden, layers=2, dropout=0.2),
        training=SystemTraining(valid_sentences=1, valid_beam=1),
        method="seq2seq",
        objective={},
        learning_rates=(0.02, 0.1),
        epochs=1,
        seed=SEED,
    )
    beam = {"first_beam": 6, "last_beam": 6, "epochs_per_beam": 1, "cost": "one"}
    changes = [{"method": "bso", "objective": beam | {"constrained": constrained}} for constrained in (False, True)]
    kinds = [likelihood, *(likelihood.model_copy(update=change) for change in changes)]
    tasks = (train_system.build_task(kind, pairs, device) for kind in kinds)
    return {name: partial(_step, task) for name, task in zip(SYSTEMS, tasks, strict=True)}


def _step(task: loop.Task, indices: Ids) -> Loss:
    return loop.update(task, indices, next(_steps), 0, SEED, TRAINING.clip)


def now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()
