"""Reading a user's vectors: word2vec text or binary, GloVe, and gensim's own format."""

import re
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path, PurePosixPath

import numpy as np

from exposure_bias.data.archives import members
from exposure_bias.data.encoding import Lines, clean
from exposure_bias.data.locations import is_stray
from exposure_bias.data.vectors import Vector
from exposure_bias.data.vocabulary import UNKNOWN, Vocabulary
from exposure_bias.errors import UserError

_HEADER = re.compile(r"\s*(\d+)\s+(\d+)\s*")
_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")

Entries = Iterator[tuple[str, Vector]]


def read_vectors(path: Path, vocabulary: Vocabulary) -> dict[int, Vector]:
    """Vectors by word id. A word's first entry counts; failing one, the first that differs only in case."""
    exact: dict[int, Vector] = {}
    folded: dict[int, Vector] = {}
    for word, vector in _entries(path):
        word = clean(word)
        for found, index in zip((exact, folded), vocabulary.encode([word, word.lower()]), strict=True):
            if (index != UNKNOWN or word == "<unk>") and index not in found and vector.any():
                if not np.isfinite(vector).all():
                    raise UserError(f"{path}: the vector of '{word}' is not finite.")
                found[index] = vector
    if len(folded | exact) < 2:
        raise UserError(f"{path} has vectors for fewer than two words of the corpus. Check `vectors.source`.")
    return folded | exact


def _entries(path: Path) -> Entries:
    seen = None
    for member, chunks in members(path):
        if member and is_stray(PurePosixPath(member)):
            continue
        if seen is not None:
            raise UserError(f"{path} holds several files ({seen}, {member}). Unpack it, and name one.")
        seen, first = member, next(chunks, b"")
        header, _, body = first.partition(b"\n")
        chunks = chain([first], chunks)
        sizes = _HEADER.fullmatch(header.decode("latin-1"))
        if re.match(rb"\x80[\x02-\x05]", first):
            yield from _gensim(path)
        elif sizes and re.search(rb"[\x00-\x08\x0e-\x1f]", body[:4096]):
            yield from _binary(path, chunks, int(sizes[1]), int(sizes[2]))
        else:
            yield from _text(path, Lines(str(path), chunks, "auto", advice="Save it as UTF-8."))


def _text(path: Path, lines: Iterable[str]) -> Entries:
    promised = dimensions = None
    count = 0
    for number, line in enumerate(lines, 1):
        fields = re.split("[ \t]+", line.strip(" \t")) if "\t" in line or "  " in line else line.strip(" ").split(" ")
        if not line.strip():
            continue
        if dimensions is None:
            if sizes := _HEADER.fullmatch(line):
                promised, dimensions = int(sizes[1]), int(sizes[2])
                continue
            dimensions = len(fields) - 1 if line[0] not in " \t" or not _NUMBER.fullmatch(fields[0]) else len(fields)
        # A word may be a space or hold one, so the numbers are counted from the right.
        word, numbers = fields[:-dimensions], fields[-dimensions:]
        try:
            spare = len(word) > 1 and _NUMBER.fullmatch(word[-1]) and "." in word[-1]
            if len(numbers) < dimensions or spare or not (word or line[0] in " \t"):
                raise ValueError(f"it has {len(fields)} fields")
            vector = np.array(numbers, np.float32)
        except ValueError as error:
            raise UserError(f"{path}, line {number} is not a word and {dimensions} numbers: {error}.") from error
        count += 1
        yield " ".join(word), vector
    if promised is not None and count < promised:
        raise _cut_off(path, count, promised)


def _binary(path: Path, chunks: Iterator[bytes], promised: int, dimensions: int) -> Entries:
    data, size = next(chunks), 4 * dimensions
    at = data.index(b"\n") + 1
    for count in range(promised):
        while (space := data.find(b" ", at + 1)) < 0 or len(data) < space + 1 + size:
            if not (more := next(chunks, b"")):
                raise _cut_off(path, count, promised)
            data, at = data[at:] + more, 0
        word = data[at:space].lstrip(b"\n").decode(errors="replace")
        yield word, np.frombuffer(data[space + 1 : space + 1 + size], "<f4")
        at = space + 1 + size


def _gensim(path: Path) -> Entries:
    from gensim.utils import SaveLoad

    try:
        model = SaveLoad.load(str(path))
        vectors = getattr(model, "wv", model)
        words = vectors.index_to_key
    except Exception as error:  # unpickling can raise anything
        raise UserError(f"Cannot read {path} as gensim's vectors: {error!r}.") from error
    return ((str(word), vectors[word]) for word in words)


def _cut_off(path: Path, count: int, promised: int) -> UserError:
    return UserError(f"{path} is cut off: line 1 promises {promised:,} words, and {count:,} follow.")
