"""The one decoder. It recognises UTF-8, 16 and 32, and reads any other encoding only if it is given the name."""

import codecs
import io
import re
from collections.abc import Iterator
from typing import Any, NamedTuple

from exposure_bias.base.errors import UserError

HEAD = 32 << 20  # the bytes of each file from which its kind and its encoding are told
MAX_LINE = 20_000_000  # characters; a JSON line may hold a whole book

ADVICE = "Save it as UTF-8, or name its encoding, as in `corpus.encoding: cp1252` (or cp1250, cp1251, mac-roman)."
_UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be"]


class NotText(UserError):
    """The file is binary."""


class Detected(NamedTuple):
    kind: str  # a MIME type
    encoding: str
    is_binary: bool


def detect(head: bytes, named: str | None = None) -> Detected:
    import chardet  # here, since training imports the settings of the corpus, and must work without it

    named = named or "utf-8"
    found: Any = chardet.detect(head, max_bytes=HEAD, include_encodings=[*_UNICODE, named], no_match_encoding=named)
    encoding = codecs.lookup(found["encoding"] or named).name
    # Text with a few control characters, such as a terminal's colours, is called a stream of octets too.
    may_be_text = found["mime_type"] == "application/octet-stream" and (b"\0" not in head or named[:6] in _UNICODE[2:])
    is_binary = found["encoding"] is None and not may_be_text
    return Detected(found["mime_type"], encoding if encoding in _UNICODE else named, is_binary)


class Text:
    """The text of one file, which can be read once: by lines, or by `read`."""

    def __init__(self, name: str, stream: "io.BufferedReader[Any]", found: Detected, advice: str = ADVICE):
        if found.is_binary:
            raise NotText(f"{name} is binary ({found.kind}), not text.")
        self.name, self.encoding, self._advice, self._line = name, found.encoding, advice, 1
        self.start = stream.peek()[: 1 << 16].decode(self.encoding, "ignore")
        # In a file whose lines end in LF, a lone CR ends no line.
        self._mostly_cr = len(re.findall("\r(?![\r\n])", self.start)) > self.start.count("\n")
        self._file = io.TextIOWrapper(stream, self.encoding, newline=None if self._mostly_cr else "\n")

    @classmethod
    def of_bytes(cls, name: str, content: bytes, encoding: str | None = None, advice: str = ADVICE) -> "Text":
        return cls(name, io.BufferedReader(io.BytesIO(content), HEAD), detect(content, encoding), advice)

    def __iter__(self) -> Iterator[str]:
        while line := self.read(MAX_LINE + 1):
            if len(line) > MAX_LINE:
                raise UserError(
                    f"{self.name} has a line of more than {MAX_LINE:,} characters, which is the limit. "
                    "Break it into sentences or paragraphs."
                )
            if "\0" in line:
                raise UserError(f"{self.name} holds NUL bytes among its text: it is binary or damaged.")
            yield line.rstrip("\r\n").replace("\r", " ")

    def read(self, size: int) -> str:
        """Up to the end of the line."""
        try:
            text = self._file.readline(size)
        except UnicodeDecodeError as error:
            before = error.object[: error.start].decode(self.encoding, "ignore")
            line = self._line + before.count("\r" if self._mostly_cr else "\n")
            near = error.object[max(0, error.start - 20) : error.end + 10]
            raise UserError(f"{self.name}, line {line:,} is not {self.encoding}, at {near!r}. {self._advice}") from None
        except UnicodeError:
            raise UserError(
                f"{self.name} has no byte-order mark, which {self.encoding} needs. {self._advice}"
            ) from None
        self._line += text.endswith("\n")
        return text.lstrip("\ufeff")  # files that were joined keep their byte-order marks
