"""Reading a user's vectors with gensim: word2vec text or binary, GloVe, and gensim's own format."""

import io
import re
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from tempfile import NamedTemporaryFile
from typing import IO, Any, NamedTuple

import numpy as np

from exposure_bias.base.errors import UserError
from exposure_bias.data import gensim_files
from exposure_bias.data.archives import members
from exposure_bias.data.cleaning import clean
from exposure_bias.data.encoding import Text
from exposure_bias.data.locations import is_stray
from exposure_bias.data.vectors import Vector
from exposure_bias.data.vocabulary import UNKNOWN, Vocabulary

EXAMPLES = 8
_FASTTEXT = b"\xba\x16\x4f\x2f"
_HEADER = re.compile(r"\s*(\d+)\s+(\d+)\s*")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")


class Found(NamedTuple):
    vectors: dict[int, Vector]  # by word id
    others: list[str]  # some of the file's words that the vocabulary lacks


def read_vectors(path: Path, vocabulary: Vocabulary, encoding: str | None = None) -> Found:
    """A word's first entry counts; failing one, the first that differs only in case."""
    exact: dict[int, Vector] = {}
    folded: dict[int, Vector] = {}
    others: list[str] = []
    for word, vector in _entries(path, vocabulary, encoding):
        if vector is None or not (ids := _ids(word, vocabulary)):
            if len(others) < EXAMPLES and any(map(str.isalpha, word)):
                others.append(word)
        elif not np.isfinite(vector).all():
            raise UserError(f"{path}: the vector of '{word}' is not finite.")
        elif vector.any():
            for is_exact, index in ids.items():
                (exact if is_exact else folded).setdefault(index, vector)
    if len(folded | exact) < 2:
        raise UserError(
            f"{path} has vectors for fewer than two words of the corpus. Its words look like this: "
            f"{', '.join(others)}. Check `vectors.source`."
        )
    return Found(folded | exact, others)


def _ids(word: str, vocabulary: Vocabulary) -> dict[bool, int]:
    """The word's own id under True, and that of its lower case under False, where the vocabulary has them."""
    cleaned = clean(word)
    ids = zip((True, False), vocabulary.encode([cleaned, cleaned.lower()]), strict=True)
    return {is_exact: index for is_exact, index in ids if index != UNKNOWN or word == "<unk>"}


def _entries(path: Path, vocabulary: Vocabulary, encoding: str | None) -> Iterator[tuple[str, Vector | None]]:
    files = (member for member in members(path, encoding) if not (member.name and is_stray(PurePosixPath(member.name))))
    for number, member in enumerate(files):
        if number:
            raise UserError(f"{path} holds several files, such as {member.name}. Unpack it, and name one.")
        head = member.stream.peek()[:4096]
        if head.startswith(_FASTTEXT):
            raise UserError(f"{path} is a whole fastText model. Use the .vec file that is published beside it.")
        if head.startswith(b"\x80"):
            yield from gensim_files.read(path, member.stream)
        elif re.match(rb"\d+ \d+\s*\n", head) and member.found.kind == "application/octet-stream":
            keyed = _load(path, member.stream, binary=True)
            yield from ((word, keyed[word]) for word in keyed.index_to_key if word is not None)
        else:
            yield from _from_text(path, member.text(str(path)), vocabulary)


def _from_text(path: Path, text: Text, vocabulary: Vocabulary) -> Iterator[tuple[str, Vector | None]]:
    """gensim gets only the lines of our words. It cannot read a word that holds a space, as some of GloVe's do."""
    promised = dimensions = count = 0
    words: list[str] = []
    lines: list[str] = []
    for number, line in enumerate(text, 1):
        if not dimensions and (header := _HEADER.fullmatch(line)):
            promised, dimensions = map(int, header.groups())
        elif fields := line.split():
            dimensions, count = dimensions or len(fields) - (not line[0].isspace()), count + 1
            word, numbers = " ".join(fields[:-dimensions]), fields[-dimensions:]
            spare = len(fields) > dimensions + 1 and re.fullmatch(r"-?\d+\.\d+", fields[-dimensions - 1])
            if spare or len(fields) < dimensions + (not line[0].isspace()) or not _NUMBER.fullmatch(fields[-1]):
                raise UserError(f"{path}, line {number} is not a word and {dimensions} numbers.")
            if _ids(word, vocabulary):
                lines.append(f"{len(words)} {' '.join(numbers)}\n")
                words.append(word)
            else:
                yield word, None
    if count < promised:
        raise UserError(f"{path} is cut off: line 1 promises {promised:,} words, and {count:,} follow.")
    keyed = _load(path, io.BytesIO(f"{len(words)} {dimensions}\n{''.join(lines)}".encode()), binary=False)
    yield from zip(words, keyed.vectors, strict=True)


def _load(path: Path, stream: IO[bytes], binary: bool) -> Any:
    from gensim.models import KeyedVectors

    with NamedTemporaryFile() as copy:  # gensim takes no stream
        shutil.copyfileobj(stream, copy)
        copy.flush()
        try:
            return KeyedVectors.load_word2vec_format(copy.name, binary=binary, unicode_errors="replace")
        except (EOFError, ValueError, MemoryError) as error:
            raise UserError(f"Cannot read {path} as word vectors: {error!r}. It may be cut off.") from error
