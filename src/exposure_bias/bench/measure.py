"""Timing every method's training step, in turn, on the same batches."""

import resource
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch

from exposure_bias.bench import workload, yardsticks
from exposure_bias.data.corpus import SPLITS, Corpus, Ids, Sentences
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.pairs import Pairs, Split
from exposure_bias.data.vectors import Vector
from exposure_bias.methods.base import Loss
from exposure_bias.methods.registry import method_class
from exposure_bias.report.published import TABLE_1
from exposure_bias.steps import train, train_system
from exposure_bias.training import devices, loop

HIDDEN, WARM_UP = 256, 300
SCHEDULE = loop.Schedule(batch_size=64, clip=5, evaluations_per_epoch=1, patience=None, max_epochs=1, seed=1)
ROWS = {
    label: (row.method, row.latent, row.settings or ({"temperature": 0.067} if row.method == "raml" else {}))
    for label, row in TABLE_1.items()
}
ROWS |= {f"{label}-DET": (ROWS[label][0], False, ROWS[label][2]) for label in ("WDROP-0.9", "SS-0.90")}
SYSTEMS = ("seq2seq", "BSO", "ConBSO")

Entry = Callable[[Ids], Any]


def run(source: str | None, device_name: str, precision: str, threads: int, rounds: int) -> dict[str, Any]:
    device = devices.set_up(device_name, threads)
    corpus, vectors = workload.real(source) if source else workload.synthetic()
    result = measure(corpus, vectors, device, precision, rounds, warm_up=WARM_UP if source else 0)
    return {
        "format": 1,
        "corpus": source or "synthetic",
        "device": devices.describe(device),
        "threads": threads,
    } | result


def measure(
    corpus: Corpus,
    vectors: Vector,
    device: torch.device,
    precision: str,
    rounds: int,
    warm_up: int,
    hidden: int = HIDDEN,
) -> dict[str, Any]:
    text, generator = corpus.splits["train"], np.random.default_rng(0)
    dtype = devices.precision_for(precision, device)

    def batch() -> Ids:
        return generator.integers(len(text), size=SCHEDULE.batch_size)

    settings = {
        "hidden": hidden,
        "code": 32,
        "seed": 1,
        "precision": precision,
        "learning_rate": 0.001,
        "curve_sentences": 1,
    }
    entries: dict[str, Entry] = {}
    for latent in (True, False):
        rows = _rows(settings | {"latent": latent}, corpus, vectors, device)
        for _ in range(warm_up):  # a sampler's cost depends on how sharp the model is
            rows["VAE" if latent else "LM"](batch())
        for entry in rows.values():
            entry(batch())
        if latent:
            peak = _peak_megabytes(device)  # before anything else is built, so it is a latent run's
        entries |= rows
    others: dict[str, Entry] = {
        "limit": yardsticks.Limit(text, len(vectors), hidden, dtype, device),
        "plain": yardsticks.Plain(text, len(vectors), vectors.shape[1], hidden, device),
        **_systems(corpus, hidden, device),
    }
    for entry in others.values():
        entry(batch())
    entries = {label: entries[label] for label in ROWS} | others

    rates: dict[str, list[float]] = {label: [] for label in entries}
    shares: dict[str, list[float]] = {label: [] for label in ROWS}
    for _ in range(rounds):
        indices = batch()
        for label, entry in entries.items():
            began = _now(device)
            loss = entry(indices)
            rates[label].append(int(text.lengths[indices].sum()) / (_now(device) - began))
            if label in shares:
                same, read = loss.counters["gold_share"]
                shares[label].append(float(same / read))

    speed = {label: statistics.median(values) for label, values in rates.items()}
    baselines = {label: "VAE" if row[1] else "LM" for label, row in ROWS.items()} | dict.fromkeys(SYSTEMS, "seq2seq")
    return {
        "precision": str(dtype).removeprefix("torch."),
        "words": len(corpus.vocabulary.words),
        "tokens_per_sentence": float(text.lengths.mean()),
        "tokens_per_second": speed,
        "share_of_limit": speed["LM"] / speed["limit"],
        "speed_over_plain": speed["LM"] / speed["plain"],
        "time_over_likelihood": {label: speed[baseline] / speed[label] for label, baseline in baselines.items()},
        "gold_share": {label: statistics.mean(values) for label, values in shares.items()},
        "peak_memory_mb": peak,
    }


def _rows(settings: dict[str, Any], corpus: Corpus, vectors: Vector, device: torch.device) -> dict[str, Entry]:
    """The rows with this latent flag. They take turns at one model."""
    methods = {
        label: method_class(name)(**values)
        for label, (name, latent, values) in ROWS.items()
        if latent == settings["latent"]
    }
    # No row here asks for a target share, so the table of shares stays empty.
    task = train.build_task(settings, next(iter(methods.values())), corpus, vectors, GoldShare([], []), device)

    def step(label: str, indices: Ids) -> Loss:
        task.method = methods[label]
        return _step(task, indices)

    return {label: partial(step, label) for label in methods}


def _systems(corpus: Corpus, hidden: int, device: torch.device) -> dict[str, Entry]:
    """Word ordering with two layers, and a beam of 6."""
    text = corpus.splits["train"]
    split = Split(Sentences.of(words[::-1] for words in text), text, [])
    pairs = Pairs(corpus.vocabulary, corpus.vocabulary, dict.fromkeys(SPLITS, split), {"task": "ordering", "text": {}})
    shared = {"hidden": hidden, "layers": 2, "dropout": 0.2, "seed": 1, "learning_rates": [0.02, 0.1]}
    shared |= {"valid_sentences": 1, "valid_beam": 1}
    beam = {"first_beam": 6, "last_beam": 6, "epochs_per_beam": 1, "cost": "one"}
    kinds: list[dict[str, Any]] = [{"method": "seq2seq", "objective": {}}]
    kinds += [{"method": "bso", "objective": beam | {"constrained": constrained}} for constrained in (False, True)]
    tasks = (train_system.build_task(shared | kind, pairs, device) for kind in kinds)
    return {name: partial(_step, task) for name, task in zip(SYSTEMS, tasks, strict=True)}


def _step(task: loop.Task, indices: Ids) -> Loss:
    return loop.update(task, indices, int(indices[0]), 0, SCHEDULE)


def _now(device: torch.device) -> float:
    if device.type == "cuda":
        torch.cuda.synchronize()
    return time.perf_counter()


def _peak_megabytes(device: torch.device) -> float:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated() / 1e6
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6


def table(result: dict[str, Any]) -> str:
    lines = [
        f"{result['device']}, {result['threads']} threads, {result['precision']}; corpus: {result['corpus']}, "
        f"{result['words']:,} words, {result['tokens_per_sentence']:.1f} tokens a sentence\n",
        f"{'':<16}{'tokens/s':>10}{'time / likelihood':>20}{'gold share':>13}",
    ]
    for label, rate in result["tokens_per_second"].items():
        cost, share = (
            f"{result[key][label]:.2f}" if label in result[key] else ""
            for key in ("time_over_likelihood", "gold_share")
        )
        lines.append(f"{label:<16}{rate:>10,.0f}{cost:>20}{share:>13}".rstrip())
    lines.append(
        f"\nLM runs at {result['share_of_limit']:.0%} of the limit and {result['speed_over_plain']:.2f} times as "
        f"fast as plain PyTorch. A latent run peaks at {result['peak_memory_mb']:,.0f} MB."
    )
    return "\n".join(lines)
