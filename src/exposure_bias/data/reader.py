"""Files to tokenised sentences, as a stream, with a record of what was read and how."""

from collections.abc import Iterable, Iterator
from itertools import chain, islice
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from exposure_bias.data import gutenberg, json_lines, segments
from exposure_bias.data import layout as layouts
from exposure_bias.data.archives import members
from exposure_bias.data.encoding import Lines, NotText
from exposure_bias.data.locations import is_stray
from exposure_bias.data.settings import Reading
from exposure_bias.data.tokens import words_of


class Sentence(NamedTuple):
    words: list[str]
    written: str
    file: str


class Reader:
    """Streams sentences, and keeps `read` and `skipped` for the report."""

    def __init__(self, reading: Reading):
        self.reading = reading
        self.read: list[dict[str, Any]] = []
        self.skipped: list[dict[str, str]] = []

    def files(self, paths: dict[str, Path]) -> Iterator[Sentence]:
        """Read files, given by the names to report them under. A binary file among others is skipped."""
        for shown, path in paths.items():
            for member, chunks in members(path):
                name = f"{shown}:{member}" if member else shown
                if member and is_stray(PurePosixPath(member)):
                    self.skip(name, "not part of the text")
                    continue
                try:
                    yield from self.file(name, chunks)
                except NotText:
                    if len(paths) == 1 and not member:
                        raise
                    self.skip(name, "binary")

    def skip(self, name: str, why: str) -> None:
        self.skipped.append({"file": name, "why": why})

    def file(self, name: str, chunks: Iterable[bytes]) -> Iterator[Sentence]:
        how = self.reading
        decoded = Lines(name, chunks, how.encoding)
        preview, lines = _peek(decoded)
        is_json = how.format == "jsonl" or (how.format == "auto" and json_lines.is_json(preview))
        boilerplate: list[int] = []
        preview, lines = _peek(
            json_lines.json_texts(name, lines, how.field)
            if is_json
            else gutenberg.without_gutenberg(lines, boilerplate)
        )
        tokenize = layouts.needs_tokenizing(name, preview) if how.tokenize == "auto" else bool(how.tokenize)
        layout: str = how.layout
        if layout == "auto":
            layout = layouts.guess_layout(name, preview, tokenize, how.language)
        count = 0
        for sentence in segments.sentences_of(lines, layout, preview, how.language):
            if words := words_of(sentence, tokenize, how.lowercase):
                count += 1
                yield Sentence(words, sentence, name)
        self.read.append(
            {
                "file": name,
                "encoding": decoded.encoding,
                "format": "jsonl" if is_json else "text",
                "layout": layout,
                "tokenize": tokenize,
                "gutenberg_lines": sum(boilerplate),
                "sentences": count,
            }
        )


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
