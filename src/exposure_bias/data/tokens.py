"""A sentence to its words, the same way for a corpus and for a trained model's input."""

import re
from collections.abc import Callable
from functools import cache

from exposure_bias.data.decoding import clean

_ITALICS = re.compile(r"(?<![^\W_])_+(?=\w)|(?<=\S)_+(?![^\W_])")  # _so_, as plain-text books mark emphasis


def words_of(sentence: str, tokenize: bool, lowercase: bool) -> list[str]:
    """Split by Penn Treebank rules, or at white space alone if the text is already tokenised."""
    sentence = clean(sentence)
    if tokenize:
        sentence = " ".join(sentence.split())
        if "_" in sentence:
            sentence = _ITALICS.sub("", sentence)
        sentence = " ".join(_treebank()(sentence)).replace("< unk >", "<unk>")
    return (sentence.lower() if lowercase else sentence).split()


@cache
def _treebank() -> Callable[[str], list[str]]:
    from nltk.tokenize import NLTKWordTokenizer

    return NLTKWordTokenizer().tokenize
