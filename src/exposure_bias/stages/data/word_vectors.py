"""Training or reading word vectors, and normalising them."""

import logging
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from exposure_bias.base.files import read_json, write_json, writing
from exposure_bias.data import checks, vectors
from exposure_bias.data.corpus import Corpus
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.settings import Normalizing, VectorFile, Word2Vec
from exposure_bias.data.vector_files import read_vectors
from exposure_bias.data.vocabulary import UNKNOWN
from exposure_bias.store.plan import Work


def word2vec(work: Work, settings: Word2Vec) -> None:
    text = Corpus.load(work.inputs["corpus"]).splits["train"]
    found = vectors.word2vec(
        text, settings.dimensions, settings.algorithm, settings.window, settings.epochs, settings.seed
    )
    vectors.save_found(work.folder, found)


def from_file(work: Work, settings: VectorFile) -> None:
    path = work.inputs["download"] / "download" if "download" in work.inputs else Path(settings.source.paths[0])
    found = read_vectors(path, Corpus.load(work.inputs["corpus"]).vocabulary, settings.encoding)
    vectors.save_found(work.folder, found.vectors)
    write_json(work.folder / "others.json", {"format": 1, "words": found.others})


log = logging.getLogger(__name__)


def normalize(work: Work, settings: Normalizing) -> None:
    """It also measures the gold share that they give."""
    corpus, found = Corpus.load(work.inputs["corpus"]), vectors.load_found(work.inputs["raw"])
    table = vectors.table(found, corpus.vocabulary, settings.normalization, settings.seed)
    counts = corpus.counts()
    words = [index for index in found if index > UNKNOWN]
    share = GoldShare.measure(table[UNKNOWN:], counts[UNKNOWN:])
    facts: dict[str, Any] = {
        "format": 1,
        "dimensions": table.shape[1],
        "word_coverage": len(words) / len(corpus.vocabulary.words),
        "token_coverage": int(counts[words].sum()) / int(counts[UNKNOWN + 1 :].sum()),
        "gold_share": asdict(share),
    }
    if (others := work.inputs["raw"] / "others.json").exists():  # the vectors are from a user's file
        facts["warnings"] = checks.about_vectors(
            facts["word_coverage"], facts["token_coverage"], read_json(others)["words"]
        )
        for warning in facts["warnings"]:
            log.warning("warning: %s", warning)
    with writing(work.folder / "vectors.npy") as file:
        np.save(file, table)
    write_json(work.folder / "vectors.json", facts)
    log.info("cover %.1f%% of the vocabulary", 100 * facts["word_coverage"])
