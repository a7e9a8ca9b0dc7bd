"""What a way of decoding is. Planning imports every one of them, so each imports torch only to decode."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, NamedTuple, Self

from exposure_bias.base.settings import Section

if TYPE_CHECKING:
    from torch import Tensor

    from exposure_bias.modeling.models.decoder import Decoder, Given

Texts = list[list[int]]  # each without its prefix and its end symbol


class Prompts(NamedTuple):
    """B texts that a model is to write."""

    decoder: Decoder
    given: Given
    limits: Tensor  # [B] the most tokens of each
    seeds: Sequence[Sequence[int]]  # for each, the numbers that decide its random draws
    text_of: Callable[[list[int]], str]
    prefix: Tensor | None = None  # [B, P] what each goes on from
    can_end: bool = True  # before its limit
    raw: bool = False  # as `Method.raw_scores`
    permutes: bool = False  # whether each text must be a permutation of its input


class Strategy(Section):
    """Its fields are its settings in `params.yaml`."""

    @property
    def name(self) -> str:
        return " ".join(f"{name} {value:g}" for name, value in self.model_dump(exclude_defaults=True).items())

    @property
    def width(self) -> int:
        """How many hypotheses it holds for each prompt."""
        return 1

    @property
    def in_words(self) -> str:
        return self.name

    @property
    def draws(self) -> int:
        """How many outputs it gives for each prompt."""
        return 1

    @property
    def needs_probabilities(self) -> bool:
        """If not, it also serves raw scores and word ordering."""
        return True

    def outputs(self, prompts: Prompts) -> Texts:
        """Those of one prompt stand together."""
        raise NotImplementedError

    @classmethod
    def outputs_of_each(cls, strategies: Sequence[Self], prompts: Prompts) -> list[Texts]:
        """For several of this class and of one width, which may be able to share their work."""
        return [strategy.outputs(prompts) for strategy in strategies]
