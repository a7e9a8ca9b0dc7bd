"""Plain, compressed and archived files as streams of bytes.

Formats are told by content, not by name. Nothing is unpacked to disk, so no member can land outside a folder.
"""

import bz2
import gzip
import lzma
import re
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from exposure_bias.errors import UserError

CHUNK = 1 << 20
MAX_UNPACKED = 100 * 10**9
# Text packs to about a fifth. Past FREE_UNPACKED bytes, a far higher ratio marks a decompression bomb.
MAX_RATIO = 200
FREE_UNPACKED = 200 * 10**6

_COMPRESSIONS: dict[bytes, Callable[[IO[bytes]], Any]] = {
    rb"\x1f\x8b": gzip.open,
    rb"BZh[1-9](1AY&SY|\x17rE8P)": bz2.open,
    rb"\xfd7zXZ\x00": lzma.open,
}

Member = tuple[str, Iterator[bytes]]


def members(path: Path) -> Iterator[Member]:
    """Yield each file within `path` as its name and its chunks. A file that is no archive has the name ''."""
    limit = min(MAX_UNPACKED, max(FREE_UNPACKED, MAX_RATIO * path.stat().st_size))
    unpacked = 0

    def count(size: int) -> None:
        nonlocal unpacked
        unpacked += size
        if unpacked > limit:
            raise UserError(
                f"{path} unpacks to more than {limit:,} bytes. The limit is {MAX_RATIO} times a file's size "
                f"(at least {FREE_UNPACKED:,} bytes, at most {MAX_UNPACKED:,}). If it is real text, unpack it first."
            )

    def chunks(stream: IO[bytes]) -> Iterator[bytes]:
        with _naming(path):
            while chunk := stream.read(CHUNK):
                count(len(chunk))
                yield chunk

    with _naming(path), path.open("rb") as file:
        if _head(file).startswith((b"PK\x03\x04", b"PK\x05\x06")):
            with zipfile.ZipFile(file) as zipped:
                if {"[Content_Types].xml", "mimetype"} & set(zipped.namelist()):  # an office file or an e-book
                    file.seek(0)
                    yield "", chunks(file)
                    return
                for entry in sorted(zipped.infolist(), key=lambda entry: entry.filename):
                    if not entry.is_dir():
                        yield entry.filename, chunks(_decompress(zipped.open(entry)))
            return
        stream = _decompress(file)
        if _head(stream)[257:263] not in (b"ustar\0", b"ustar "):
            yield "", chunks(stream)
            return
        with tarfile.open(fileobj=stream, mode="r:") as tar:
            for item in tar:
                expected = unpacked + item.size
                if item.isfile() and (content := tar.extractfile(item)):
                    yield item.name, chunks(_decompress(content))
                count(max(0, expected - unpacked))  # passing over a member unpacks it too
        for _ in chunks(stream):  # the compression's own checksum comes last
            pass


def _head(stream: Any) -> bytes:
    return stream.peek(512)[:512]


def _decompress(stream: IO[bytes]) -> IO[bytes]:
    for magic, opener in _COMPRESSIONS.items():
        if re.match(magic, _head(stream)):
            return opener(stream)
    return stream


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    try:
        yield
    except (
        OSError,
        EOFError,
        RuntimeError,
        zlib.error,
        lzma.LZMAError,
        zipfile.BadZipFile,
        tarfile.TarError,
    ) as error:
        raise UserError(f"Cannot read {path}: {error}. If it is cut off or damaged, copy it again.") from error
