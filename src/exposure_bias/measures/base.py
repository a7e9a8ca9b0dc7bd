"""What a user's measure of generated text is."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import ClassVar, Literal


@dataclass(frozen=True)
class GeneratedText:
    text: str  # what the model wrote, without its prompt
    tokens: list[str]  # the same, as the model's words or subwords
    prompt: str = ""  # empty for a sample of the target `generation`
    reference: str = ""  # how the real text goes on after that prompt


class Measure(ABC):
    """A number for each generated text. Reports show its mean, under the name of its file."""

    better: ClassVar[Literal["lower", "higher"] | None] = None

    @abstractmethod
    def value(self, generated: GeneratedText) -> float: ...
