"""Normalise the word vectors, and measure the gold share that they give."""

import logging
from dataclasses import asdict
from typing import Any

import numpy as np

from exposure_bias.data import doubts, vectors
from exposure_bias.data.corpus import Corpus
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.settings import Normalizing
from exposure_bias.data.vocabulary import UNKNOWN
from exposure_bias.files import read_json, write_json, writing
from exposure_bias.store.work import Work

log = logging.getLogger(__name__)


def run(work: Work, settings: Normalizing) -> None:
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
        facts["warnings"] = doubts.about_vectors(
            facts["word_coverage"], facts["token_coverage"], read_json(others)["words"]
        )
        for doubt in facts["warnings"]:
            log.warning("warning: %s", doubt)
    with writing(work.folder / "vectors.npy") as file:
        np.save(file, table)
    write_json(work.folder / "vectors.json", facts)
    log.info("cover %.1f%% of the vocabulary", 100 * facts["word_coverage"])
