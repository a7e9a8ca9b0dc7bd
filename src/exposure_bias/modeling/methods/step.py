"""One training step, as a method sees it."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from exposure_bias.data.references import References
from exposure_bias.data.subwords import tokens_of
from exposure_bias.data.vocabulary import END, Vocabulary
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.parts import recomputed
from exposure_bias.modeling.measures import scoring
from exposure_bias.modeling.measures.scoring import Measures
from exposure_bias.modeling.methods.base import TEACHER, Loss
from exposure_bias.modeling.methods.frozen import FrozenModels
from exposure_bias.modeling.models.decoder import Decoder, Given, LossOfStates, drawing, training_loss
from exposure_bias.modeling.models.dropout import learning_without_dropout
from exposure_bias.modeling.models.operations import Operations
from exposure_bias.modeling.search import rollouts, sampling
from exposure_bias.modeling.search.beam import search
from exposure_bias.modeling.search.guided import GuidedSampler
from exposure_bias.modeling.search.gumbel import GumbelSampler
from exposure_bias.modeling.search.reward import WordReward
from exposure_bias.modeling.search.training_beam import Search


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
class Step:
    """A batch of B sentences with N tokens in all, without padding. On pairs they are the outputs.

    Every tensor of tokens has N entries, like `gold`. They are ordered by position: first every sentence's first
    token, then every second token, and so on. Use `sentence`, `position` and `padded` to find your way.

    A method may change the tensors that it is given in place, since they are copies.

    Torch's default generator is seeded for each step, so a method may draw from it and stay reproducible.
    """

    _batch: Batch
    _decoder: Decoder
    _given: Given
    _reward: WordReward | None
    _kl: Tensor | None = None
    _run: RunContext = field(default_factory=RunContext)
    number: int = 0  # the steps taken before this one
    epoch: float = 0.0  # the same, in passes over the training split
    _origin: Tensor | None = None
    _source: "Step | None" = None  # the step that `origin` refers to
    _references: Callable[[], References] | None = None  # of a batch of the corpus, on pairs
    _trained: tuple[Decoder, Given] | None = None  # if the model is a frozen one
    _has_dropout: bool = True

    # The batch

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

    def with_ids(self, sentences: Sequence[Sequence[int]], origin: Sequence[int] | Tensor | None = None) -> "Step":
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

    def with_texts(self, texts: Sequence[str], origin: Sequence[int] | Tensor | None = None) -> "Step":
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

    def _examples(self) -> tuple["Step", list[int]]:
        """The step on the corpus that this one comes from, and which of its sentences each one here was made for."""
        first, examples = self, list(range(len(self._batch)))
        while first._source is not None:
            origin = first.origin.tolist()
            first, examples = first._source, [origin[at] for at in examples]
        return first, examples

    # Other models

    def by(self, model: str | None) -> "Step":
        """The same sentences with a frozen model, which scores, samples and searches without a gradient.

        `model` is a `Teacher` field's value or a snapshot's name. None is the model as its training began.
        Any step that is made from this one has the trained model again.
        """
        own, frozen = self._by_trained, self._run.frozen[model]
        given = replace(own._given, z=own._given.z.new_zeros(len(self._batch), frozen.z_size))
        return replace(own, _decoder=frozen, _given=given, _trained=(own._decoder, own._given))

    def snapshot(self, name: str, share: float = 1) -> None:
        """Freeze a copy of the model under this name, or move that copy by a `share` of the way towards the model."""
        if not 0 < share <= 1:
            raise ValueError(f"share must be above 0 and at most 1, not {share}.")
        self._run.frozen.snapshot(name, self._by_trained._decoder, share, self.number)

    def without_dropout(self) -> "Step":
        """The same step, and any that is made from it, with the model's dropout off."""
        return replace(self, _has_dropout=False)

    # The model

    def loss(
        self, context: Tensor, targets: Tensor, weights: Tensor | Callable[[Tensor], Tensor] | None = None
    ) -> Loss:
        """The sum of -weight * log p(target | the context's earlier words, z), by the fast path.

        It includes the study's label smoothing.
        `weights` is [N], or a function that gives each token's weight from its own p(target), with no gradient.
        """
        self._check(context=context, targets=targets)
        if isinstance(weights, Tensor):
            self._check(weights=weights)
            if weights.requires_grad:
                losses = nn.functional.cross_entropy(
                    self.logits(context), targets, reduction="none", label_smoothing=self.label_smoothing
                )
                return Loss((weights * losses).sum(), self.counters(context))
        with self._scoring():
            self._count(gradient=torch.is_grad_enabled())
            total = training_loss(
                self._decoder, self._batch, context, targets, self._given, weights, self.label_smoothing
            )
        return Loss(total, self.counters(context))

    def states(self, context: Tensor) -> Tensor:
        """[N, H] the hidden state from which each token is predicted, given the context's earlier words."""
        self._check(context=context)
        with self._scoring():
            self._count(gradient=torch.is_grad_enabled(), logits=False)
            return self._decoder.states(self._batch, context, self._given)

    def logits(self, context: Tensor) -> Tensor:
        """[N, V] the logits at each token, given the context's earlier words. For a loss of your own."""
        with self._scoring():
            return self._decoder.output(self._states_for_logits(context))

    def log_probs(self, context: Tensor, targets: Tensor) -> Tensor:
        """[N] each log p(target | the context's earlier words, z)."""
        self._check(targets=targets)
        with self._scoring():
            return self._decoder.output.log_probs(self._states_for_logits(context), targets)

    def sum_over_logits(self, context: Tensor, loss_of: Callable[..., Tensor], *others: "Step") -> Tensor:
        """The sum of `loss_of(tokens, logits)` over blocks of tokens, in far less memory than `logits` needs.

        `tokens` indexes the N tokens. For each of `others`, such as `step.by(teacher)`, it is also given that step's
        logits. It may be called again for the gradient.
        """
        theirs = [(step, step._states_for_logits(context)) for step in others]

        def of_block(tokens: Tensor, states: Tensor) -> Tensor:
            return loss_of(tokens, self._logits_of(states), *(step._logits_of(own[tokens]) for step, own in theirs))

        def of_states(tokens: Tensor | slice, states: Tensor) -> Tensor:
            numbers, blocks = torch.arange(len(context), device=self._device)[tokens], self._decoder.output.blocks
            parts = [partial(of_block, numbers[block], states[block]) for block in blocks(len(states))]
            return torch.stack(recomputed(parts, release_every=4 if states.is_cpu else None)).sum()

        return self._sum_over_states(context, of_states)

    def sum_over_log_probs(self, context: Tensor, targets: Tensor, loss_of: LossOfStates) -> Tensor:
        """The sum of `loss_of(tokens, log_probs)` over blocks of tokens. On a large model it saves time and memory."""
        self._check(targets=targets)
        output = self._decoder.output
        return self._sum_over_states(
            context, lambda tokens, states: loss_of(tokens, output.log_probs(states, targets[tokens]))
        )

    def teacher_logits(self, context: Tensor) -> Tensor:
        """[N, V] the same as `logits`, by the model that the method's first `Teacher` field names."""
        return self.by(TEACHER).logits(context)

    @property
    def output_weights(self) -> Tensor:
        """[V, H] the weights of the output layer, with a gradient."""
        return self._decoder.output.weight.clone()

    @property
    def kl(self) -> Tensor:
        """[B] the KL term that the loop adds to the method's loss. It is zero for a deterministic row."""
        return self._given.z.new_zeros(len(self._batch)) if self._kl is None else self._kl.clone()

    @property
    def label_smoothing(self) -> float:
        """`training.label_smoothing`, for a loss that is made from `logits`."""
        return self._run.label_smoothing

    @property
    def module(self) -> nn.Module:
        """What the method's `make_module` returned, as trained so far."""
        if self._run.module is None:
            raise ValueError("To have a module, a method needs `make_module`.")
        return self._run.module

    def counters(self, context: Tensor) -> dict[str, tuple[Tensor | float, Tensor | float]]:
        """The gold share: how many of the words that the decoder reads are the gold ones."""
        read = self._batch.previous
        return {"gold_share": ((context == self._batch.words)[read].sum(), len(read))}

    # Random draws, none of which has a gradient or uses dropout

    def coin(self, probability: float) -> bool:
        """One toss for the whole batch."""
        return bool(torch.rand((), device="cpu") < probability)

    def coins(self, probability: float) -> Tensor:
        """[N] booleans, each true with this probability."""
        return torch.rand(self._batch.words.shape, device=self._device) < probability

    def sample(
        self,
        temperature: float = 1.0,
        max_tokens: int | None = None,
        *,
        k: int = 1,
        prefix: int | Tensor = 0,
        teacher: bool = False,
    ) -> "Step":
        """A step whose `gold` is the model's own text: k free-running samples for each sentence's input and z.

        A sample that has not ended after `max_tokens` tokens is cut off there, and has no end symbol. By default that
        is the corpus's limit plus one. Temperature 0 is greedy. A sample starts with the first `prefix` gold words,
        which is one number or [B], and with `teacher` it is the teacher that draws.
        """
        sampler, gold = sampling.Sampler(temperature), self.padded(self._batch.words)
        kept = (gold != END).sum(1).clamp_max(prefix)
        fewest, most = (0, 0) if isinstance(prefix, int) and not prefix else torch.stack(kept.aminmax()).tolist()

        def choose(turn: sampling.Turn) -> Tensor:
            if turn.position >= most:
                return sampler.choose(turn.logits)
            words, is_kept = gold[turn.sentence // k, turn.position], turn.position < kept[turn.sentence // k]
            return words if turn.position < fewest else words.where(is_kept, sampler.choose(turn.logits))

        return self._roll_out([self.by(TEACHER) if teacher else self], choose, max_tokens, k)

    def roll_out(
        self, choose: Callable[[sampling.Turn], Tensor], max_tokens: int | None = None, *, k: int = 1
    ) -> "Step":
        """As `sample`, but `choose` gives the next id [n] of each sentence that goes on. The end symbol ends one."""
        return self._roll_out(
            [self, *([self.by(TEACHER)] if TEACHER in self._run.frozen else [])], choose, max_tokens, k
        )

    def beam(
        self, width: int, max_tokens: int | None = None, *, length_penalty: float = 1.0, same_length: bool = False
    ) -> "Step":
        """The same for the `width` best outputs of a beam search, best first. All are made to end in time.

        With `same_length`, each has exactly as many tokens as the sentence that it is made for.
        """
        limits = torch.full_like(self._batch.last, self._limit(max_tokens, width=width) - 1)
        if same_length:
            limits = (self.padded(self._batch.words) != END).sum(1)
        [found] = search(
            self._decoder, self._given, width, limits, [length_penalty], raw=self._run.raw, can_end=not same_length
        )
        longest = sum(1 + max((len(words) for _, words in best), default=0) for best in found)
        self._run.operations.add_pass(self._decoder, self._given, width * longest)
        origin = [sentence for sentence, hypotheses in enumerate(found) for _ in hypotheses[:width]]
        return self.with_ids([[*words, END] for best in found for _, words in best[:width]], origin)

    def search(self, constrained: bool = False) -> Search:
        """A beam search by raw logits that the method steers. `constrained` allows only permutations of the input."""
        return Search(self._decoder, self._batch, self._given, constrained, self._run.operations)

    def draw_from_model(self, where: float | Tensor) -> Tensor:
        """The gold words, with some drawn from the model, left to right.

        `where` is each word's chance of that, or [N] booleans. A GPU has to finish its work to hand those back.
        """
        marked = where.cpu() if isinstance(where, Tensor) else torch.rand(self._batch.words.shape, device="cpu") < where
        self._count(logits=False)
        self._run.operations.add_logits(self._decoder, int(marked.sum()))
        return rollouts.from_model(self._decoder, self._batch, self._given, marked)

    def draw_from_reward(self, temperature: float, model_weight: float = 0) -> Tensor:
        """Words drawn left to right from softmax((model_weight * log p + cosine to the gold) / temperature).

        The end symbol stands where the gold has it, and nowhere else.
        """
        if model_weight == 0:
            return self._similarity.draw(self._batch, temperature)
        self._count()
        kind = (
            GuidedSampler if self._batch.words.is_cpu else GumbelSampler
        )  # asking which trials failed would stall a GPU
        sampler = kind(self._similarity, self._decoder.output, self._batch, temperature, model_weight)
        return rollouts.word_by_word(self._decoder, self._batch, self._given, sampler.choose)

    @property
    def vectors(self) -> Tensor:
        """[V, D] the frozen unit vectors of the reward, by id. It is the same copy at every step."""
        return self._similarity.copy_of_vectors

    def temperature_for(self, gold_share: float) -> float:
        """The temperature at which the reward alone draws this share of gold words."""
        return self._similarity.share.temperature_for(gold_share)

    @property
    def _device(self) -> torch.device:
        return self._batch.words.device

    @property
    def _vocabulary(self) -> Vocabulary:
        assert self._run.vocabulary is not None
        return self._run.vocabulary

    @property
    def _similarity(self) -> WordReward:
        if self._reward is None:
            raise ValueError("This step has no word vectors. Load the model by its row's name, and not by its folder.")
        if len(self._reward.vectors) == 0:
            raise ValueError("This step has no word vectors. Delete the line `needs = ...` from the method's class.")
        return self._reward

    @property
    def _by_trained(self) -> "Step":
        return (
            replace(self, _decoder=self._trained[0], _given=self._trained[1], _trained=None) if self._trained else self
        )

    def _scoring(self) -> AbstractContextManager[Any]:
        if self._trained:
            return torch.no_grad()
        is_training = getattr(self._decoder, "training", True)  # a model that was loaded in a notebook is not
        is_ready = is_training and (self._has_dropout or not self._decoder.drops_out)
        return nullcontext() if is_ready else learning_without_dropout(self._decoder)

    def _roll_out(
        self,
        steps: list["Step"],
        choose: Callable[[sampling.Turn], Tensor],
        max_tokens: int | None,
        k: int,
    ) -> "Step":
        limit, origin = self._limit(max_tokens, k=k), [at for at in range(len(self._batch)) for _ in range(k)]
        rows = torch.arange(len(origin), device=self._device) // k
        models = [(step._decoder, step._given.select(rows)) for step in steps]
        with drawing(steps[0]._decoder):
            drawn = sampling.roll_out(models, limit, choose)
        for model, given in models:
            self._run.operations.add_pass(model, given, sum(map(len, drawn)))
        return self.with_ids(drawn, origin)

    def _count(self, gradient: bool = False, logits: bool = True) -> None:
        self._run.operations.add_pass(self._decoder, self._given, len(self._batch.words), gradient, logits)

    def _logits_of(self, states: Tensor) -> Tensor:
        with torch.no_grad() if self._trained else nullcontext():
            return self._decoder.output(states)

    def _states_for_logits(self, context: Tensor) -> Tensor:
        with self._scoring():
            self._run.operations.add_logits(self._decoder, len(self._batch.words), torch.is_grad_enabled())
        return self.states(context)

    def _sum_over_states(self, context: Tensor, loss_of: LossOfStates) -> Tensor:
        self._check(context=context)
        own = () if self._run.module is None else self._run.module.parameters()
        with self._scoring():
            self._count(gradient=torch.is_grad_enabled())
            if loss_in_parts := getattr(self._decoder, "loss_in_parts", None):
                return loss_in_parts(self._batch, context, self._given, loss_of, own)
            return loss_of(slice(None), self._decoder.states(self._batch, context, self._given))

    @property
    def max_tokens(self) -> int:
        """The most that a draw has by default, with its end symbol."""
        return self._run.max_tokens + 1

    def _limit(self, max_tokens: int | None, **counts: int) -> int:
        limit = self.max_tokens if max_tokens is None else max_tokens
        for name, count in {"max_tokens": limit, **counts}.items():
            if count < 1:
                raise ValueError(f"{name} must be at least 1, not {count}.")
        return limit

    def _check(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            if tensor.shape != (shape := self._batch.words.shape):
                raise ValueError(f"{name} must have the shape of gold, {[*shape]}, not {[*tensor.shape]}.")


def _texts(vocabulary: Vocabulary | None, padded: Tensor) -> list[str]:
    assert vocabulary is not None
    return [vocabulary.written(ids) for ids in _without_ends(padded)]


def _without_ends(padded: Tensor) -> list[list[int]]:
    return [[word for word in line if word != END] for line in padded.tolist()]
