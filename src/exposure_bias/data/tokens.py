"""A sentence to its words, the same way for a corpus and for a trained model's input."""

import re
from collections.abc import Callable, Iterator
from functools import cache, lru_cache
from typing import Any

from exposure_bias.data import languages
from exposure_bias.data.cleaning import clean

_ITALICS = re.compile(r"(?<![^\W_])_+(?=\w)|(?<=\S)_+(?![^\W_])")  # _so_, as plain-text books mark emphasis
_PLAIN_WORD = re.compile(r"([^\w']*)([^\W\d_]+(?:-[^\W\d_]+)*)([^\w']*)")
_INNER_STOP = re.compile(r"""\.["')\]]*\s+\S""")
_JOINT, _GLUE = re.compile(r"(?<=[^\s@])@@ (?=\S)"), "\ue000"
_PIECE_END = re.compile(r"(?<=\S)@@(?: |$)")
_BLANK_START = re.compile(r"\A\s*\n")
_SPACED_STOP = re.compile(r" +\.(?= |$)")
_CONTRACTION = re.compile("cannot|gimme|gonna|gotta|lemme|wanna", re.IGNORECASE)


def words_of(
    sentence: str,
    tokenize: bool,
    lowercase: bool,
    language: str = "en",
    several: bool = False,
    underscores: bool = False,
) -> list[str]:
    """Split by Penn Treebank rules, or at white space alone if the text is already tokenised.

    Those rules set a full stop apart only at the end, so a text that may hold `several` sentences is cut into them.
    Unless it keeps `underscores`, those that mark emphasis are dropped.
    """
    sentence = clean(languages.with_spaces(sentence, language), keep_quotes=languages.is_unspaced(language))
    if tokenize:
        parts = (
            _sentences_in(sentence, language, underscores) if several and _INNER_STOP.search(sentence) else [sentence]
        )
        sentence = " ".join(_tokenized(part, language, underscores) for part in parts)
    return (languages.lowered(sentence, language) if lowercase else sentence).split()


def words_as_in(text: dict[str, Any], sentence: str) -> list[str]:
    """Tokenise as a corpus was, given its facts `text`."""
    return words_of(
        sentence,
        text["tokenize"],
        text["lowercase"],
        text.get("language", "en"),
        text.get("several", False),
        text.get("underscores", False),
    )


def _sentences_in(text: str, language: str, underscores: bool) -> Iterator[str]:
    from exposure_bias.data.segments import Splitter  # here, since training must work without its library

    return Splitter(language, raw=True, underscores=underscores).sentences(text.splitlines(), "paragraphs")


def _tokenized(sentence: str, language: str, underscores: bool) -> str:
    sentence = languages.set_apart(sentence, language)
    if "@@ " in sentence:  # a word in pieces is tokenised as a whole, and keeps its markers
        return _tokenized(_JOINT.sub(_GLUE, sentence).replace("@@ ", "@ @ "), language, underscores).replace(
            _GLUE, "@@ "
        )
    if not (pieces := (_ITALICS.sub("", sentence) if "_" in sentence and not underscores else sentence).split()):
        return ""
    tokens = [*map(_piece, pieces[:-1]), _piece(pieces[-1], True)]
    if languages.is_unspaced(language):  # where every mark stands alone, the rules would take each quote to open
        tokens = [piece if piece == '"' else token for piece, token in zip(pieces, tokens, strict=True)]
    return " ".join(tokens)


def joined(text: str) -> str:
    """In whole words, line by line. subword-nmt ends a piece with @@, and SentencePiece starts a word with U+2581."""
    return "\n".join(map(_joined, text.split("\n")))


def _joined(line: str) -> str:
    if "\u2581" in line:
        return line.replace(" ", "").replace("\u2581", " ").strip()
    return _PIECE_END.sub("", line) if "@@" in line else line


def trimmed(text: str) -> str:
    """Without the white space around it, but with the indentation of its first line. One space is none."""
    text = _BLANK_START.sub("", text.rstrip())
    return text if "\n" in text or text.startswith(("  ", "\t")) else text.lstrip()


def on_one_line(text: str) -> str:
    return " ".join(text.split())


def detokenized(words: list[str], language: str = "en") -> str:
    from nltk.tokenize.treebank import TreebankWordDetokenizer

    return languages.set_together(_SPACED_STOP.sub(".", TreebankWordDetokenizer().detokenize(words)), language)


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
