"""Using a trained model, from a notebook or the command line."""

import logging
import math
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import MAX_BEAM, MAX_SAMPLES
from exposure_bias.data.corpus import Sentences
from exposure_bias.data.lengths import limits_of_inputs
from exposure_bias.data.prompts import Prompts
from exposure_bias.data.records import turns_in
from exposure_bias.data.references import with_unknown_marks
from exposure_bias.data.subwords import Subwords, tokens_of
from exposure_bias.data.tokens import detokenized, joined, trimmed, words_as_in
from exposure_bias.data.vocabulary import UNKNOWN
from exposure_bias.modeling.decoding.batching import decode
from exposure_bias.modeling.decoding.beam import BeamSearch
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

Inputs = str | Iterable[Any]  # each a text, or a chat as a list of {"role": ..., "content": ...}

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
        sentences = _listed(sentences)
        inputs = None if inputs is None else _listed(inputs)
        words, encoded = self._examples(sentences, inputs)
        if not words:
            raise UserError("A step needs at least one sentence.")
        batch, references = Batch.of(encoded, np.arange(len(encoded)), self._model.device), self._task.references
        texts = list(map(_as_one_text, inputs or ()))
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
        self, inputs: Inputs, *, beam: int = 5, length_penalty: float | None = None, max_tokens: int | None = None
    ) -> list[str]:
        """The best output that a beam finds for each input. By default the length penalty is the study's first.

        A warning counts the outputs that were cut off at their limit, which `max_tokens` replaces.
        """
        _check_counts(1, max_tokens=max_tokens)
        length_penalty = self._length_penalty if length_penalty is None else length_penalty
        if not 1 <= beam <= MAX_BEAM:
            raise UserError(f"The beam must be at least 1 and at most {MAX_BEAM:,}, not {beam}.")
        if not 0 <= length_penalty <= 10:
            raise UserError(f"The length penalty must be between 0 and 10, not {length_penalty}.")
        words, encoded = self._read_inputs(inputs)
        limits = np.full(len(encoded), max_tokens) if max_tokens else limits_of_inputs(self._trained.text, encoded)
        [(outputs, cut_off)] = decode(
            self._trained, encoded, limits, [BeamSearch(beam=beam, length_penalty=length_penalty)]
        )
        _warn_of(cut_off, len(outputs))
        if self._trained.task == "ordering":
            return list(map(_as_spelled, words, encoded, outputs))
        return [self._written(ids) if given else "" for given, ids in zip(words, outputs, strict=True)]

    def tokenize(self, sentence: str) -> list[str]:
        return tokens_of(sentence, self._vocabulary, self._trained.text)

    def sample(
        self,
        count: int = 10,
        *,
        temperature: float = 1.0,
        top_k: int | None = None,
        top_p: float | None = None,
        prefix: str = "",
        input: str | None = None,
        max_tokens: int | None = None,
        seed: int = 0,
    ) -> list[str]:
        """Sentences that start with `prefix`. z comes from the prior, and temperature 0 is greedy.

        On pairs they are outputs for `input`.
        """
        self._require_probabilities()
        inputs = self._inputs_if_any(input)
        _check_counts(1, count=count, max_tokens=max_tokens)
        sampler, start = sampling.Sampler(temperature, top_k, top_p), self.tokenize(prefix)
        unfinished = self.tokenize(f"{prefix} x")[:-1]  # so that the stop of a final "Mr." does not end a sentence
        if not self._has_subwords and UNKNOWN not in self._vocabulary.encode(unfinished[-1:]):
            start = unfinished
        with self._seeded(seed):
            ids, limit = self._vocabulary.encode(start), max_tokens or self._longest
            begun = torch.tensor([ids], dtype=torch.long, device=self._model.device).expand(count, -1)
            if inputs is None:
                drawn = sampling.from_prior(self._model, count, limit, sampler, begun)
            else:
                batch = Batch.of(inputs, np.arange(1), self._model.device)
                given = Given(torch.zeros(1, 0, device=self._model.device), batch).select(batch.last.new_zeros(count))
                drawn = sampling.sample(self._model.decoder, given, limit, sampler, begun)
        drawn = [ids + words for words in drawn]
        if max_tokens is None:
            _warn_of(sum(len(words) >= len(ids) + limit for words in drawn), count)
        if inputs is not None:
            return list(map(self._written, drawn))
        if self._has_subwords:
            return list(map(self._vocabulary.text, drawn))
        return [" ".join(start + self._vocabulary.decode(words[len(start) :])) for words in drawn]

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
        words, encoded = self._examples(sentences, inputs)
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

    def _read(self, sentences: str | Iterable[str]) -> tuple[list[list[str]], Sentences]:
        words = [self.tokenize(sentence) for sentence in _listed(sentences)]
        return words, Sentences.of(map(self._vocabulary.encode, words))

    def _examples(self, sentences: str | Iterable[str], inputs: Inputs | None) -> tuple[list[list[str]], Sentences]:
        words, encoded = self._read(sentences)
        encoded.inputs = self._inputs_if_any(inputs)
        if encoded.inputs is not None and len(encoded.inputs) != len(words):
            raise UserError(f"There are {len(encoded.inputs):,} inputs for {len(words):,} outputs.")
        return words, encoded

    def _read_inputs(self, inputs: Inputs) -> tuple[list[list[str]], Sentences]:
        if (vocabulary := self._trained.input_vocabulary) is None:
            raise UserError("This model was trained on plain text, and reads no input. Use `sample` or `score`.")
        lines, how = _listed(inputs), self._trained.text["input"]
        if "is_causal" in how:
            return [(["text"] if line else []) for line in lines], Sentences.of(
                self._prompts.ids(turns_in(line) or line) for line in lines
            )
        lines = list(map(_as_one_text, lines))
        words = [self.tokenize(line.strip()) if self._has_subwords else words_as_in(how, line) for line in lines]
        return words, Sentences.of(map(vocabulary.encode, words))

    @cached_property
    def _prompts(self) -> Prompts:
        assert isinstance(self._vocabulary, Subwords)
        return Prompts(self._vocabulary, **self._trained.text["input"])

    def _inputs_if_any(self, inputs: Inputs | None) -> Sentences | None:
        if inputs is None and self.has_inputs:
            raise UserError("This model was trained on pairs, so it needs an input for each sentence.")
        return None if inputs is None else self._read_inputs(inputs)[1]

    def _written(self, ids: list[int]) -> str:
        text, how = joined(trimmed(self._vocabulary.text(ids))), self._trained.text
        if how["tokenize"] and self._trained.task == "pairs":
            return with_unknown_marks(detokenized(text.split(), how["language"]))
        return text

    def _require_probabilities(self) -> None:
        if self._trained.raw:
            raise UserError("This row's scores only rank hypotheses, and are no probabilities. Use `decode`.")

    def _codes(self, sentences: str | Iterable[str]) -> Tensor:
        if not self.latent:
            raise UserError("This model is deterministic, so a sentence has no code. Use a row with `latent: true`.")
        words, encoded = self._read(sentences)
        return latent.posteriors(self._model, encoded).mean if words else torch.empty(0, self._model.z_size)

    def _decode(self, z: Tensor, temperature: float, seed: int) -> list[str]:
        with self._seeded(seed):
            drawn = sampling.sample(self._model.decoder, Given(z), self._longest, sampling.Sampler(temperature))
        return list(map(self._vocabulary.text, drawn))

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        """Leaves the caller's random numbers as they were."""
        _at_least(0, seed=seed)
        device = self._model.device
        with torch.random.fork_rng(devices=[device] if device.type == "cuda" else []):
            randomness.seed_torch(seed, "use", device=device)
            yield


def _listed(texts: Inputs) -> list[Any]:
    return [texts] if isinstance(texts, str) else list(texts)


def _as_one_text(given: Any) -> str:
    return "\n".join(text for _, text in turns) if (turns := turns_in(given)) else given


def _warn_of(cut_off: int, outputs: int) -> None:
    if cut_off:
        log.warning("warning: %d of %d outputs were cut off. For more room, set max_tokens.", cut_off, outputs)


def _as_spelled(words: list[str], ids: list[int], order: list[int]) -> str:
    """In word ordering, words outside the vocabulary come back as they were given, in the order of the input."""
    spellings: dict[int, deque[str]] = defaultdict(deque)
    for index, word in zip(ids, words, strict=True):
        spellings[index].append(word)
    return " ".join(spellings[index].popleft() for index in order)


def _check_counts(least: int, **values: int | None) -> None:
    _at_least(least, **values)
    for name, value in values.items():
        if value is not None and value > MAX_SAMPLES:
            raise UserError(f"{name} must be at most {MAX_SAMPLES:,}, not {value:,}.")


def _at_least(least: int, **values: int | None) -> None:
    for name, value in values.items():
        if value is not None and value < least:
            raise UserError(f"{name} must be at least {least}, not {value}.")
