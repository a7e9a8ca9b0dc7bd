"""What a measure of generated text is."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import ClassVar, Literal, NamedTuple

from exposure_bias.data.references import Conventions

Direction = Literal["lower", "higher"] | None  # which is better; None where neither simply is


@dataclass(frozen=True)
class GeneratedText:
    text: str  # what the model wrote, without its prompt
    tokens: list[str]  # the same, as the model's words or subwords
    prompt: str = ""  # on pairs, the input. Empty for a sample of the target `generation`
    reference: str = ""  # how the real text goes on after that prompt, or the pair's first reference
    references: Sequence[str] = ()  # on pairs, all of them
    _conventions: Conventions = field(default_factory=Conventions, repr=False)
    _gold_tokens: list[str] | None = field(default=None, repr=False)  # on plain text, which has no written reference


class Measure:
    """A number for each generated text. Reports show its mean, under the name of its file."""

    better: ClassVar[Direction] = None

    def value(self, generated: GeneratedText) -> float:
        raise NotImplementedError


class MeasureInfo(NamedTuple):
    """What a report must know of any measure, of text or of a model."""

    name: str
    title: str
    better: Direction = None
    effect: float | None = None  # the least difference that matters
    decimals: int = 3


class Measured(NamedTuple):
    value: float
    items: list[float]  # a score for each text. Their mean is the value, and their spread gives its error


class BuiltIn(Measure):
    """One of ours, which compares texts with their references."""

    title: ClassVar[str]
    effect: ClassVar[float | None] = None
    out_of: ClassVar[float] = 1  # a reward is the value over this

    def of_corpus(self, generated: Sequence[GeneratedText]) -> Measured:
        items = list(map(self.value, generated))
        return Measured(math.fsum(items) / len(items), items)

    def signature(self, generated: Sequence[GeneratedText]) -> str | None:
        """How a library names the way in which it was computed."""
        return None
