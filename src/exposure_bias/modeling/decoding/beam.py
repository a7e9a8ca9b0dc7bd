"""Beam search, and greedy decoding, which is a beam of one."""

from collections.abc import Sequence
from typing import Literal, Self

from exposure_bias.base.settings import BeamWidth, LengthPenalty
from exposure_bias.modeling.decoding.base import Prompts, Strategy, Texts


class BeamSearch(Strategy):
    beam: BeamWidth = 4
    length_penalty: LengthPenalty = 1.0

    @property
    def name(self) -> str:
        return f"beam {self.beam}"

    @property
    def width(self) -> int:
        return self.beam

    @property
    def in_words(self) -> str:
        return f"a beam of {self.beam}"

    @property
    def needs_probabilities(self) -> bool:
        return False

    def outputs(self, prompts: Prompts) -> Texts:
        return self.outputs_of_each([self], prompts)[0]

    @classmethod
    def outputs_of_each(cls, strategies: Sequence[Self], prompts: Prompts) -> list[Texts]:
        """One search serves all length penalties."""
        from exposure_bias.modeling.search.beam import search
        from exposure_bias.modeling.search.constraints import Permutation

        decoder, given, limits, _, _, prefix, can_end, raw, permutes = prompts
        width, penalties = strategies[0].beam, [strategy.length_penalty for strategy in strategies]
        constraint = Permutation(given) if permutes else None
        found = search(
            decoder, given, width, limits, penalties, raw=raw, constraint=constraint, prefix=prefix, can_end=can_end
        )
        return [[hypotheses[0].words if hypotheses else [] for hypotheses in ranking] for ranking in found]


class Greedy(BeamSearch):
    greedy: Literal[True] = True
    beam: Literal[1] = 1

    @property
    def name(self) -> str:
        return "greedy"

    @property
    def in_words(self) -> str:
        return "greedy search"
