"""Build the vocabulary from the training split, and turn every split into ids."""

import logging

from exposure_bias.data import doubts, ids, subset
from exposure_bias.data.settings import VocabularySize
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.store.work import Work

log = logging.getLogger(__name__)


def run(work: Work, settings: VocabularySize) -> None:
    folder = work.inputs["subset"]
    vocabularies = [
        Vocabulary.most_frequent(subset.read(folder, f"train{side}"), settings.vocabulary, settings.min_count or 1)
        for side in ids.sides_of(folder)
    ]
    corpus = ids.corpus_of(folder, *vocabularies)
    unknown = max(corpus.facts["test_unknown_share"], corpus.facts.get("test_input_unknown_share", 0))
    for warning in doubts.about_vocabulary(unknown):
        log.warning("warning: %s", warning)
        corpus.facts["warnings"].append(warning)
    corpus.save(work.folder)
    log.info("%(sentences)d sentences, %(tokens)d tokens, %(vocabulary)d words", corpus.facts)
