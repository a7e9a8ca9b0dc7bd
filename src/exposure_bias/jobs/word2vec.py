"""Train word vectors on the training split."""

from exposure_bias.data import vectors
from exposure_bias.data.corpus import Corpus
from exposure_bias.data.settings import Word2Vec
from exposure_bias.store.work import Work


def run(work: Work, settings: Word2Vec) -> None:
    text = Corpus.load(work.inputs["corpus"]).splits["train"]
    found = vectors.word2vec(
        text, settings.dimensions, settings.algorithm, settings.window, settings.epochs, settings.seed
    )
    vectors.save_found(work.folder, found)
