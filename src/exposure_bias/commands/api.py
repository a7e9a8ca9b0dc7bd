"""Using a trained model, from a notebook or the command line."""

import logging
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from pydantic import ValidationError
from torch import Tensor

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import MAX_BEAM, MAX_SAMPLES, explain
from exposure_bias.commands.model_text import Inputs, ModelText, as_spelled, listed, text_and_chat
from exposure_bias.data.lengths import limits_of_inputs
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import UNKNOWN
from exposure_bias.modeling.decoding.base import Prompts, Strategy
from exposure_bias.modeling.decoding.batching import decode
from exposure_bias.modeling.decoding.beam import BeamSearch
from exposure_bias.modeling.decoding.registry import strategy_of
from exposure_bias.modeling.decoding.sampling import Sampling
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.measures import latent
from exposure_bias.modeling.methods.base import Method
from exposure_bias.modeling.methods.step import Step
from exposure_bias.modeling.models.decoder import Given
from exposure_bias.modeling.models.dropout import without_dropout
from exposure_bias.modeling.search import sampling
from exposure_bias.modeling.training import devices
from exposure_bias.modeling.training.schedules import batches
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.project.opening import Opened, open_model
from exposure_bias.store.manifests import MANIFEST

log = logging.getLogger(__name__)


def load(
    name: str | Path, *, seed: int | None = None, project: str | Path = ".", device: str = "cpu", trained: bool = True
) -> "TextModel":
    """Load a run by its folder, or by a row's key or label in the `params.yaml` of `project`.

    `seed` picks among a row's runs, and is the first of `seeds` by default. `device` is cpu, cuda or auto. With
    `trained=False` it gives the row's model as its training would begin.
    """
    return TextModel(open_model(name, seed, Path(project), devices.choose(device), trained))


@dataclass(frozen=True)
class Score:
    text: str  # as tokenised
    tokens: int  # the end symbol included
    unknown: int  # words outside the vocabulary
    nll: float  # in nats
    perplexity: float


