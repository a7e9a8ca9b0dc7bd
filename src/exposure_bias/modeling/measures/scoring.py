"""Applying a measure. The tables, the criterion and the rewards all come through here."""

import math
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from exposure_bias.base.errors import UserError
from exposure_bias.data.references import Conventions, References
from exposure_bias.data.tokens import joined
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.modeling.measures.base import BuiltIn, GeneratedText, Measure, Measured
from exposure_bias.modeling.measures.registry import measure_class

Lines = Sequence[Sequence[int]]  # the ids of each text, without the end symbol


class Measures(dict[str, Measure]):
    """Those that one job uses, by their names. Each is made when it is first asked for."""

    def __missing__(self, name: str) -> Measure:
        return self.setdefault(name, measure_class(name)())

    def of_corpus(self, name: str, generated: Sequence[GeneratedText]) -> Measured:
        if isinstance(measure := self[name], BuiltIn):
            return measure.of_corpus(generated)
        values = self._values(name, generated)
        return Measured(float(np.mean(values)), values)

    def rewards(self, name: str, generated: Sequence[GeneratedText]) -> list[float]:
        """Higher is better."""
        measure = self[name]
        out_of = (measure.out_of if isinstance(measure, BuiltIn) else 1) * (-1 if measure.better == "lower" else 1)
        return [value / out_of for value in self._values(name, generated)]

    def _values(self, name: str, generated: Sequence[GeneratedText]) -> list[float]:
        values = list(map(self[name].value, generated))
        for value, each in zip(values, generated, strict=True):
            if not isinstance(value, Real) or not math.isfinite(value):
                raise UserError(f"{name} gave {value!r} for the text {each.text!r}, and must give a finite number.")
        return list(map(float, values))


def samples_of(outputs: Lines, references: References, vocabulary: Vocabulary) -> list[dict[str, Any]]:
    """An output for each of the first pairs, as `samples.json` holds them."""
    return [
        {"item": item, "text": references.text_of(ids, vocabulary), "tokens": vocabulary.decode(ids)}
        for item, ids in enumerate(outputs)
    ]


def with_references(samples: Sequence[Mapping[str, Any]], references: References) -> list[GeneratedText]:
    def generated(text: str, tokens: list[str], item: int) -> GeneratedText:
        texts = references.texts[item]
        return GeneratedText(text, tokens, references.inputs[item], texts[0], texts, conventions)

    conventions = references.conventions
    return [generated(sample["text"], sample["tokens"], sample["item"]) for sample in samples]


def with_gold(outputs: Lines, gold: Lines, inputs: list[str], vocabulary: Vocabulary) -> list[GeneratedText]:
    """For draws that have no references, as on plain text."""

    def generated(ids: Sequence[int], gold_ids: Sequence[int], given: str) -> GeneratedText:
        text, wanted = joined(vocabulary.text(ids)), joined(vocabulary.text(gold_ids))
        tokens, gold_tokens = vocabulary.decode(ids), vocabulary.decode(gold_ids)
        return GeneratedText(text, tokens, given, wanted, [wanted], Conventions(), gold_tokens)

    return list(map(generated, outputs, gold, inputs))
