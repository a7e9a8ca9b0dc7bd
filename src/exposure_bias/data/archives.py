"""The files within a plain, compressed or archived file, as streams. Nothing is unpacked to disk."""

import io
import tarfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path, PurePosixPath
from typing import IO, Any, NamedTuple

from smart_open.compression import compression_wrapper

from exposure_bias.base.errors import UserError
from exposure_bias.data.encoding import ADVICE, HEAD, Detected, Text, detect
from exposure_bias.data.locations import is_stray

MAX_UNPACKED = 100 * 10**9
# Text packs to about a fifth. Past FREE_UNPACKED bytes, a far higher ratio marks a decompression bomb.
MAX_RATIO, FREE_UNPACKED = 200, 200 * 10**6

_COMPRESSIONS = {b"\x1f\x8b": ".gz", b"BZh": ".bz2", b"\xfd7zXZ": ".xz", b"\x28\xb5\x2f\xfd": ".zst"}

Read = Callable[[IO[bytes], int], bytes]


class Member(NamedTuple):
    name: str  # within its archive, or empty
    stream: "io.BufferedReader[io.RawIOBase]"
    found: Detected

    def text(self, name: str, advice: str = ADVICE) -> Text:
        return Text(name, self.stream, self.found, advice)


def members(path: Path, encoding: str | None = None) -> Iterator[Member]:
    """A member can be read only until the next is asked for. `encoding` is that of text which is not Unicode."""
    limit = min(MAX_UNPACKED, max(FREE_UNPACKED, MAX_RATIO * path.stat().st_size))
    outer, inner = _budget(path, limit), _budget(path, limit)
    with path.open("rb") as file:
        whole = _unpacked("", file, outer, encoding)
        try:
            if whole.found.kind == "application/zip":
                with zipfile.ZipFile(path) as zipped:
                    for name in sorted(entry.filename for entry in zipped.infolist() if not entry.is_dir()):
                        yield _unpacked(name, zipped.open(name), inner, encoding)
            elif whole.found.kind == "application/x-tar":
                for item in (tar := tarfile.open(fileobj=whole.stream, mode="r|")):  # noqa: SIM115
                    if item.isfile() and (content := tar.extractfile(item)):
                        yield _unpacked(item.name, content, inner, encoding)
                while whole.stream.read(HEAD):  # the compression's own checksum comes last
                    pass
            else:
                yield whole
        except (zipfile.BadZipFile, tarfile.TarError, RuntimeError) as error:
            raise unreadable(path, error) from error


def _unpacked(name: str, source: IO[bytes], read: Read, encoding: str | None) -> Member:
    stream = _buffered(source, read)
    head = stream.peek()  # a copy of up to HEAD bytes
    for signature, suffix in _COMPRESSIONS.items():
        if head.startswith(signature):
            unpacked: Any = compression_wrapper(stream, "rb", suffix)
            stream = _buffered(unpacked, read)
    return Member(name, stream, detect(stream.peek(), encoding))


def _buffered(source: IO[bytes], read: Read) -> "io.BufferedReader[io.RawIOBase]":
    raw: io.RawIOBase = _Through(source, read)
    return io.BufferedReader(raw, HEAD)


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


def read_lines(path: Path, encoding: str | None = None, advice: str = ADVICE) -> list[str]:
    return list(lines_of(path, encoding, advice))


def lines_of(path: Path, encoding: str | None = None, advice: str = ADVICE) -> Iterator[str]:
    """Of a file whose every line counts, blank or not."""
    files = (each for each in members(path, encoding) if not (each.name and is_stray(PurePosixPath(each.name))))
    if first := next(files, None):
        yield from first.text(str(path), advice)
    if (count := bool(first) + sum(1 for _ in files)) != 1:
        raise UserError(f"{path} holds {count} files. Unpack it, and name one.")
