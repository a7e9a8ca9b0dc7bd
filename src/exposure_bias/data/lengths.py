"""How many tokens a decoded output may have. The limit is there to end a loop, and cuts off no reference."""

from typing import Any

import numpy as np

from exposure_bias.data.corpus import Corpus, Ids, Sentences
from exposure_bias.data.subwords import tokens_of

MARGIN = 10  # tokens, so that the limit never ends an output just where its reference ends


def slack_of(outputs: Sentences) -> int:
    """The most by which one of them exceeds twice its input."""
    assert outputs.inputs is not None
    return max(MARGIN, int((outputs.lengths - 1 - 2 * outputs.inputs.lengths).max()))


def reference_lengths(corpus: Corpus, split: str) -> Ids:
    """For each pair, the tokens of its longest reference."""
    lengths, text = corpus.splits[split].lengths - 1, corpus.facts["text"]
    for at, (_, *further) in enumerate(corpus.references[split].texts):
        lengths[at] = max([lengths[at], *(len(tokens_of(other, corpus.vocabulary, text)) for other in further)])
    return lengths


def limits_of_split(corpus: Corpus, split: str, max_tokens: int | None = None) -> Ids:
    """For each of its inputs. They depend on the split as a whole, and so tell nothing about one reference."""
    text, inputs, needed = corpus.facts["text"], corpus.splits[split].inputs, reference_lengths(corpus, split)
    assert inputs is not None
    if max_tokens or _is_pretrained(text):
        return np.full(len(inputs), max_tokens or 2 * max(text["max_tokens"], needed.max()) + MARGIN)
    return 2 * inputs.lengths + max(text["slack"], (needed - 2 * inputs.lengths).max() + MARGIN)


def limits_of_inputs(text: dict[str, Any], inputs: Sentences) -> Ids:
    """For inputs that have no references. `text` holds the facts of the corpus that the model was trained on."""
    longest = np.full(len(inputs), 2 * text["max_tokens"])
    return MARGIN + (longest if _is_pretrained(text) else np.maximum(longest, 2 * inputs.lengths + text["slack"]))


def _is_pretrained(text: dict[str, Any]) -> bool:
    """What such a model writes need not be like the training outputs, so its limit does not go by the input."""
    return "is_causal" in text["input"]
