"""The text and vectors that the benchmark runs on."""

import logging
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from exposure_bias.data.corpus import Corpus, Ids, Sentences
from exposure_bias.data.locations import find_files
from exposure_bias.data.settings import (
    Drawing,
    Normalizing,
    Origin,
    ReadSettings,
    SubsetSettings,
    VocabularySize,
    Word2Vec,
)
from exposure_bias.data.splits import SPLITS
from exposure_bias.data.vectors import Vector, normalize
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.store import manifests
from exposure_bias.store.plan import Work
from exposure_bias.store.runner import start_logging

WORDS, DIMENSIONS, LONGEST, MEAN_LENGTH = 40_000, 100, 50, 13


@cache
def synthetic(words: int = WORDS) -> tuple[Corpus, Vector]:
    """Zipf's law for words, skewed lengths of about 13 tokens, and vectors with a gold share near 0.87."""
    generator, vocabulary = np.random.default_rng(0), Vocabulary([f"w{rank}" for rank in range(words)])
    lengths = np.ceil(generator.gamma(2, 5.8, 20_000)).astype(int).clip(max=LONGEST)
    weights = 1 / np.arange(1, words + 1)
    ids = 2 + generator.choice(words, lengths.sum(), p=weights / weights.sum())
    text = Sentences.of(part.tolist() for part in np.split(ids, lengths.cumsum()[:-1]))
    vectors = generator.standard_normal((len(vocabulary), DIMENSIONS)) * np.linspace(0.5, 1.5, DIMENSIONS)
    corpus = Corpus(vocabulary, dict.fromkeys(SPLITS, text), {"text": {"max_tokens": LONGEST}})
    return corpus, normalize(vectors, "unit").astype(np.float32)


def real(source: str) -> tuple[Corpus, Vector]:
    """A project's `data/vectors-*` folder with its corpus, or text to prepare as the paper preset does.

    That happens in another process, so as not to count towards the peak memory.
    """
    if (Path(source) / "vectors.npy").exists():
        corpus = Path(source).resolve().parents[1] / manifests.read(Path(source)).inputs["corpus"]
        return Corpus.load(corpus), np.load(Path(source, "vectors.npy"))
    files = [str(file) for file in find_files(source)[0]]
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(_prepare, files, Path(folder)).result()
        return Corpus.load(Path(folder)), np.load(Path(folder, "vectors.npy"))


def batches(text: Sentences, count: int, size: int) -> Ids:
    """[count, size] random sentences of about MEAN_LENGTH tokens, the end symbol included.

    A longer batch spreads a step's fixed costs thinner. So where the text runs longer than the paper's, each
    further token makes a sentence less likely by the factor that gives the paper's mean.
    """
    extra = text.lengths - text.lengths.min()
    for factor in np.linspace(1, 0.5, 251):
        chances = (factor ** np.arange(extra.max() + 1))[extra]
        if np.average(text.lengths, weights=chances) < MEAN_LENGTH + 0.2:
            break
    return np.random.default_rng(0).choice(len(text), (count, size), p=chances / chances.sum())


def _prepare(files: list[str], folder: Path) -> None:
    from exposure_bias.stages.data import subsets, vocabularies, word_vectors

    start_logging()
    work = Work(folder, dict.fromkeys(("subset", "corpus", "raw"), folder))
    drawing = Drawing(max_tokens=LONGEST, sentences=1_000_000, deduplicate=False, valid=1 / 45)
    subsets.of_text(work, SubsetSettings(reading=ReadSettings(), drawing=drawing, source={"all": Origin(paths=files)}))
    vocabularies.of_words(work, VocabularySize(vocabulary=WORDS))
    logging.getLogger(__name__).info("training word2vec, which takes a quarter of an hour for a million sentences")
    word_vectors.word2vec(work, Word2Vec(dimensions=DIMENSIONS, epochs=10))
    word_vectors.normalize(work, Normalizing(normalization="whiten"))
