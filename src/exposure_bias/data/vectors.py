"""Training and normalising word vectors."""

import hashlib
import logging
from collections.abc import Iterator
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exposure_bias.base.files import writing
from exposure_bias.data.corpus import Sentences
from exposure_bias.data.vocabulary import Vocabulary

Vector = NDArray[np.floating[Any]]

LONG = 100_000  # tokens, above which word2vec shows its progress

log = logging.getLogger(__name__)


class _AsText:
    """gensim goes through it once to count the words, and then once in each epoch."""

    def __init__(self, sentences: Sentences, epochs: int):
        self.sentences, self.epochs, self.passes = sentences, epochs, count()

    def __iter__(self) -> Iterator[list[str]]:
        if (epoch := next(self.passes)) and len(self.sentences.ids) > LONG:
            log.info("pass %d of %d", epoch, self.epochs)
        return (list(map(str, ids)) for ids in self.sentences)


def word2vec(
    sentences: Sentences, dimensions: int, algorithm: str, window: int, epochs: int, seed: int
) -> dict[int, Vector]:
    """Vectors by word id. One worker, since gensim's threads race and a seed then fixes nothing."""
    from gensim.models import Word2Vec

    model = Word2Vec(
        _AsText(sentences, epochs),
        vector_size=dimensions,
        sg=int(algorithm == "skipgram"),
        window=window,
        epochs=epochs,
        min_count=1,
        workers=1,
        seed=seed,
    )
    return {int(key): model.wv[key] for key in model.wv.index_to_key}


def save_found(folder: Path, found: dict[int, Vector]) -> None:
    """Vectors as they were trained or read, for the words that have one."""
    ids = sorted(found)
    for name, values in (("ids", np.array(ids)), ("raw", np.stack([found[index] for index in ids]))):
        with writing(folder / f"{name}.npy") as file:
            np.save(file, values)


def load_found(folder: Path) -> dict[int, Vector]:
    return dict(zip(np.load(folder / "ids.npy").tolist(), np.load(folder / "raw.npy"), strict=True))


def normalize(vectors: Vector, normalization: str) -> Vector:
    """Scale to length 1. `center` then subtracts the mean, `whiten` also decorrelates, and both scale again."""
    vectors = _unit(vectors.astype(np.float64))
    if normalization == "unit":
        return vectors
    vectors = vectors - vectors.mean(0)
    if normalization == "whiten":
        variances, axes = np.linalg.eigh(vectors.T @ vectors / len(vectors))
        kept = variances > 1e-10 * variances.max()  # fewer words than dimensions leave some empty
        vectors = vectors @ (axes[:, kept] / np.sqrt(variances[kept])) @ axes[:, kept].T
    return _unit(vectors)


def table(found: dict[int, Vector], vocabulary: Vocabulary, normalization: str, seed: int) -> Vector:
    """A unit vector for every symbol. One that has none gets a random one, fixed by its spelling and the seed."""
    ids = sorted(found)
    known = normalize(np.stack([found[index] for index in ids]), normalization)
    result = np.zeros((len(vocabulary), known.shape[1]), np.float32)
    result[ids] = known
    for index in np.flatnonzero(~result.any(1)).tolist():
        name = vocabulary.decode([index])[0] if index else ""
        generator = np.random.default_rng([seed, *hashlib.sha256(name.encode()).digest()])
        result[index] = _unit(generator.standard_normal((1, known.shape[1])))[0]
    return result


def _unit(vectors: Vector) -> Vector:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-30)
