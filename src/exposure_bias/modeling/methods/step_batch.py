"""The part of a step that holds its sentences, and makes steps of other sentences."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Self

import torch
from torch import Tensor, nn

from exposure_bias.data.references import References
from exposure_bias.data.subwords import tokens_of
from exposure_bias.data.vocabulary import END, Vocabulary
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.measures import scoring
from exposure_bias.modeling.measures.scoring import Measures
from exposure_bias.modeling.methods.frozen import FrozenModels
from exposure_bias.modeling.models.decoder import (
    Decoder,
    Given,
)
from exposure_bias.modeling.models.operations import Operations
from exposure_bias.modeling.search.reward import WordReward


@dataclass(frozen=True)
class RunContext:
    """What stays the same over a run."""

    vocabulary: Vocabulary | None = None
    max_tokens: int = 50  # of a text in the corpus
    frozen: FrozenModels = field(default_factory=FrozenModels)
    module: nn.Module | None = None
    label_smoothing: float = 0
    raw: bool = False  # as `Method.raw_scores`
    input_vocabulary: Vocabulary | None = None
    text: dict[str, Any] = field(default_factory=dict)  # how the corpus was tokenised
    measures: Measures = field(default_factory=Measures)
    operations: Operations = field(default_factory=Operations)


@dataclass(frozen=True)
class BatchStep:
    _batch: Batch
    _decoder: Decoder
    _given: Given
    _reward: WordReward | None
    _kl: Tensor | None = None
    _run: RunContext = field(default_factory=RunContext)
    number: int = 0  # the steps taken before this one
    epoch: float = 0.0  # the same, in passes over the training split
    _origin: Tensor | None = None
    _source: Self | None = None  # the step that `origin` refers to
    _references: Callable[[], References] | None = None  # of a batch of the corpus, on pairs
    _trained: tuple[Decoder, Given] | None = None  # if the model is a frozen one
    _has_dropout: bool = True

    @property
    def gold(self) -> Tensor:
        """[N] the ids of the text, end symbols included."""
        return self._batch.words.clone()

    @property
    def sentence(self) -> Tensor:
        """[N] the sentence that each token belongs to, from 0."""
        return self._batch.sentence.clone()

    @property
    def position(self) -> Tensor:
        """[N] where each token stands in its sentence, from 0."""
        return self._batch.position.clone()

    @property
    def origin(self) -> Tensor:
        """[B] for each sentence, the one that it was made for in the step that made this step."""
        return torch.arange(len(self._batch), device=self._device) if self._origin is None else self._origin.clone()

    def padded(self, values: Tensor) -> Tensor:
        """[N, ...] to [B, T, ...]: a line for each sentence, with zeros after its end."""
        return self._batch.padded(values)

    def by_sentence(self, values: Tensor) -> Tensor:
        """[N, ...] to [B, ...]: the sum over each sentence. `result[step.sentence]` spreads it back."""
        return self.padded(values).sum(1)

    def ids(self, tokens: Tensor) -> list[list[int]]:
        """[N] values as a list for each sentence, with no padding."""
        lines = zip(self.padded(tokens).tolist(), self._batch.lengths.tolist(), strict=True)
        return [line[:length] for line, length in lines]

    def texts(self, tokens: Tensor) -> list[str]:
        """[N] ids to the text of each sentence, in whole words."""
        return _texts(self._run.vocabulary, self.padded(tokens))

    @property
    def inputs(self) -> list[str] | None:
        """On pairs, the text of each sentence's input."""
        return _texts(self._run.input_vocabulary, self._given.padded_inputs()[0]) if self.has_inputs else None

    @property
    def has_inputs(self) -> bool:
        return self._given.inputs is not None

    def with_ids(self, sentences: Sequence[Sequence[int]], origin: Sequence[int] | Tensor | None = None) -> Self:
        """A step whose `gold` is exactly these ids, of any lengths. No end symbol is added.

        They are ids as in `gold`, and not those of a pretrained model's tokeniser.
        Each sentence gets the input and z of the one here that `origin` names, and by default of that in its place.
        """
        origin = (
            range(len(self._batch)) if origin is None else origin.tolist() if isinstance(origin, Tensor) else origin
        )
        if not sentences or len(origin) != len(sentences) or not all(0 <= at < len(self._batch) for at in origin):
            raise ValueError(f"origin must give each of {len(sentences)} sentences a number below {len(self._batch)}.")
        symbols = self._decoder.output.out_features
        if not all(len(ids) and min(ids) >= 0 and max(ids) < symbols for ids in sentences):
            raise ValueError(f"Each sentence needs at least one id, and every id must be from 0 to {symbols - 1}.")
        rows = torch.tensor(list(origin), device="cpu").to(self._device, non_blocking=True)
        batch, kl = Batch.of_lists(sentences, self._device), None if self._kl is None else self._kl[rows]
        own = self._by_trained
        return replace(own, _batch=batch, _given=own._given.select(rows), _kl=kl, _origin=rows, _source=self)

    def with_texts(self, texts: Sequence[str], origin: Sequence[int] | Tensor | None = None) -> Self:
        """The same for texts, which are tokenised as the corpus was. Each gets the end symbol."""
        vocabulary = self._vocabulary
        if isinstance(texts, str):
            raise ValueError("with_texts takes a list of texts, and not one text.")
        sentences = [[*vocabulary.encode(tokens_of(text, vocabulary, self._run.text)), END] for text in texts]
        return self.with_ids(sentences, origin)

    def words(self, tokens: Tensor) -> list[list[str]]:
        """[N] ids to the words of each sentence, without the end symbol."""
        return list(map(self._vocabulary.decode, _without_ends(self.padded(tokens))))

    def rewards(self, measure: str) -> list[float]:
        """For each sentence, how good `gold` is for the example of the corpus that it was made for. Higher is better.

        `measure` is a measure's name or file. One of ours that goes from 0 to 100 is divided by 100.
        """
        first, examples = self._examples()
        outputs, vocabulary = _without_ends(self.padded(self.gold)), self._vocabulary
        if first._references:
            references = first._references()
            generated = scoring.with_references(
                scoring.samples_of(outputs, references, vocabulary, examples), references
            )
        else:
            gold, inputs = _without_ends(first.padded(first.gold)), self.inputs or [""] * len(examples)
            generated = scoring.with_gold(outputs, gold, examples, inputs, vocabulary)
        return self._run.measures.rewards(measure, generated)

    @property
    def records(self) -> list[Mapping[str, Any]]:
        """For each sentence, all the fields of the pair that it was made for. On plain text they are empty."""
        first, examples = self._examples()
        return list(map(first._references().record, examples)) if first._references else [{} for _ in examples]

    def reward_counters(self, rewards: Sequence[float]) -> dict[str, tuple[Tensor | float, Tensor | float]]:
        """For the curves: the mean reward, the mean length, and the share of groups whose rewards are all equal.

        A group is the sentences that have one `origin`.
        """
        groups: dict[int, set[float]] = {}
        for origin, reward in zip(self.origin.tolist(), rewards, strict=True):
            groups.setdefault(origin, set()).add(reward)
        return {
            "reward": (sum(rewards), len(rewards)),
            "length": (len(self._batch.words), len(rewards)),
            "no_signal": (sum(len(group) == 1 for group in groups.values()), len(groups)),
        }

    def _examples(self) -> tuple[Self, list[int]]:
        """The step on the corpus that this one comes from, and which of its sentences each one here was made for."""
        first, examples = self, list(range(len(self._batch)))
        while first._source is not None:
            origin = first.origin.tolist()
            first, examples = first._source, [origin[at] for at in examples]
        return first, examples

    @property
    def _device(self) -> torch.device:
        return self._batch.words.device

    @property
    def _vocabulary(self) -> Vocabulary:
        assert self._run.vocabulary is not None
        return self._run.vocabulary

    @property
    def _by_trained(self) -> Self:
        return (
            replace(self, _decoder=self._trained[0], _given=self._trained[1], _trained=None) if self._trained else self
        )


def _texts(vocabulary: Vocabulary | None, padded: Tensor) -> list[str]:
    assert vocabulary is not None
    return [vocabulary.written(ids) for ids in _without_ends(padded)]


def _without_ends(padded: Tensor) -> list[list[int]]:
    return [[word for word in line if word != END] for line in padded.tolist()]
