"""The text and vectors that the benchmark runs on."""

from concurrent.futures import ProcessPoolExecutor
from dataclasses import asdict
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from exposure_bias.data.corpus import SPLITS, Corpus, Sentences
from exposure_bias.data.sources import find_files
from exposure_bias.data.vectors import Vector, normalize
from exposure_bias.data.vocabulary import Vocabulary

WORDS, DIMENSIONS, LONGEST = 40_000, 100, 50


def synthetic(words: int = WORDS) -> tuple[Corpus, Vector]:
    """Zipf's law for words, skewed lengths of about 13 tokens, and vectors with a gold share near 0.87."""
    generator, vocabulary = np.random.default_rng(0), Vocabulary([f"w{rank}" for rank in range(words)])
    lengths = np.ceil(generator.gamma(2, 5.8, 20_000)).astype(int).clip(max=LONGEST)
    weights = 1 / np.arange(1, words + 1)
    ids = 2 + generator.choice(words, lengths.sum(), p=weights / weights.sum())
    text = Sentences.of(part.tolist() for part in np.split(ids, lengths.cumsum()[:-1]))
    vectors = generator.standard_normal((len(vocabulary), DIMENSIONS)) * np.linspace(0.5, 1.5, DIMENSIONS)
    return Corpus(vocabulary, dict.fromkeys(SPLITS, text), {}), normalize(vectors, "unit").astype(np.float32)


def real(source: str) -> tuple[Corpus, Vector]:
    """Prepared as the paper preset does, in another process so as not to count towards the peak memory."""
    files = [str(file) for file in find_files(source)[0]]
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        pool.submit(_prepare, files, Path(folder)).result()
        return Corpus.load(Path(folder)), np.load(Path(folder, "vectors.npy"))


def _prepare(files: list[str], folder: Path) -> None:
    from exposure_bias.data.reader import Reading
    from exposure_bias.steps import corpus, vectors
    from exposure_bias.steps.work import Work

    settings = asdict(Reading()) | {"source": {"all": {}}, "min_tokens": 1, "max_tokens": LONGEST, "seed": 0}
    settings |= {"sentences": 1_000_000, "deduplicate": True, "test": 0.1, "valid": 0.02, "vocabulary": WORDS}
    corpus.run(Work(folder, settings, {"files": {"all": files}, "strays": {"all": []}}, {}))
    word2vec = {"dimensions": DIMENSIONS, "algorithm": "skipgram", "window": 5, "epochs": 10}
    vectors.run(Work(folder, {"word2vec": word2vec, "normalization": "whiten", "seed": 0}, {}, {"corpus": folder}))
