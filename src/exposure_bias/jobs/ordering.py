"""Word ordering: each sentence of the corpus is the output for its own words, shuffled."""

import numpy as np

from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.lengths import MARGIN
from exposure_bias.data.references import References
from exposure_bias.data.settings import Shuffling
from exposure_bias.data.tokens import joined
from exposure_bias.store.work import Work


def run(work: Work, settings: Shuffling) -> None:
    corpus, generator = Corpus.load(work.inputs["corpus"]), np.random.default_rng(settings.seed)
    how, vocabulary = corpus.facts["text"], corpus.vocabulary
    splits, references = {}, {}
    for name, outputs in corpus.splits.items():
        inputs = Sentences.of(generator.permutation(words).tolist() for words in outputs)
        splits[name] = Sentences(outputs.ids, inputs)
        if name != "train":
            references[name] = References(
                inputs=list(map(vocabulary.text, inputs)),
                texts=[[joined(vocabulary.text(ids))] for ids in outputs],
                tokenized=True,
                trained_on_raw=False,
                lowercase=how["lowercase"],
                language=how.get("language", "en"),
                unknown_matches=True,
            )
    facts = corpus.facts | {"text": how | {"task": "ordering", "input": how, "slack": MARGIN}}
    Corpus(vocabulary, splits, facts, vocabulary, references).save(work.folder)
