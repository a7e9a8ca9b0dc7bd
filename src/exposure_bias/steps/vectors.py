"""Train or read word vectors, normalise them, and measure the gold share that they give."""

import logging
from dataclasses import asdict
from pathlib import Path

import numpy as np

from exposure_bias.data import vectors
from exposure_bias.data.corpus import Corpus
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.vector_files import read_vectors
from exposure_bias.data.vocabulary import UNKNOWN
from exposure_bias.errors import UserError
from exposure_bias.files import write_json, writing
from exposure_bias.steps.work import Work

PAPER_ALPHA, PAPER_BETA = 0.006, 0.067

log = logging.getLogger(__name__)


def run(work: Work) -> None:
    settings, corpus = work.settings, Corpus.load(work.inputs["corpus"])
    if "word2vec" in settings:
        found = vectors.word2vec(corpus.splits["train"], **settings["word2vec"], seed=settings["seed"])
    else:
        found = read_vectors(_file(work), corpus.vocabulary)
    table = vectors.table(found, corpus.vocabulary, settings["normalization"], settings["seed"])
    counts = corpus.counts()
    words = [index for index in found if index > UNKNOWN]
    share = GoldShare.measure(table[UNKNOWN:], counts[UNKNOWN:])
    facts = {
        "format": 1,
        "dimensions": table.shape[1],
        "word_coverage": len(words) / len(corpus.vocabulary.words),
        "token_coverage": int(counts[words].sum()) / int(counts[UNKNOWN + 1 :].sum()),
        "gold_share": asdict(share),
    }
    with writing(work.folder / "vectors.npy") as file:
        np.save(file, table)
    write_json(work.folder / "vectors.json", facts)
    log.info("cover %.1f%% of the vocabulary", 100 * facts["word_coverage"])
    log.info("gold share %.3f at the paper's alpha and beta", share.at(PAPER_ALPHA + PAPER_BETA))
    if warning := share.warning(PAPER_ALPHA + PAPER_BETA, PAPER_ALPHA):
        log.warning("warning: at the paper's alpha and beta, %s", warning)


def _file(work: Work) -> Path:
    if "download" in work.inputs:
        return work.inputs["download"] / "download"
    if name := work.settings["source"].get("name"):
        import gensim.downloader

        try:
            return Path(gensim.downloader.load(name, return_path=True))
        except Exception as error:  # gensim raises a bare Exception for a wrong checksum
            raise UserError(f"Could not fetch '{name}' from gensim-data: {error}") from error
    return Path(work.options["files"]["all"][0])
