"""One training step, as a method sees it. It adds random draws to the batch and its scores."""

from collections.abc import Callable

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.methods.base import TEACHER
from exposure_bias.modeling.methods.step_scoring import ScoringStep
from exposure_bias.modeling.models.decoder import drawing
from exposure_bias.modeling.search import rollouts, sampling
from exposure_bias.modeling.search.beam import search
from exposure_bias.modeling.search.guided import GuidedSampler
from exposure_bias.modeling.search.gumbel import GumbelSampler
from exposure_bias.modeling.search.reward import WordReward
from exposure_bias.modeling.search.training_beam import Search


class Step(ScoringStep):
    """A batch of B sentences with N tokens in all, without padding. On pairs they are the outputs.

    Every tensor of tokens has N entries, like `gold`. They are ordered by position: first every sentence's first
    token, then every second token, and so on. Use `sentence`, `position` and `padded` to find your way.

    A method may change the tensors that it is given in place, since they are copies.

    Torch's default generator is seeded for each step, so a method may draw from it and stay reproducible.
    None of the draws here has a gradient or uses dropout.
    """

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
        self._count(logits=False)
        if self._batch.is_real is not None:  # a step that is replayed cannot plan its draws on the CPU
            assert not isinstance(where, Tensor)
            self._run.operations.add_logits(self._decoder, round(where * len(self._batch.words)))
            return rollouts.at_every_position(self._decoder, self._batch, self._given, self.coins(where))
        marked = where.cpu() if isinstance(where, Tensor) else torch.rand(self._batch.words.shape, device="cpu") < where
        self._run.operations.add_logits(self._decoder, int(marked.sum()))
        return rollouts.from_model(self._decoder, self._batch, self._given, marked)

    def draw_from_reward(self, temperature: float, model_weight: float = 0) -> Tensor:
        """Words drawn left to right from softmax((model_weight * log p + cosine to the gold) / temperature).

        The end symbol stands where the gold has it, and nowhere else.
        """
        arguments = self._similarity, self._decoder.output, self._batch, temperature, model_weight
        is_cpu = self._batch.words.is_cpu  # its samplers look at what they have drawn, which would stall a GPU
        if model_weight == 0 and is_cpu:
            return self._similarity.draw(self._batch, temperature)
        if model_weight == 0:
            return GumbelSampler(*arguments).by_reward_alone()
        self._count()
        sampler = GuidedSampler(*arguments) if is_cpu else GumbelSampler(*arguments)
        return rollouts.word_by_word(self._decoder, self._batch, self._given, sampler.choose)

    @property
    def vectors(self) -> Tensor:
        """[V, D] the frozen unit vectors of the reward, by id. It is the same copy at every step."""
        return self._similarity.copy_of_vectors

    def temperature_for(self, gold_share: float) -> float:
        """The temperature at which the reward alone draws this share of gold words."""
        return self._similarity.share.temperature_for(gold_share)

    @property
    def _similarity(self) -> WordReward:
        if self._reward is None:
            raise ValueError("This step has no word vectors. Load the model by its row's name, and not by its folder.")
        if len(self._reward.vectors) == 0:
            raise ValueError("This step has no word vectors. Delete the line `needs = ...` from the method's class.")
        return self._reward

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
