"""What a user's measure of generated text is."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from numbers import Real
from pathlib import Path
from typing import ClassVar, Literal

from exposure_bias.code.importing import import_file, only_subclass
from exposure_bias.errors import UserError


@dataclass(frozen=True)
class GeneratedText:
    text: str  # what the model wrote, without its prompt
    tokens: list[str]  # the same, as the model's words or subwords
    prompt: str = ""  # on pairs, the input. Empty for a sample of the target `generation`
    reference: str = ""  # how the real text goes on after that prompt, or the pair's first reference


class Measure(ABC):
    """A number for each generated text. Reports show its mean, under the name of its file."""

    better: ClassVar[Literal["lower", "higher"] | None] = None

    @abstractmethod
    def value(self, generated: GeneratedText) -> float: ...


def measure_class(file: str) -> type[Measure]:
    if not file.endswith(".py"):
        raise UserError(f"'{file}' is not the path of a .py file.")
    found = only_subclass(import_file(Path(file)), Measure, file)  # type: ignore[type-abstract]
    if found.__abstractmethods__ or found.better not in ("lower", "higher", None):
        raise UserError(
            f"{file}: {found.__name__} needs a method value(self, generated). `better` is lower, higher or None."
        )
    return found


class Measures(dict[str, Measure]):
    """The measures that one run uses, by their files. Each is made when it is first asked for."""

    def __missing__(self, file: str) -> Measure:
        return self.setdefault(file, measure_class(file)())


def value_of(measure: Measure, generated: GeneratedText, file: str) -> float:
    value = measure.value(generated)
    if not isinstance(value, Real) or not math.isfinite(value):
        raise UserError(f"{file} gave {value!r} for the text {generated.text!r}, and must give a finite number.")
    return float(value)
