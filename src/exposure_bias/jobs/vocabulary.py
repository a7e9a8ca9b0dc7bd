"""Build the vocabulary from the training split, and turn every split into ids."""

import logging
from typing import Any

import numpy as np

from exposure_bias.data import doubts
from exposure_bias.data.corpus import SPLITS, Corpus, Sentences
from exposure_bias.data.settings import VocabularySize
from exposure_bias.data.vocabulary import UNKNOWN, Vocabulary
from exposure_bias.files import read_json
from exposure_bias.store.work import Work

log = logging.getLogger(__name__)


def run(work: Work, settings: VocabularySize) -> None:
    subset = work.inputs["subset"]
    text = {name: (subset / f"{name}.txt").read_text("utf-8").splitlines() for name in SPLITS}
    vocabulary = Vocabulary.most_frequent(text["train"], settings.vocabulary)
    splits = {name: Sentences.of(vocabulary.encode(line.split()) for line in text[name]) for name in SPLITS}
    corpus = Corpus(vocabulary, splits, {})
    corpus.facts.update(sizes(corpus, text) | read_json(subset / "subset.json"))
    for warning in doubts.about_vocabulary(corpus.facts["test_unknown_share"]):
        log.warning("warning: %s", warning)
        corpus.facts["warnings"].append(warning)
    corpus.save(work.folder)
    log.info("%(sentences)d sentences, %(tokens)d tokens, %(vocabulary)d words", corpus.facts)


def sizes(corpus: Corpus, text: dict[str, list[str]]) -> dict[str, Any]:
    splits = {
        name: {"sentences": len(sentences), "tokens": len(sentences.ids) - len(sentences)}
        for name, sentences in corpus.splits.items()
    }
    train, test = set(text["train"]), corpus.splits["test"]
    counts = corpus.counts() + 1
    return {
        "sentences": sum(split["sentences"] for split in splits.values()),
        "tokens": sum(split["tokens"] for split in splits.values()),
        "vocabulary": len(corpus.vocabulary.words),
        "splits": splits,
        "test_in_train": sum(line in train for line in text["test"]) / len(test),
        "test_unknown_share": int((test.ids == UNKNOWN).sum()) / splits["test"]["tokens"],
        "unigram_test_nll": float(-np.log(counts / counts.sum())[test.ids].sum() / len(test)),
    }
