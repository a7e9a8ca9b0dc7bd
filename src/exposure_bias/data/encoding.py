"""Bytes to clean lines, whatever the encoding and line ending."""

import codecs
import re
import unicodedata
from collections.abc import Iterable, Iterator
from itertools import chain

from exposure_bias.errors import UserError

MAX_LINE = 20_000_000  # characters; a JSON line may hold a whole book

_ADVICE = "Save it as UTF-8, or set `corpus.encoding` (such as cp1252, cp1251 or mac-roman)."
_BOMS = {
    codecs.BOM_UTF32_LE: "utf-32",
    codecs.BOM_UTF32_BE: "utf-32",
    codecs.BOM_UTF16_LE: "utf-16",
    codecs.BOM_UTF16_BE: "utf-16",
    codecs.BOM_UTF8: "utf-8-sig",
}
_CONTROL_BYTES = re.compile(rb"[\x00-\x08\x0e-\x19\x1c-\x1f]")
_LINE_END = re.compile(r"\r*\n|\r")
# How UTF-8, and then Mac, Central European, Cyrillic or Asian text, looks when read as Windows-1252.
_MISREAD_UTF8 = re.compile("Ã[\xa1-\xbf]|â€|Â[\xa0-\xbf]")
_MISREAD_OTHER = re.compile("[a-z][ŽŠŒŸƒ†‡ˆ‰˜³¹¿±À-ÖØ-Þ][a-z]|[À-ÖØ-öø-ÿ]{5}")  # noqa: RUF001
_PLAIN_FORMS = (
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\xa0\u2007\u2009\u202f", " ")
    | dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060\xad", "")
    | {"\u2026": "...", "\u2014": "--", "\u2011": "-", "\ufb01": "fi", "\ufb02": "fl"}
)
_FANCY = re.compile(f"[{''.join(_PLAIN_FORMS)}]")
_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f]")  # terminal colours too


class NotText(UserError):
    """The file is binary."""


def clean(text: str) -> str:
    """Compose accents, straighten quotes and dashes, and drop invisible marks."""
    if not text.isprintable():
        text = _CONTROLS.sub("", text)
    if text.isascii():
        return text
    return _FANCY.sub(lambda match: _PLAIN_FORMS[match[0]], unicodedata.normalize("NFC", text))


class Lines:
    """The lines of one file, read once. Afterwards `encoding` says how it was read.

    `auto` takes a byte-order mark at its word, and otherwise reads UTF-8. A file that is plain ASCII up to
    its first invalid byte, however far in, is Windows-1252 (which covers Latin-1).
    """

    def __init__(self, name: str, chunks: Iterable[bytes], encoding: str, advice: str = _ADVICE):
        self.name, self.encoding, self._chunks, self._advice = name, encoding, iter(chunks), advice

    def __iter__(self) -> Iterator[str]:
        rest = ""
        for text in self._decode():
            text = rest + text
            body = text.rstrip("\r")  # its LF may come with the next chunk
            *lines, rest = _LINE_END.split(body) if "\r" in body else body.split("\n")
            rest += text[len(body) :]
            if len(rest) > MAX_LINE:
                raise UserError(
                    f"{self.name} has a line of more than {MAX_LINE:,} characters, which is the limit. "
                    "Break it into sentences or paragraphs."
                )
            yield from lines
        if rest:
            yield rest.rstrip("\r")

    def _decode(self) -> Iterator[str]:
        first = next(self._chunks, b"")
        guessing = self.encoding == "auto"
        if guessing:
            self.encoding = self._sniff(first[:4096])
        elif not self.encoding.startswith(("utf-16", "utf-32")) and (found := self._sniff(first[:4096])) != "utf-8":
            self.encoding = found  # the setting is for the files that do not say what they are
        decoder = codecs.getincrementaldecoder(self.encoding)()
        only_ascii, line = True, 1
        for chunk in chain([first], self._chunks, [b""]):
            try:
                try:
                    text = decoder.decode(chunk, final=not chunk)
                except UnicodeDecodeError as error:
                    before = error.object[: error.start]
                    if not (guessing and self.encoding == "utf-8" and only_ascii and before.isascii()):
                        raise
                    self.encoding = "windows-1252"
                    decoder = codecs.getincrementaldecoder(self.encoding)()
                    text = decoder.decode(error.object)
            except UnicodeDecodeError as error:
                line += error.object[: error.start].count(b"\n")
                raise self._ambiguous(line, f"the byte 0x{error.object[error.start]:02x} is invalid") from error
            except UnicodeError as error:
                raise self._ambiguous(line, "there is no byte-order mark") from error
            if guessing and self.encoding == "windows-1252":
                self._check_western(text, line)
            if "\0" in text:
                raise UserError(f"{self.name} holds NUL bytes among its text: it is binary or damaged.")
            only_ascii = only_ascii and text.isascii()
            line += text.count("\n")
            yield text

    def _sniff(self, head: bytes) -> str:
        for mark, encoding in _BOMS.items():
            if head.startswith(mark):
                return encoding
        for zeros, other, encoding in (
            (head[1::2], head[::2], "utf-16-le"),
            (head[::2], head[1::2], "utf-16-be"),
        ):
            if zeros.count(0) > 0.6 * len(zeros) and len(_CONTROL_BYTES.findall(other)) < 0.1 * len(other):
                return encoding
        if (
            b"\0" in head
            or head.startswith((b"%PDF", b"{\\rtf"))
            or len(_CONTROL_BYTES.findall(head)) > 0.02 * len(head)
        ):
            raise NotText(f"{self.name} is binary, not text. Is it text after all? {self._advice}")
        return "utf-8"

    def _check_western(self, text: str, line: int) -> None:
        if odd := _MISREAD_UTF8.search(text) or _MISREAD_OTHER.search(text):
            line += text.count("\n", 0, odd.start())
            raise self._ambiguous(line, f"it is not UTF-8, and '{odd[0]}' is unlikely")

    def _ambiguous(self, line: int, why: str) -> UserError:
        return UserError(
            f"{self.name}, line {line}: {why} in {self.encoding}. The file mixes encodings or uses another "
            f"one. {self._advice}"
        )
