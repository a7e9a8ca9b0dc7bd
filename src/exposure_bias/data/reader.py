"""Files to tokenised sentences, as a stream, with a record of what was read and how."""

from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from exposure_bias.data import gutenberg, languages, markup, records, segments, tables
from exposure_bias.data import layout as layouts
from exposure_bias.data.archives import Member, members
from exposure_bias.data.encoding import NotText
from exposure_bias.data.locations import is_stray, kind_by_name
from exposure_bias.data.settings import Reading
from exposure_bias.data.tokens import words_of
from exposure_bias.errors import UserError


class Sentence(NamedTuple):
    words: list[str]
    written: str
    file: str


class Reader:
    """Streams sentences, and keeps `read` and `skipped` for the report."""

    def __init__(self, reading: Reading):
        self.reading = reading
        self.as_published = False  # for the named corpora, whose sentences must stay what they have always been
        self.read: list[dict[str, Any]] = []
        self.skipped: list[dict[str, str]] = []

    def files(self, paths: dict[str, Path]) -> Iterator[Sentence]:
        """Read files, given by the names to report them under. Among several, those that are no text are skipped."""
        asked_for = all(kind_by_name(shown) == "other" for shown in paths)  # as by a glob for HTML files
        for shown, path in paths.items():
            if kind_by_name(shown) == "other" and not asked_for:
                self.skip(shown, "not running text")
                continue
            for member in members(path, self.reading.code_page):
                name, inside = f"{shown}:{member.name}" if member.name else shown, PurePosixPath(member.name)
                if member.name and (is_stray(inside) or kind_by_name(member.name) == "other"):
                    self.skip(name, "not part of the text" if is_stray(inside) else "not running text")
                    continue
                try:
                    yield from self.file(name, member)
                except NotText:
                    if len(paths) == 1 and not member.name:
                        raise
                    self.skip(name, "binary")

    def skip(self, name: str, why: str) -> None:
        self.skipped.append({"file": name, "why": why})

    def file(self, name: str, member: Member) -> Iterator[Sentence]:
        how, language = self.reading, languages.code_of(self.reading.language)
        dropped: Counter[str] = Counter()
        encoding, kind, lines = self._lines(name, member, dropped)
        if drops_markup := how.markup == "drop" and not self.as_published:
            lines = markup.without_markup(lines, dropped, markdown=kind_by_name(name) == "markdown")
        preview, lines = _peek(languages.with_spaces(line, language) for line in lines)
        tokenize = layouts.needs_tokenizing(name, preview, language) if how.tokenize == "auto" else bool(how.tokenize)
        layout: str = layouts.guess_layout(name, preview, tokenize, language) if how.layout == "auto" else how.layout
        facts: dict[str, Any] = {
            "file": name,
            "encoding": encoding,
            "format": kind,
            "layout": layout,
            "tokenize": tokenize,
            "gutenberg_lines": 0,
            "sentences": 0,
        }
        self.read.append(facts)

        splitter = segments.Splitter(language, tokenize, titles_after_dashes=not self.as_published)
        try:
            for sentence in splitter.sentences(lines, layout, preview):
                written = markup.unescaped(sentence) if tokenize and drops_markup else sentence
                if words := words_of(written, tokenize, how.lowercase, language):
                    facts["sentences"] += 1
                    yield Sentence(words, written, name)
        finally:  # also when a preview stops early
            facts.update(+dropped)

    def _lines(self, name: str, member: Member, dropped: Counter[str]) -> tuple[str, str, Iterator[str]]:
        """A file's encoding, its format, and the lines of its text."""
        how = self.reading
        if member.found.kind == records.PARQUET:
            return "utf-8", "parquet", _as_lines(records.parquet(name, member, how.field), dropped)
        text = member.text(name)
        if text.start.startswith("{\\rtf"):
            raise NotText(f"{name} is an RTF document. Save it as plain text.")
        kind = records.json_format(text.start, kind_by_name(name)) if how.format == "auto" else how.format
        if kind in ("json", "jsonl"):
            read = records.json_array if kind == "json" else records.json_lines
            return text.encoding, kind, _as_lines(read(text, how.field), dropped)
        preview, lines = _peek(text)
        certain = "table" in (kind, kind_by_name(name))
        if kind != "text" and (table := tables.find_table(name, preview, how.field, certain)):
            return text.encoding, table.describe(), _as_lines(table.texts(name, lines), dropped)
        if kind != "text" and how.field.isdecimal():
            raise UserError(f"{name} does not look like a table, yet `corpus.field` is a number. Set `corpus.format`.")
        return text.encoding, "text", gutenberg.without_gutenberg(lines, dropped)


def _as_lines(texts: Iterable[str | None], dropped: Counter[str]) -> Iterator[str]:
    """The lines of every record's text, with two blank lines after each record, which end any paragraph."""
    for text in texts:
        if text and not text.isspace():
            yield from text.splitlines()
            yield from ("", "")
        else:
            dropped["empty_records"] += 1


def _peek(lines: Iterable[str]) -> tuple[list[str], Iterator[str]]:
    """The first lines, up to two million characters, and then all lines."""
    rest = iter(lines)
    head, size = [], 0
    for line in islice(rest, layouts.PREVIEW):
        head.append(line)
        size += len(line)
        if size > 2_000_000:
            break
    return head, chain(head, rest)
