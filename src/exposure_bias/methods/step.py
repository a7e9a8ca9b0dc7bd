"""One training step, as a method sees it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

import torch
from torch import Tensor, nn

from exposure_bias.data.vocabulary import END, Vocabulary
from exposure_bias.kernels.batches import Batch
from exposure_bias.methods.loss import Loss
from exposure_bias.models.decoder import Decoder, Given, training_loss
from exposure_bias.search import rollouts, sampling
from exposure_bias.search.alongside import Search
from exposure_bias.search.beam import search
from exposure_bias.search.guided import GuidedSampler
from exposure_bias.search.gumbel import GumbelSampler
from exposure_bias.search.reward import Reward


@dataclass(frozen=True)
class Surroundings:
    """What stays the same over a run."""

    vocabulary: Vocabulary | None = None
    max_tokens: int = 50  # of a text in the corpus
    teacher: Decoder | None = None
    module: nn.Module | None = None
    label_smoothing: float = 0
    raw: bool = False  # as `Method.raw_scores`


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
    _reward: Reward
    _kl: Tensor | None = None
    _run: Surroundings = Surroundings()
    number: int = 0  # the steps taken before this one
    epoch: float = 0.0  # the same, in passes over the training split
    _origin: Tensor | None = None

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

    def words(self, tokens: Tensor) -> list[list[str]]:
        """[N] ids to the words of each sentence, without the end symbol."""
        assert self._run.vocabulary is not None
        return [
            self._run.vocabulary.decode(word for word in line if word != END) for line in self.padded(tokens).tolist()
        ]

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
        total = training_loss(self._decoder, self._batch, context, targets, self._given, weights, self.label_smoothing)
        return Loss(total, self.counters(context))

    def states(self, context: Tensor) -> Tensor:
        """[N, H] the hidden state from which each token is predicted, given the context's earlier words."""
        self._check(context=context)
        return self._decoder.states(self._batch, context, self._given)

    def logits(self, context: Tensor) -> Tensor:
        """[N, V] the logits at each token, given the context's earlier words. For a loss of your own."""
        return self._decoder.output(self.states(context))

    def log_probs(self, context: Tensor, targets: Tensor) -> Tensor:
        """[N] each log p(target | the context's earlier words, z)."""
        self._check(targets=targets)
        return self.logits(context).log_softmax(1).gather(1, targets[:, None])[:, 0]

    @torch.no_grad()
    def teacher_logits(self, context: Tensor) -> Tensor:
        """[N, V] the same as `logits`, of the row that the method's `Teacher` field names."""
        if (teacher := self._run.teacher) is None:
            raise ValueError("To have a teacher, a method needs a field of the type exposure_bias.Teacher.")
        self._check(context=context)
        given = replace(self._given, z=self._given.z.new_zeros(len(self._batch), teacher.z_size))
        return teacher.output(teacher.states(self._batch, context, given))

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

    def sample(self, temperature: float = 1.0, max_tokens: int | None = None, *, k: int = 1) -> "Step":
        """A step whose `gold` is the model's own text: k free-running samples for each sentence's input and z.

        A sample that has not ended after `max_tokens` tokens is cut off there, and has no end symbol. By default that
        is the corpus's limit plus one. Temperature 0 is greedy.
        """
        limit = self._limit(max_tokens, k=k)
        origin = torch.arange(len(self._batch) * k, device=self._device) // k
        drawn = sampling.sample(self._decoder, self._given.select(origin), limit, sampling.Sampler(temperature))
        return self._with([[*words, END][:limit] for words in drawn], origin)

    def beam(self, width: int, max_tokens: int | None = None, *, length_penalty: float = 1.0) -> "Step":
        """The same for the `width` best outputs of a beam search, best first. All are made to end in time."""
        limits = torch.full_like(self._batch.last, self._limit(max_tokens, width=width) - 1)
        found = search(self._decoder, self._given, width, limits, raw=self._run.raw, length_penalty=length_penalty)
        origin = [sentence for sentence, hypotheses in enumerate(found) for _ in hypotheses[:width]]
        return self._with([[*words, END] for best in found for _, words in best[:width]], limits.new_tensor(origin))

    def search(self, constrained: bool = False) -> Search:
        """A beam search by raw logits that the method steers. `constrained` allows only permutations of the input."""
        return Search(self._decoder, self._batch, self._given, constrained)

    def draw_from_model(self, where: float | Tensor) -> Tensor:
        """The gold words, with some drawn from the model, left to right.

        `where` is each word's chance of that, or [N] booleans. A GPU has to finish its work to hand those back.
        """
        marked = where.cpu() if isinstance(where, Tensor) else torch.rand(self._batch.words.shape, device="cpu") < where
        return rollouts.from_model(self._decoder, self._batch, self._given, marked)

    def draw_from_reward(self, temperature: float, model_weight: float = 0) -> Tensor:
        """Words drawn left to right from softmax((model_weight * log p + cosine to the gold) / temperature).

        The end symbol stands where the gold has it, and nowhere else.
        """
        if model_weight == 0:
            return self._reward.draw(self._batch, temperature)
        kind = (
            GuidedSampler if self._batch.words.is_cpu else GumbelSampler
        )  # asking which trials failed would stall a GPU
        sampler = kind(self._reward, self._decoder.output, self._batch, temperature, model_weight)
        return rollouts.word_by_word(self._decoder, self._batch, self._given, sampler.choose)

    @property
    def vectors(self) -> Tensor:
        """[V, D] the frozen unit vectors of the reward, by id. It is the same copy at every step."""
        return self._reward.copy_of_vectors

    def temperature_for(self, gold_share: float) -> float:
        """The temperature at which the reward alone draws this share of gold words."""
        return self._reward.share.temperature_for(gold_share)

    @property
    def _device(self) -> torch.device:
        return self._batch.words.device

    def _with(self, sentences: Sequence[Sequence[int]], origin: Tensor) -> "Step":
        batch, kl = Batch.of_lists(sentences, self._device), None if self._kl is None else self._kl[origin]
        return replace(self, _batch=batch, _given=self._given.select(origin), _kl=kl, _origin=origin)

    def _limit(self, max_tokens: int | None, **counts: int) -> int:
        limit = self._run.max_tokens + 1 if max_tokens is None else max_tokens
        for name, count in {"max_tokens": limit, **counts}.items():
            if count < 1:
                raise ValueError(f"{name} must be at least 1, not {count}.")
        return limit

    def _check(self, **tensors: Tensor) -> None:
        for name, tensor in tensors.items():
            if tensor.shape != (shape := self._batch.words.shape):
                raise ValueError(f"{name} must have the shape of gold, {[*shape]}, not {[*tensor.shape]}.")
