"""What picks a run's checkpoint: the validation NLL, or a measure of the text that the model writes."""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

from exposure_bias.data.corpus import Corpus, Ids
from exposure_bias.data.lengths import limits_of_split
from exposure_bias.modeling.decoding.batching import decode
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.measures.base import GeneratedText
from exposure_bias.modeling.measures.registry import column_of
from exposure_bias.modeling.measures.scoring import Measures, samples_of, with_references
from exposure_bias.modeling.models.trained import Trained
from exposure_bias.modeling.search.sampling import Sampler, from_prior
from exposure_bias.modeling.training.settings import TrainingSettings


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
        return limits_of_split(corpus, "valid", settings.valid_max_tokens)[: len(valid)]

    def generated() -> list[GeneratedText]:
        if valid.inputs is None:
            randomness.seed_torch(trained.seed, "validation", device=trained.model.device)
            samples = from_prior(trained.model, len(valid), 2 * trained.text["max_tokens"], Sampler())
            return [
                GeneratedText(vocabulary.text(ids), vocabulary.decode(ids), item=at) for at, ids in enumerate(samples)
            ]
        [found], references = decode(trained, valid.inputs, limits(), [settings.strategy]), corpus.references["valid"]
        return with_references(samples_of(found.outputs, references, vocabulary, found.items), references)

    column = f"valid_{column_of(name)}"
    return Criterion(
        column,
        measures[name].better == "higher",
        lambda: {column: measures.of_corpus(name, generated(), with_items=False).value},
    )
