"""Applying a measure. The tables, the criterion and the rewards all come through here."""

import math
from collections.abc import Mapping, Sequence
from functools import partial
from itertools import groupby
from numbers import Real
from typing import Any

import numpy as np

from exposure_bias.base.errors import UserError
from exposure_bias.data.references import References
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.tokens import joined
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.modeling.measures.base import BuiltIn, GeneratedText, Measure, Measured
from exposure_bias.modeling.measures.passing import PassAtK
from exposure_bias.modeling.measures.registry import defines, measure_class, passing

Lines = Sequence[Sequence[int]]  # the ids of each text, without the end symbol
BLOCKS = 50  # of a test set, each of which the jackknife leaves out once for a user's `corpus_value`


class Measures(dict[str, Measure]):
    """Those that one job uses, by their names. Each is made when it is first asked for."""

    _last: tuple[str, object, list[float]] = "", None, []  # so that every pass@K shares one run of its check

    def __missing__(self, name: str) -> Measure:
        if parts := passing(name):
            return PassAtK(parts[0], partial(self._values, parts[1] or "exact"))
        return self.setdefault(name, measure_class(name)())

    def of_corpus(self, name: str, generated: Sequence[GeneratedText], with_items: bool = True) -> Measured:
        """The draws for an input stand together, and every input has as many. Its score is the mean over them."""
        draws = sum(each.item == generated[0].item for each in generated)
        wholes = [self._of_whole(name, generated[draw::draws], with_items) for draw in range(draws)]
        if each := list(filter(None, wholes)):
            return Measured(
                float(np.mean([one.value for one in each])), np.mean([one.items for one in each], 0).tolist()
            )
        items = np.reshape(self._values(name, generated), (-1, draws)).mean(1)
        return Measured(float(items.mean()), items.tolist())

    def rewards(self, name: str, generated: Sequence[GeneratedText]) -> list[float]:
        """Higher is better."""
        measure = self[name]
        out_of = (measure.out_of if isinstance(measure, BuiltIn) else 1) * (-1 if measure.better == "lower" else 1)
        return [value / out_of for value in self._values(name, generated)]

    def _of_whole(self, name: str, generated: Sequence[GeneratedText], with_items: bool) -> Measured | None:
        """None for a measure that is a mean. Otherwise the items are the jackknife's pseudo-values."""
        if isinstance(measure := self[name], BuiltIn):
            return measure.of_corpus(generated)
        if not defines(type(measure), "corpus_value"):
            return None
        whole, blocks = _finite(name, measure.corpus_value(generated), "a corpus"), min(BLOCKS, len(generated))
        if not with_items or blocks < 2:
            return Measured(whole, [whole])
        rests = ([each for at, each in enumerate(generated) if at % blocks != block] for block in range(blocks))
        without = np.array([_finite(name, measure.corpus_value(rest), "a corpus") for rest in rests])
        return Measured(whole, (whole + (blocks - 1) * (without.mean() - without)).tolist())

    def _values(self, name: str, generated: Sequence[GeneratedText]) -> list[float]:
        if self._last[0] == name and self._last[1] is generated:
            return self._last[2]
        found: Any = self[name].batch_values(generated)
        found = found.tolist() if hasattr(found, "tolist") else list(found)  # such as a tensor
        if len(found) != len(generated):
            raise UserError(f"{name} gave {len(found):,} values for {len(generated):,} texts.")
        values = [_finite(name, value, f"the text {each.text!r}") for value, each in zip(found, generated, strict=True)]
        if not passing(name):
            self._last = name, generated, values
        return values


def _finite(name: str, value: Any, what: str) -> float:
    if not isinstance(value, Real | np.bool_) or not math.isfinite(value):
        raise UserError(f"{name} gave {value!r} for {what}, and must give a finite number.")
    return float(value)


def samples_of(
    outputs: Lines, references: References, vocabulary: Vocabulary, items: Sequence[int]
) -> list[dict[str, Any]]:
    """As `samples.json` holds them. `items` are the numbers of the pairs that they were written for."""
    by_word = not isinstance(vocabulary, Subwords)
    return [
        {
            "item": item,
            "text": references.text_of(ids, vocabulary),
            "tokens": vocabulary.decode(ids),
            "by_word": by_word,
        }
        for item, ids in zip(items, outputs, strict=True)
    ]


def with_references(samples: Sequence[Mapping[str, Any]], references: References) -> list[GeneratedText]:
    conventions, generated = references.conventions, []
    for item, draws in groupby(samples, lambda sample: sample["item"]):
        given, texts, record = references.inputs[item], references.texts[item], references.record(item)
        generated += [
            GeneratedText(
                each["text"],
                each["tokens"],
                given,
                texts[0],
                texts,
                record,
                item,
                conventions,
                each.get("by_word", False),
            )
            for each in draws
        ]
    return generated


def with_gold(
    outputs: Lines, gold: Lines, items: list[int], inputs: list[str], vocabulary: Vocabulary
) -> list[GeneratedText]:
    """For draws that have no references, as on plain text. `items` say which of the `gold` texts each is for."""

    def generated(ids: Sequence[int], item: int, given: str) -> GeneratedText:
        text, wanted = joined(vocabulary.text(ids)), joined(vocabulary.text(gold[item]))
        tokens, gold_tokens = vocabulary.decode(ids), vocabulary.decode(gold[item])
        return GeneratedText(text, tokens, given, wanted, [wanted], item=item, _gold_tokens=gold_tokens)

    return list(map(generated, outputs, items, inputs))
