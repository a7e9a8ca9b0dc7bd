"""Files to tokenised sentences, as a stream, with a record of what was read and how."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, groupby, islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.data import languages, markup, records, segments, tables
from exposure_bias.data import layout as layouts
from exposure_bias.data.archives import Member, members
from exposure_bias.data.encoding import NotText, Text
from exposure_bias.data.locations import is_stray, kind_by_name
from exposure_bias.data.settings import ReadSettings
from exposure_bias.data.tokens import words_of

_END_OF_RECORD = "\x1e"  # as a line. To all that guesses a layout, it is a blank one
_DOCUMENT = re.compile(r"\s*(<!--.*?-->\s*)*<(\?xml|!doctype|html|rdf:)", re.I | re.S)


class Sentence(NamedTuple):
    words: list[str]
    written: str
    origin: tuple[str, int]  # its file, and the record in it


class Reader:
    """Streams sentences, and keeps `read` and `skipped` for the report."""

    def __init__(self, reading: ReadSettings, whole_records: bool = False):
        """With `whole_records`, a sentence is a record with its line breaks. A file of plain text is one record."""
        self.reading, self.whole_records = reading, whole_records
        self.as_published = False  # for the named corpora, whose sentences must stay what they have always been
        self.read: list[dict[str, Any]] = []
        self.skipped: list[dict[str, str]] = []

    def files(self, paths: dict[str, Path]) -> Iterator[Sentence]:
        """Read files, given by the names to report them under. Among several, those that are no text are skipped.

        So are pages and programs, unless there is nothing else.
        """
        read, skipped = len(self.read), len(self.skipped)
        yield from self._files(paths, with_pages=False)
        if len(self.read) == read:
            del self.skipped[skipped:]
            yield from self._files(paths, with_pages=True)

    def _files(self, paths: dict[str, Path], with_pages: bool) -> Iterator[Sentence]:
        for shown, path in paths.items():
            for member in members(path, self.reading.code_page):
                name = f"{shown}:{member.name}" if member.name else shown
                if member.name and is_stray(PurePosixPath(member.name)):
                    self.skip(name, "not part of the text")
                elif not with_pages and _is_a_page(member.name or shown, member):
                    self.skip(name, "not running text")
                else:
                    try:
                        yield from self.file(name, member)
                    except NotText:
                        if len(paths) == 1 and not member.name:
                            raise
                        self.skip(name, "binary")

    def skip(self, name: str, why: str) -> None:
        self.skipped.append({"file": name, "why": why})

    def why_empty(self) -> str:
        """For when no sentence was read."""
        if blank := [file["file"] for file in self.read if file.get("empty_records")]:
            return f"In {blank[0]}, every record is empty in the column '{self.reading.field}'. Check `corpus.field`."
        skipped = "".join(f" Skipped {file['file']}: {file['why']}." for file in self.skipped[:5])
        return f"The corpus is empty: `corpus.source` holds no text.{skipped}"

    def file(self, name: str, member: Member) -> Iterator[Sentence]:
        how, language = self.reading, languages.code_of(self.reading.language)
        dropped: Counter[str] = Counter()
        encoding, kind, lines = self._lines(name, member, dropped)
        if drops_markup := how.markup == "drop" and not self.as_published:
            lines = markup.without_markup(lines, dropped, markdown=kind_by_name(name) == "markdown")
        preview, lines = peek(languages.with_spaces(line, language) for line in lines)
        tokenize = layouts.needs_tokenizing(name, preview, language) if how.tokenize == "auto" else bool(how.tokenize)
        layout: str = "records" if self.whole_records else how.layout
        if layout == "auto":
            layout = layouts.guess_layout(name, preview, tokenize, language)
        facts: dict[str, Any] = {
            "file": name,
            "encoding": encoding,
            "format": kind,
            "layout": layout,
            "tokenize": tokenize,
        }
        self.read.append(counts := facts | {"gutenberg_lines": 0, "sentences": 0})

        splitter = segments.Splitter(language, tokenize, not self.as_published, segments.paragraph_gap(preview))
        try:
            for number, (_, record) in enumerate(groupby(lines, _END_OF_RECORD.__eq__)):
                for sentence in splitter.sentences(record, layout):
                    written = markup.unescaped(sentence) if tokenize and drops_markup else sentence
                    if words := words_of(written, tokenize, how.lowercase, language, several=self.whole_records):
                        counts["sentences"] += 1
                        yield Sentence(words, written, (name, number))
        finally:  # also when a preview stops early
            counts.update(+dropped)

    def _lines(self, name: str, member: Member, dropped: Counter[str]) -> tuple[str, str, Iterator[str]]:
        """A file's encoding, its format, and the lines of its text."""
        how = self.reading
        encoding, kind, content = opened(name, member, how.format, how.field)
        if not isinstance(content, Text):
            fields = records.Fields(name, "line" if kind == "jsonl" else "record")
            texts = (
                record if isinstance(record, str) else "\n\n".join(fields.texts(number, record, how.field))
                for number, record in content
            )
            return encoding, kind, _as_lines(texts, dropped)
        preview, lines = peek(content)
        certain = "table" in (kind, kind_by_name(name))
        if kind != "text" and (table := tables.find_table(name, preview, how.field, certain)):
            cells = (row[table.column] for _, row in table.rows(name, lines))
            return (
                encoding,
                table.describe(),
                _as_lines(cells if self.whole_records else map(tables.unwrapped, cells), dropped),
            )
        if kind != "text" and how.field.isdecimal():
            raise UserError(f"{name} does not look like a table, yet `corpus.field` is a number. Set `corpus.format`.")
        return encoding, "text", markup.without_gutenberg(lines, dropped)


def opened(name: str, member: Member, kind: str, field: str | None) -> tuple[str, str, Text | records.Records]:
    """A file's encoding, its format as far as it is known by now, and its records or else its text."""
    if member.found.kind == records.PARQUET:
        return "utf-8", "parquet", records.parquet(name, member, field)
    text = member.text(name)
    if text.start.startswith("{\\rtf"):
        raise NotText(f"{name} is an RTF document. Save it as plain text.")
    if kind == "auto":
        kind = records.json_format(text.start, kind_by_name(name)) or kind
    read = {"json": records.json_array, "jsonl": records.json_lines}.get(kind)
    return text.encoding, kind, read(text) if read else text


def _is_a_page(name: str, member: Member) -> bool:
    start = member.stream.peek()[:4096].decode(member.found.encoding, "ignore").lstrip("\ufeff")
    return kind_by_name(name) == "other" or bool(_DOCUMENT.match(start))


def _as_lines(texts: Iterable[str], dropped: Counter[str]) -> Iterator[str]:
    for text in texts:
        if text and not text.isspace():
            yield from text.encode(errors="replace").decode().splitlines()
            yield from ("", _END_OF_RECORD)
        else:
            dropped["empty_records"] += 1


def peek(lines: Iterable[str]) -> tuple[list[str], Iterator[str]]:
    """The first lines, up to two million characters, and then all lines."""
    rest = iter(lines)
    head, size = [], 0
    for line in islice(rest, layouts.PREVIEW):
        head.append(line)
        size += len(line)
        if size > 2_000_000:
            break
    return head, chain(head, rest)
