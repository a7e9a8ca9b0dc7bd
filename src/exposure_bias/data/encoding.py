"""Bytes to lines, whatever the encoding and line ending."""

import io
import re
from collections.abc import Iterator
from functools import partial

from exposure_bias.data.archives import Member, member_of
from exposure_bias.errors import UserError

MAX_LINE = 20_000_000  # characters; a JSON line may hold a whole book

_ADVICE = "Save it as UTF-8, or set `corpus.encoding` (such as cp1252, cp1251 or mac-roman)."
_UNMISTAKABLE = ("utf-8-sig", "utf-16", "utf-32")  # the setting is for the files that do not say what they are


class NotText(UserError):
    """The file is binary."""


class Text:
    """The text of one file, which can be read once: by lines, or by `read`."""

    def __init__(self, name: str, member: Member, encoding: str = "auto", advice: str = _ADVICE):
        self.name, self._advice = name, advice
        named = encoding != "auto" and (encoding.startswith(_UNMISTAKABLE[1:]) or b"\0" not in member.stream.peek())
        if member.encoding is None and not named:
            raise NotText(f"{name} is binary ({member.kind}), not text. Is it text after all? {advice}")
        found = (member.encoding or encoding).lower().replace("ascii", "utf-8")
        self.encoding = found if encoding == "auto" or found.startswith(_UNMISTAKABLE) else encoding
        self.start = member.stream.peek()[: 1 << 16].decode(self.encoding, "ignore").lstrip("\ufeff")
        # In a file whose lines end in LF, a lone CR ends no line.
        mostly_cr = len(re.findall("\r(?![\r\n])", self.start)) > self.start.count("\n")
        self._file = io.TextIOWrapper(member.stream, self.encoding, newline=None if mostly_cr else "\n")

    @classmethod
    def of_bytes(cls, name: str, content: bytes, advice: str) -> "Text":
        return cls(name, member_of("", io.BytesIO(content)), advice=advice)

    def __iter__(self) -> Iterator[str]:
        try:
            for line in iter(partial(self._file.readline, MAX_LINE + 1), ""):
                if len(line) > MAX_LINE:
                    raise UserError(
                        f"{self.name} has a line of more than {MAX_LINE:,} characters, which is the limit. "
                        "Break it into sentences or paragraphs."
                    )
                if "\0" in line:
                    raise UserError(f"{self.name} holds NUL bytes among its text: it is binary or damaged.")
                yield line.rstrip("\r\n").replace("\r", " ")
        except UnicodeError as error:
            raise self._undecodable(error) from error

    def read(self, size: int) -> str:
        try:
            return self._file.read(size)
        except UnicodeError as error:
            raise self._undecodable(error) from error

    def _undecodable(self, error: UnicodeError) -> UserError:
        if not isinstance(error, UnicodeDecodeError):
            return UserError(f"{self.name} has no byte-order mark, which {self.encoding} needs. {self._advice}")
        near = error.object[max(0, error.start - 30) : error.end + 10]
        return UserError(f"{self.name} is not all {self.encoding}, as at {near!r}. {self._advice}")
