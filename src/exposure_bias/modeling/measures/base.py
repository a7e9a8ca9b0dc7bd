"""What a measure of generated text is."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, NamedTuple

from exposure_bias.data.references import Conventions

Direction = Literal["lower", "higher"] | None  # which is better; None where neither simply is


@dataclass(frozen=True)
class GeneratedText:
    text: str  # what the model wrote, without its prompt
    tokens: list[str]  # the same, as the model's words or subwords
    prompt: str = ""  # on pairs, the input. Empty for a sample of the target `generation`
    reference: str = ""  # how the real text goes on after that prompt, or the pair's first reference
    references: Sequence[str] = ()  # on pairs, all of them
    record: Mapping[str, Any] = field(default_factory=dict)  # on pairs, all the fields of the pair
    item: int = 0  # the same for all the texts that were drawn for one input
    _conventions: Conventions = field(default_factory=Conventions, repr=False)
    _is_by_word: bool = field(default=False, repr=False)  # whether its model knows only words, and not their spacing
    _gold_tokens: list[str] | None = field(default=None, repr=False)  # on plain text, which has no written reference


class Measure:
    """A score of generated text, which reports show under the name of its file. Define one of the three methods."""

    better: ClassVar[Direction] = None

    def value(self, generated: GeneratedText) -> float:
        """Of one text. Reports show the mean."""
        return self.corpus_value([generated])

    def batch_values(self, generated: Sequence[GeneratedText]) -> Sequence[float]:
        """The same for many texts at once: a whole test set, or all the draws of a training step."""
        return list(map(self.value, generated))

    def corpus_value(self, generated: Sequence[GeneratedText]) -> float:
        """One number for a whole test set, which need not be a mean."""
        raise NotImplementedError


class MeasureInfo(NamedTuple):
    """What a report must know of any measure, of text or of a model."""

    name: str
    title: str
    better: Direction = None
    effect: float | None = None  # the least difference that matters
    decimals: int = 3
    out_of: float = 1  # its scale, such as 100 for a percentage


class Measured(NamedTuple):
    value: float
    items: list[float]  # a score for each input. Their mean is the value, and their spread gives its error


class BuiltIn(Measure):
    """One of ours, which compares texts with their references."""

    title: ClassVar[str]
    effect: ClassVar[float | None] = None
    out_of: ClassVar[float] = 1  # a reward is the value over this
    paper: ClassVar[str | None] = None  # its key in references.bib

    def of_corpus(self, generated: Sequence[GeneratedText]) -> Measured | None:
        """For one that is no mean of the texts' values."""
        return None

    def obstacle(self, generated: Sequence[GeneratedText]) -> str | None:
        """Why it cannot tell right from wrong against these references, if so."""
        return None

    def signature(self, generated: Sequence[GeneratedText]) -> str | None:
        """How a library names the way in which it was computed."""
        return None
