"""A sentence to its words, the same way for a corpus and for a trained model's input."""

import re
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any

from exposure_bias.data import languages
from exposure_bias.data.cleaning import clean

_ITALICS = re.compile(r"(?<![^\W_])_+(?=\w)|(?<=\S)_+(?![^\W_])")  # _so_, as plain-text books mark emphasis
_PLAIN_WORD = re.compile(r"([^\w']*)([^\W\d_]+(?:-[^\W\d_]+)*)([^\w']*)")
_CONTRACTION = re.compile("cannot|gimme|gonna|gotta|lemme|wanna", re.IGNORECASE)


def words_of(sentence: str, tokenize: bool, lowercase: bool, language: str = "en") -> list[str]:
    """Split by Penn Treebank rules, or at white space alone if the text is already tokenised."""
    sentence = clean(languages.with_spaces(sentence, language))
    if tokenize:
        sentence = languages.set_apart(sentence, language)
    if tokenize and (pieces := (_ITALICS.sub("", sentence) if "_" in sentence else sentence).split()):
        sentence = " ".join([*map(_piece, pieces[:-1]), _piece(pieces[-1], True)])
    return (languages.lowered(sentence, language) if lowercase else sentence).split()


def words_as_in(text: dict[str, Any], sentence: str) -> list[str]:
    """Tokenise as a corpus was, given its facts `text`."""
    return words_of(sentence, text["tokenize"], text["lowercase"], text.get("language", "en"))


@lru_cache(1 << 18)
def _piece(piece: str, last: bool = False) -> str:
    """Tokenise the text between two spaces. The rules look no further, bar the full stop that ends a sentence.

    Text repeats its pieces, and they treat all plain words alike, so remembering both saves most of the work.
    """
    plain = _PLAIN_WORD.fullmatch(piece)
    if plain and plain[2] != "w" and not _CONTRACTION.search(piece):
        return _piece(f"{plain[1]}w{plain[3]}", last).replace("w", plain[2])
    tokens = _treebank()(f"x {piece}")[1:] if last else _treebank()(f"x {piece} x")[1:-1]
    return " ".join(tokens).replace("< unk >", "<unk>")


@cache
def _treebank() -> Callable[[str], list[str]]:
    from nltk.tokenize import NLTKWordTokenizer

    return NLTKWordTokenizer().tokenize
