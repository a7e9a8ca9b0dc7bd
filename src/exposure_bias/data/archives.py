"""The files within a plain, compressed or archived file, as streams. Nothing is unpacked to disk."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import IO, Any, NamedTuple

import chardet
from smart_open.compression import compression_wrapper

from exposure_bias.errors import UserError

HEAD = 32 << 20  # the bytes of each file from which its kind and its encoding are told
MAX_UNPACKED = 100 * 10**9
# Text packs to about a fifth. Past FREE_UNPACKED bytes, a far higher ratio marks a decompression bomb.
MAX_RATIO, FREE_UNPACKED = 200, 200 * 10**6

_COMPRESSIONS = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz", b"\x28\xb5\x2f\xfd": ".zst"}
# Plain ASCII can pass for the first two, and Windows-1252 for the third. `corpus.encoding` may still name them.
_UNLIKELY = ("hz", "utf-7", "iso8859-15")

Read = Callable[[IO[bytes], int], bytes]


class Member(NamedTuple):
    name: str  # within its archive, or empty
    stream: "io.BufferedReader[io.RawIOBase]"
    kind: str  # a MIME type
    encoding: str | None  # None if it is no text
    confidence: float  # in that encoding, from 0 to 1


def members(path: Path) -> Iterator[Member]:
    """A member can be read only until the next is asked for."""
    limit = min(MAX_UNPACKED, max(FREE_UNPACKED, MAX_RATIO * path.stat().st_size))
    outer, inner = _budget(path, limit), _budget(path, limit)
    with path.open("rb") as file:
        whole = _unpacked("", file, outer)
        try:
            if whole.kind == "application/zip":
                with zipfile.ZipFile(path) as zipped:
                    for name in sorted(entry.filename for entry in zipped.infolist() if not entry.is_dir()):
                        yield _unpacked(name, zipped.open(name), inner)
            elif whole.kind == "application/x-tar":
                for item in (tar := tarfile.open(fileobj=whole.stream, mode="r|")):  # noqa: SIM115
                    if item.isfile() and (content := tar.extractfile(item)):
                        yield _unpacked(item.name, content, inner)
                while whole.stream.read(HEAD):  # the compression's own checksum comes last
                    pass
            else:
                yield whole
        except (zipfile.BadZipFile, tarfile.TarError, RuntimeError) as error:
            raise unreadable(path, error) from error


def member_of(name: str, source: IO[bytes], read: Read = lambda source, size: source.read(size)) -> Member:
    raw: io.RawIOBase = _Through(source, read)
    stream = io.BufferedReader(raw, HEAD)
    found: Any = chardet.detect(stream.peek(), max_bytes=HEAD, exclude_encodings=_UNLIKELY)
    return Member(name, stream, found["mime_type"], found["encoding"], found["confidence"])


def _unpacked(name: str, source: IO[bytes], read: Read) -> Member:
    member = member_of(name, source, read)
    head = member.stream.peek()  # a copy of up to HEAD bytes
    for signature, suffix in _COMPRESSIONS.items():
        if head.startswith(signature):
            unpacked: Any = compression_wrapper(member.stream, "rb", suffix)
            return member_of(name, unpacked, read)
    return member


def _budget(path: Path, limit: int) -> Read:
    """A `read` that counts its bytes against the limit, and names the file in any error."""
    left = limit

    def read(source: IO[bytes], size: int) -> bytes:
        nonlocal left
        try:
            data = source.read(size)
        except UserError:
            raise
        except Exception as error:  # each decompressor has its own
            raise unreadable(path, error) from error
        if (left := left - len(data)) < 0:
            raise UserError(
                f"{path} unpacks to more than {limit:,} bytes. The limit is {MAX_RATIO} times a file's size "
                f"(at least {FREE_UNPACKED:,} bytes, at most {MAX_UNPACKED:,}). If it is real text, unpack it first."
            )
        return data

    return read


class _Through(io.RawIOBase):
    def __init__(self, source: IO[bytes], read: Read):
        self._source, self._read = source, read

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._read(self._source, len(buffer))
        buffer[: len(data)] = data
        return len(data)


def unreadable(path: Path | str, error: Exception) -> UserError:
    return UserError(f"Cannot read {path}: {error}. If it is cut off or damaged, copy it again.")
