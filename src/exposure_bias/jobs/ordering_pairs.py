"""Word ordering: each sentence of the corpus is the target of its own words, shuffled."""

import numpy as np

from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.pairs import Pairs, Split
from exposure_bias.data.settings import Shuffling
from exposure_bias.store.work import Work


def run(work: Work, settings: Shuffling) -> None:
    corpus, generator = Corpus.load(work.inputs["corpus"]), np.random.default_rng(settings.seed)
    splits = {}
    for name, targets in corpus.splits.items():
        sources = Sentences.of(generator.permutation(words).tolist() for words in targets)
        references = [] if name == "train" else [" ".join(corpus.vocabulary.decode(words)) for words in targets]
        splits[name] = Split(sources, targets, references)
    facts = {"task": "ordering", "text": corpus.facts["text"], "dropped": 0}
    Pairs(corpus.vocabulary, corpus.vocabulary, splits, facts).save(work.folder)
