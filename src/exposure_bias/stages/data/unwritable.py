"""Telling the user when no model with this tokeniser could write the references."""

import logging
from collections import Counter

from exposure_bias.data.corpus import Corpus
from exposure_bias.modeling.measures.overlap import BLEU
from exposure_bias.modeling.measures.scoring import Measures, samples_of, with_references

SAMPLE = 5000  # test pairs that are looked at

log = logging.getLogger(__name__)


def warn_of_unwritable(corpus: Corpus) -> None:
    """It adds to the corpus's warnings."""
    if (references := corpus.references.get("test")) is None:
        return
    outputs = list(corpus.splits["test"].first(SAMPLE))
    perfect = with_references(samples_of(outputs, references, corpus.vocabulary, range(len(outputs))), references)
    fold = str.lower if references.lowercase else str
    lost = Counter(sign for each in perfect for sign in set(fold(each.reference)) - {*fold(each.text), " "})
    if lost and not (references.tokenized and references.trained_on_raw):  # tokenising changes some marks
        bleu, exact = (Measures().of_corpus(name, perfect).value for name in ("bleu", "exact"))
        in_bleu = f"{bleu:.1f} BLEU and " if BLEU().obstacle(perfect) is None else ""
        warning = (
            f"The tokeniser cannot write these characters of the test references: "
            f"{', '.join(repr(sign) for sign, _ in lost.most_common(20))}. So a perfect model would score only "
            f"{in_bleu}{exact:.1f} in exact match."
        )
        log.warning("warning: %s", warning)
        corpus.facts["warnings"].append(warning)