class TextModel:
    """A trained row. Text goes in as it is, is tokenised as the corpus was, and comes out tokenised.
    With subwords it comes out as ordinary text, and on pairs as the training outputs were written.

    The same arguments give the same result: change `seed` for other draws.
    """

    def __init__(self, opened: Opened):
        self._opened, self._trained, self._length_penalty = opened, opened.trained, opened.length_penalty
        self._model, self._vocabulary = opened.trained.model, opened.trained.vocabulary
        self._text = ModelText(opened.trained)

    @property
    def module(self) -> torch.nn.Module:
        """The network itself. It is in evaluation mode until you call its `train`."""
        return self._model

    @property
    def method(self) -> Method:
        """The row's, with its settings. For a run that was loaded by its folder it is likelihood."""
        return self._task.method

    def step(self, sentences: str | Iterable[str] | None = None, *, inputs: Inputs | None = None) -> Step:
        """A real training step on these sentences, or by default on the row's first batch."""
        if sentences is None:
            return next(self.steps())
        sentences = listed(sentences)
        inputs = None if inputs is None else listed(inputs)
        words, encoded = self._text.sentences(sentences, inputs)
        if not words:
            raise UserError("A step needs at least one sentence.")
        batch, references = Batch.of(encoded, np.arange(len(encoded)), self._model.device), self._task.references
        texts = [text_and_chat(given)[0] for given in inputs or ()]
        sentences = list(map(" ".join, words)) if self._trained.task == "ordering" else sentences
        step = self._task.step_on(batch, partial(references.of_texts, texts, sentences) if references else None, 0, 0)
        self._model.decoder.seed_dropout(int(torch.randint(2**62, ())))  # no two of these steps share their masks
        return step

    def steps(self, epochs: float = 1) -> Iterator[Step]:
        """The row's training steps, in the order in which the workflow takes them."""
        task = self._task
        if not len(task.train):
            raise UserError(
                "A run's folder holds no training data. Load the row by its name, or give `step` sentences."
            )
        for indices, number, epoch in batches(len(task.train), task.settings.step_size, task.seed):
            if epoch >= epochs:
                return
            yield task.step_of(indices, number, epoch)

    def save(self, folder: str | Path) -> None:
        """As a run's folder, which `load` opens."""
        if Path(folder, MANIFEST).exists():
            raise UserError(
                f"{folder} is a run of the workflow, which must stay as it was made. Choose another folder."
            )
        self._trained.save(Path(folder))

    @cached_property
    def _task(self) -> Trainer:
        return self._opened.task()

    @property
    def latent(self) -> bool:
        return self._model.latent

    @property
    def has_inputs(self) -> bool:
        return self._trained.input_vocabulary is not None

    def decode(
        self,
        inputs: Inputs,
        *,
        beam: int = 5,
        length_penalty: float | None = None,
        strategy: str | Mapping[str, Any] | None = None,
        max_tokens: int | None = None,
        seed: int | None = None,
    ) -> list[str]:
        """The best output that a beam finds for each input. By default the length penalty is the study's first.

        A `strategy`, written as in `decoding.strategies`, takes the beam's place. With `samples`, the outputs for an
        input stand together. They are the workflow's, unless you give another `seed`. A warning counts the outputs
        that were cut off at their limit, which `max_tokens` replaces.
        """
        _check_counts(1, max_tokens=max_tokens)
        _at_least(0, seed=seed)
        length_penalty = self._length_penalty if length_penalty is None else length_penalty
        if not 1 <= beam <= MAX_BEAM:
            raise UserError(f"The beam must be at least 1 and at most {MAX_BEAM:,}, not {beam}.")
        if not 0 <= length_penalty <= 10:
            raise UserError(f"The length penalty must be between 0 and 10, not {length_penalty}.")
        way = self._strategy({"beam": beam} if strategy is None else strategy, length_penalty)
        words, encoded = self._text.inputs(inputs)
        limits = np.full(len(encoded), max_tokens) if max_tokens else limits_of_inputs(self._trained.text, encoded)
        [(outputs, items, cut_off)] = decode(self._trained, encoded, limits, [way], seed)
        _warn_of(cut_off, len(outputs))
        if self._trained.task == "ordering":
            return list(map(as_spelled, words, encoded, outputs))
        return [self._text.written(ids) if words[item] else "" for item, ids in zip(items, outputs, strict=True)]

    def _strategy(self, written: str | Mapping[str, Any], length_penalty: float) -> Strategy:
        try:
            strategy = strategy_of(written if isinstance(written, str) else dict(written))
        except ValueError as error:
            raise UserError(explain(error).strip() if isinstance(error, ValidationError) else str(error)) from None
        if strategy.needs_probabilities:
            self._require_probabilities()
            if self._trained.task == "ordering":
                raise UserError("Word ordering needs a search. Use a beam, or greedy.")
        is_open = isinstance(strategy, BeamSearch) and "length_penalty" not in strategy.model_fields_set
        return strategy.overridden({"length_penalty": length_penalty}) if is_open else strategy

    def tokenize(self, sentence: str) -> list[str]:
        return self._text.tokens(sentence)

    def sample(
        self,
        count: int = 10,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        prefix: str = "",
        input: Any = None,
        max_tokens: int | None = None,
        seed: int = 0,
    ) -> list[str]:
        """Sentences that start with `prefix`. z comes from the prior, and temperature 0 is greedy.

        On pairs they are outputs for `input`. A larger `count` gives the same sentences first.
        """
        self._require_probabilities()
        inputs = self._text.inputs_if_any(None if input is None else [input])
        _check_counts(1, count=count, max_tokens=max_tokens)
        _at_least(0, seed=seed)
        strategy, start = Sampling(**vars(sampling.Sampler(temperature, top_k, top_p))), self.tokenize(prefix)
        unfinished = self.tokenize(f"{prefix} x")[:-1]  # so that the stop of a final "Mr." does not end a sentence
        if not self._has_subwords and UNKNOWN not in self._vocabulary.encode(unfinished[-1:]):
            start = unfinished
        ids, limit, device = self._vocabulary.encode(start), max_tokens or self._longest, self._model.device
        z = randomness.normal(randomness.stream(seed, "prior"), (count, self._model.z_size), device) * self.latent
        given = Given(z, None if inputs is None else Batch.of(inputs, np.arange(1), device))
        given = given if inputs is None else replace(given, origin=torch.zeros(count, dtype=torch.long, device=device))
        drawn = self._drawn(given, strategy, limit, seed, ids)
        if max_tokens is None:
            _warn_of(sum(len(words) >= limit for words in drawn), count)
        if inputs is not None:
            return [self._text.written(ids + words) for words in drawn]
        if self._has_subwords:
            return [self._vocabulary.text(ids + words) for words in drawn]
        return [" ".join(start + self._vocabulary.decode(words)) for words in drawn]

    def score(
        self,
        sentences: str | Iterable[str],
        *,
        inputs: Inputs | None = None,
        samples: int = 50,
        seed: int = 0,
    ) -> list[Score]:
        """Each sentence's NLL: exact for a deterministic model, importance-weighted for a latent one.

        On pairs each sentence is the output for one of `inputs`.
        """
        self._require_probabilities()
        _check_counts(1, samples=samples)
        _at_least(0, seed=seed)
        words, encoded = self._text.sentences(sentences, inputs)
        if not words:
            return []
        with without_dropout(self._model):
            nlls = latent.importance_nll(self._model, encoded, samples, seed, shared_noise=True).tolist()
        return [
            Score(
                self._vocabulary.text(ids) if self._has_subwords else " ".join(text),
                len(ids) + 1,
                ids.count(UNKNOWN),
                nll,
                math.exp(nll / (len(ids) + 1)),
            )
            for text, ids, nll in zip(words, encoded, nlls, strict=True)
        ]

    def reconstruct(self, sentences: str | Iterable[str], *, temperature: float = 0.0, seed: int = 0) -> list[str]:
        """Decode each sentence from its posterior mean. A model whose KL is near zero ignores its input."""
        return self._decode(self._codes(sentences), temperature, seed)

    def interpolate(
        self, first: str, last: str, steps: int = 5, *, temperature: float = 0.0, seed: int = 0
    ) -> list[str]:
        """Decode `steps` evenly spaced codes from one sentence's posterior mean to another's, both included."""
        _check_counts(2, steps=steps)
        start, end = self._codes([first, last])
        weights = torch.linspace(0, 1, steps, device=start.device)[:, None]
        return self._decode(torch.lerp(start, end, weights), temperature, seed)

    @property
    def _has_subwords(self) -> bool:
        return isinstance(self._vocabulary, Subwords)

    @property
    def _longest(self) -> int:
        return 2 * self._trained.text["max_tokens"]

    def _require_probabilities(self) -> None:
        if self._trained.raw:
            raise UserError("This row's scores only rank hypotheses, and are no probabilities. Use `decode`.")

    def _codes(self, sentences: str | Iterable[str]) -> Tensor:
        if not self.latent:
            raise UserError("This model is deterministic, so a sentence has no code. Use a row with `latent: true`.")
        words, encoded = self._text.sentences(sentences)
        return latent.posteriors(self._model, encoded).mean if words else torch.empty(0, self._model.z_size)

    def _decode(self, z: Tensor, temperature: float, seed: int) -> list[str]:
        _at_least(0, seed=seed)
        drawn = self._drawn(Given(z), Sampling(**vars(sampling.Sampler(temperature))), self._longest, seed, [])
        return list(map(self._vocabulary.text, drawn))

    def _drawn(self, given: Given, strategy: Strategy, limit: int, seed: int, prefix: list[int]) -> list[list[int]]:
        limits = torch.full((len(given),), limit, device=self._model.device)
        seeds, begun = (
            [[seed, number] for number in range(len(given))],
            limits.new_tensor([prefix]).expand(len(given), -1),
        )
        with without_dropout(self._model):
            return strategy.outputs(Prompts(self._model.decoder, given, limits, seeds, self._vocabulary.written, begun))


def _warn_of(cut_off: int, outputs: int) -> None:
    if cut_off:
        log.warning("warning: %d of %d outputs were cut off. For more room, set max_tokens.", cut_off, outputs)


def _check_counts(least: int, **values: int | None) -> None:
    _at_least(least, **values)
    for name, value in values.items():
        if value is not None and value > MAX_SAMPLES:
            raise UserError(f"{name} must be at most {MAX_SAMPLES:,}, not {value:,}.")


def _at_least(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < least:
            raise UserError(f"{name} must be at least {least}, not {value}.")
