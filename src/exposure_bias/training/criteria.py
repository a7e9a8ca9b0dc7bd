"""What picks a run's checkpoint: the validation NLL, or a measure of the text that the model writes."""

import statistics
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import NamedTuple

from exposure_bias.data.corpus import Corpus, Ids
from exposure_bias.data.lengths import limits_of_split
from exposure_bias.data.references import OVERLAPS
from exposure_bias.methods.measure import GeneratedText, Measures, value_of
from exposure_bias.models.trained import Trained
from exposure_bias.search.decoding import best_outputs
from exposure_bias.search.sampling import Sampler, from_prior
from exposure_bias.training import randomness
from exposure_bias.training.settings import TrainingSettings


class Criterion(NamedTuple):
    column: str = "valid_nll"  # of the training curve
    higher_is_better: bool = False
    measure: Callable[[], dict[str, float]] = dict  # what it adds to a point of that curve

    def error(self, point: dict[str, float]) -> float:
        """Lower is better."""
        return -point[self.column] if self.higher_is_better else point[self.column]


def criterion_of(settings: TrainingSettings, trained: Trained, corpus: Corpus, measures: Measures) -> Criterion:
    """`trained` holds the model that is being trained."""
    if (name := settings.criterion) == "nll":
        return Criterion()
    valid, vocabulary = corpus.splits["valid"].first(settings.valid_sentences), trained.vocabulary

    @cache
    def limits() -> Ids:
        return limits_of_split(corpus, "valid")[: len(valid)]

    def generated() -> list[GeneratedText]:
        if valid.inputs is None:
            randomness.seed_torch(trained.seed, "validation", device=trained.model.device)
            samples = from_prior(trained.model, len(valid), 2 * trained.text["max_tokens"], Sampler())
            return [GeneratedText(vocabulary.text(ids), vocabulary.decode(ids)) for ids in samples]
        [best] = best_outputs(trained, valid.inputs, limits(), settings.valid_beam, [settings.valid_length_penalty])
        return [GeneratedText(**sample) for sample in corpus.references["valid"].samples(best.outputs, vocabulary)]

    def overlaps() -> dict[str, float]:
        scores = corpus.references["valid"].scores([output.text for output in generated()], [name])
        return {f"valid_{name}": scores[name]}

    if name in OVERLAPS:
        return Criterion(f"valid_{name}", True, overlaps)
    measure, column = measures[name], f"valid_{Path(name).stem}"
    return Criterion(
        column,
        measure.better == "higher",
        lambda: {column: statistics.fmean(value_of(measure, text, name) for text in generated())},
    )
