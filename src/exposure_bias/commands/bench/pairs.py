"""Training and decoding on real pairs, side by side with our peers."""

import logging
import statistics
from collections.abc import Callable, Iterator
from contextlib import chdir, contextmanager
from functools import partial
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import torch

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import copy
from exposure_bias.commands.bench import toolkits, translators
from exposure_bias.commands.bench.measure import BATCHES, Entry, median_and_range, now, step, timed
from exposure_bias.commands.bench.toolkits import Decoded, Toolkits
from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.data.lengths import MARGIN
from exposure_bias.modeling.decoding import batching
from exposure_bias.modeling.decoding.beam import BeamSearch
from exposure_bias.modeling.methods.base import Method
from exposure_bias.modeling.methods.erpo import ERPO
from exposure_bias.modeling.methods.likelihood import Likelihood
from exposure_bias.modeling.methods.mrt import MRT
from exposure_bias.modeling.methods.ocd import OCD
from exposure_bias.modeling.methods.scheduled_sampling import ScheduledSampling
from exposure_bias.modeling.training.schedules import batches
from exposure_bias.modeling.training.settings import RunSettings
from exposure_bias.project import template, trainers
from exposure_bias.project.params import PARAMS, load_settings
from exposure_bias.stages import training
from exposure_bias.stages.questions import Study

WARM_UP = 600  # steps, after which samples and outputs have about the length of real ones
SENTENCES = 500  # that are decoded
TURNS = 5  # in decoding, at most
METHODS = {  # as in the translation preset
    "likelihood": Likelihood(),
    "scheduled_sampling": ScheduledSampling(keep=0.75),
    "erpo": ERPO(alpha=0.006, gold_share=0.95),
    "ocd": OCD(),
    "mrt": MRT(samples=5),
}

log = logging.getLogger(__name__)


class Ours:
    """The first row of a study, by the workflow's own code."""

    def __init__(self, device: torch.device, precision: str):
        study = Study(load_settings())
        row = next(iter(study.settings.rows.values()))
        job = study.train(row, study.settings.seeds[0])
        if "models.encoder_decoder" not in job.ids:
            raise UserError("--pairs: the first row must train a Transformer from scratch, on pairs.")
        settings = RunSettings.model_validate(job.arguments)
        settings = settings.model_copy(update={"training": settings.training.overridden({"precision": precision})})
        materials = training.load_materials(
            trainers.provided(study, job, **study.materials(row, needs_vectors=True)), device
        )
        self.task = training.build_task(settings, materials, device)
        self.trained, self.test = (
            training.trained_of(self.task, materials, settings.seed),
            materials.corpus.splits["test"],
        )

    def step(self, method: Method, indices: Ids) -> None:
        self.task.method = method
        self.task.model.train()
        step(self.task, indices)

    def warm_up(self, drawn: list[Ids]) -> None:
        """The rate rises, and falls to zero, where it stays: the timed batches must not be learnt by heart."""
        rates = np.interp(range(len(drawn)), [0, len(drawn) // 4, len(drawn) - 1], [0, 1, 0])
        for indices, rate in zip(drawn, rates, strict=True):
            self.task.optimizer.rate_factor = float(rate)
            self.step(Likelihood(), indices)

    def decode(self, inputs: Sentences) -> list[list[int]]:
        self.task.model.eval()
        limits = 2 * inputs.lengths + MARGIN  # as for the peers
        return batching.decode(self.trained, inputs, limits, [BeamSearch(beam=translators.BEAM)])[0].outputs


def measure(
    project: Path | None,
    toolkit: Path | None,
    device: torch.device,
    precision: str,
    rounds: int,
    warm_up: int = WARM_UP,
) -> dict[str, Any]:
    toolkit = toolkit and toolkit.absolute()  # not resolved, since a virtual environment's Python is a link
    if toolkit:
        toolkits.check(toolkit)
    with _within(project):
        ours = Ours(device, precision)
    task, inputs = ours.task, ours.test.first(SENTENCES).inputs
    assert inputs is not None
    drawn = [each for each, *_ in islice(batches(len(task.lengths), task.settings.batch_size, 0), warm_up + BATCHES)]
    log.info("training for %d steps, and then timing", warm_up)
    ours.warm_up(drawn[BATCHES:])

    peers = {"plain": translators.Plain(task), "transformers": translators.Library(task)}
    steps: dict[str, Entry] = {name: partial(ours.step, method) for name, method in METHODS.items()}
    steps |= {"limit": translators.Limit(task).step, **{name: peer.step for name, peer in peers.items()}}
    timed(steps, drawn[:BATCHES], BATCHES, task.train, device)
    speed = timed(steps, drawn[:BATCHES], rounds, task.train, device)[0]
    decoders = {"ours": ours.decode, **{name: peer.decode for name, peer in peers.items()}}
    timed_decoders: dict[str, Callable[[], Decoded]] = {
        name: partial(_with_seconds, decode, inputs, device) for name, decode in decoders.items()
    }
    with TemporaryDirectory() as folder:
        if toolkit:
            log.info("training Eole for as many steps")
            others = Toolkits(toolkit, Path(folder), task, inputs, torch.get_num_threads())
            speed["Eole"] = others.train_eole(warm_up)
            timed_decoders |= {"CTranslate2": others.decode_ctranslate2, "Eole": others.decode_eole}
        turns = [{name: decode() for name, decode in timed_decoders.items()} for _ in range(min(rounds, TURNS))]
    return {
        "words": len(ours.trained.vocabulary.words),
        "tokens_per_sentence": float(task.lengths[np.concatenate(drawn[:BATCHES])].mean()),
        "tokens_per_second": speed,
        "decoding": {name: _decoding_of(name, turns) for name in turns[0]},
    }


@contextmanager
def _within(project: Path | None) -> Iterator[None]:
    """By default, a project of the translation preset that lasts as long as this."""
    with TemporaryDirectory() as folder:
        copy(template.TEMPLATE / template.PRESETS["translation"], folder / PARAMS)
        with chdir(project or folder):
            yield


def _with_seconds(decode: Callable[[Sentences], list[list[int]]], inputs: Sentences, device: torch.device) -> Decoded:
    began, outputs = now(device), decode(inputs)
    return now(device) - began, outputs


def _decoding_of(name: str, turns: list[dict[str, Decoded]]) -> dict[str, Any]:
    outputs, ours = turns[0][name][1], turns[0]["ours"][1]
    return {
        "sentences_per_second": len(outputs) / statistics.median(turn[name][0] for turn in turns),
        "time_over_ours": [turn[name][0] / turn["ours"][0] for turn in turns],
        "tokens_per_output": statistics.mean(map(len, outputs)),
        "same_as_ours": statistics.mean(a == b for a, b in zip(outputs, ours, strict=True)),
    }


def table(result: dict[str, Any]) -> list[str]:
    speed, decoding = result["tokens_per_second"], result["decoding"]
    lines = [f"{'Training':<20}{'tokens/s':>13}{'time / ours':>13}"]
    lines += [f"{name:<20}{rate:>13,.0f}{speed['likelihood'] / rate:>13.2f}" for name, rate in speed.items()]
    lines.append(f"\n{'A beam of 5':<20}{'sentences/s':>13}{'time / ours':>25}{'mean length':>13}{'as ours':>10}")
    for name, each in decoding.items():
        rate, ratios = each["sentences_per_second"], median_and_range(each["time_over_ours"])
        lines.append(
            f"{name:<20}{rate:>13,.0f}{ratios:>25}" + "{tokens_per_output:>13.1f}{same_as_ours:>10.0%}".format(**each)
        )
    return lines
