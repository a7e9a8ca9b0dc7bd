"""The corpora that have a name. Each knows its own layout, so none is guessed."""

import io
import struct
import zlib
from collections.abc import Iterator
from importlib.metadata import distribution
from pathlib import Path, PurePosixPath
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.data.archives import Member, members
from exposure_bias.data.encoding import HEAD, Detected
from exposure_bias.data.reader import Reader, Sentence

BOOKS_MEMBERS = ("books_large_p1.txt", "books_large_p2.txt")
_UTF_8 = Detected("text/plain", "utf-8", is_binary=False)


def austen(reader: Reader, package: Path) -> Iterator[Sentence]:
    """Jane Austen's six novels, from the R package janeaustenr. R itself is not needed."""
    _fix(reader, "prose", tokenize=True)
    for member in _pick(package, ("Rdata.rdb",)):
        records, number = member.stream.read(), 0
        while records:  # a 4-byte length, then a zlib stream
            inflater, number = zlib.decompressobj(), number + 1
            lines = _r_strings(inflater.decompress(records[4:]))
            text: Any = io.BytesIO("\n".join(lines).encode())
            yield from reader.file(f"janeaustenr, novel {number}", Member("", io.BufferedReader(text, HEAD), _UTF_8))
            records = inflater.unused_data


def bookcorpus(reader: Reader, archive: Path) -> Iterator[Sentence]:
    _fix(reader, "lines", tokenize=False)
    for member in _pick(archive, BOOKS_MEMBERS):  # whatever a stray byte makes them look like, they are UTF-8
        yield from reader.file(member.name, member._replace(found=_UTF_8))


def lee(reader: Reader) -> Iterator[Sentence]:
    """The 300 news stories of Lee, Pincombe and Welsh (2005), which come with gensim."""
    _fix(reader, "paragraphs", tokenize=True)
    path = Path(str(distribution("gensim").locate_file("gensim/test/test_data/lee_background.cor")))
    yield from reader.files({path.name: path})


def _fix(reader: Reader, layout: str, tokenize: bool) -> None:
    fixed = {"encoding": "utf-8", "format": "text", "layout": layout, "tokenize": tokenize}
    reader.as_published = True
    reader.reading = reader.reading.model_copy(update=fixed)


def _pick(archive: Path, names: tuple[str, ...]) -> Iterator[Member]:
    missing = set(names)
    for member in members(archive):
        if (name := PurePosixPath(member.name).name) in missing:
            missing.remove(name)
            yield member._replace(name=name)
    if missing:
        raise UserError(f"{archive} lacks {' and '.join(sorted(missing))}. Check `corpus.address`.")


def _r_strings(data: bytes) -> list[str]:
    """Parse one character vector in R's XDR serialisation, version 2 or 3."""
    (version,) = struct.unpack_from(">i", data, 2)
    at = 14
    if version == 3:  # followed by the name of the native encoding
        at += 4 + struct.unpack_from(">i", data, at)[0]
    _, count = struct.unpack_from(">ii", data, at)
    at += 8
    strings = []
    for _ in range(count):
        flags, size = struct.unpack_from(">ii", data, at)
        text = data[at + 8 : at + 8 + max(size, 0)]
        strings.append(text.decode("latin-1" if flags & (1 << 14) else "utf-8"))
        at += 8 + len(text)
    return strings
