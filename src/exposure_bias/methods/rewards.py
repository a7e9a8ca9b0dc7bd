"""Judging a model's draws in training by the functions that judge its outputs in the tables."""

from collections.abc import Sequence

from exposure_bias.data.references import OVERLAPS, References, sentence_bleu
from exposure_bias.data.tokens import joined
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.methods.measure import GeneratedText, Measures, value_of

Lines = Sequence[Sequence[int]]  # the ids of each sentence, without the end symbol


def against_references(
    name: str, outputs: Lines, references: References, vocabulary: Vocabulary, measures: Measures
) -> list[float]:
    generated = [GeneratedText(**sample) for sample in references.samples(outputs, vocabulary)]
    if name in OVERLAPS:
        return references.sentence_scores([each.text for each in generated], name)
    return _of_measure(name, generated, measures)


def against_gold(
    name: str, outputs: Lines, gold: Lines, inputs: list[str], vocabulary: Vocabulary, measures: Measures
) -> list[float]:
    """For plain text, which has no references. BLEU counts the model's tokens, and so serves any script."""
    if name == "bleu":
        return list(map(sentence_bleu, map(vocabulary.decode, outputs), map(vocabulary.decode, gold)))
    texts, wanted = ([joined(vocabulary.text(ids)) for ids in side] for side in (outputs, gold))
    if name == "chrf":
        return References(inputs, [[text] for text in wanted], True, False, False, "en").sentence_scores(texts, name)
    return _of_measure(name, list(map(GeneratedText, texts, map(vocabulary.decode, outputs), inputs, wanted)), measures)


def _of_measure(file: str, generated: list[GeneratedText], measures: Measures) -> list[float]:
    sign = -1 if measures[file].better == "lower" else 1
    return [sign * value_of(measures[file], each, file) for each in generated]
