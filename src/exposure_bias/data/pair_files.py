"""From files to pairs as they were written: aligned files, tables, records and test sets."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.data import records, tables, test_sets
from exposure_bias.data.archives import Member, members
from exposure_bias.data.encoding import NotText, Text
from exposure_bias.data.locations import is_stray, kind_by_name
from exposure_bias.data.pair_records import NAME_FIELDS, RecordReader, Written, choices
from exposure_bias.data.reader import opened, peek
from exposure_bias.data.settings import Pairing, ReadSettings

_COLUMNS = {
    *("source", "target", "src", "tgt", "trg", "input", "output", "text", "sentence", "translation", "reference"),
    *("prompt", "instruction", "question", "answer", "response", "completion", "summary", "id", "lemma", "form"),
}


class File(NamedTuple):
    """A file, or one member of an archive."""

    name: str  # to report it under
    path: Path
    member: str = ""

    def open(self, encoding: str | None) -> Iterator[Member]:
        return (member for member in members(self.path, encoding) if member.name == self.member)


def files_in(paths: dict[str, Path], encoding: str | None) -> list[File]:
    found = [
        File(f"{name}:{member.name}" if member.name else name, path, member.name)
        for name, path in paths.items()
        for member in members(path, encoding)
        if not (member.name and is_stray(PurePosixPath(member.name)))
    ]
    return [file for file in found if kind_by_name(file.name) != "other" or file.name.endswith(".xml")] or found


@dataclass
class Source:
    """The pairs in one file, or in aligned ones. The other fields are complete once the first pair has been read."""

    names: list[str]  # of the inputs, of the outputs, and of any further references
    unit: str = "line"
    formats: list[tuple[str, str]] = field(default_factory=list)  # for each name, its encoding and its format
    pairs: Iterator[Written] = field(default_factory=lambda: iter(()))
    is_aligned: bool = False
    is_dialogue: bool = False
    dropped: Counter[str] = field(default_factory=Counter)  # of the turns of chats

    def where(self, number: int) -> str:
        return f"{' and '.join(dict.fromkeys(self.names[:2]))}, {self.unit} {number:,}"


def aligned(files: list[File], reading: ReadSettings, is_held_out: bool) -> Source:
    source = Source([file.name for file in files], is_aligned=True)
    if len({(file.path.resolve(), file.member) for file in files[:2]}) == 1:
        raise UserError(f"{files[0].name} is named as both sides. If it has both, name it once. {NAME_FIELDS}")

    def lines(file: File, is_reference: bool) -> Iterator[list[str]]:
        for member in file.open(reading.code_page):
            text = member.text(file.name)
            is_sgml = reading.format != "text" and test_sets.is_test_set(text.start)
            source.formats.append((text.encoding, "sgml" if is_sgml else "text"))
            if is_sgml:
                source.unit = "segment"
                yield from (segment.texts.get("", [""]) for segment in test_sets.segments(text))
            else:
                yield from ([line] for line in (text if reading.format == "text" else _plain(text, is_reference)))

    def pairs() -> Iterator[Written]:
        sides = [lines(file, is_held_out and index > 0) for index, file in enumerate(files)]
        counts, blank = [0] * len(files), None
        for number, texts in enumerate(zip_longest(*sides), 1):
            filled = [bool(side and side[0].strip()) for side in texts]
            counts = [number if is_filled else count for is_filled, count in zip(filled, counts, strict=True)]
            blank = blank or (number if filled[0] != filled[1] and None not in texts else None)
            if None not in texts:
                yield Written(number, texts[0][0], list(chain(*texts[1:])))
            elif any(filled):
                raise _unequal(files, counts, [side is None for side in texts], sides, blank)

    source.pairs = pairs()
    return source


def _unequal(
    files: list[File], counts: list[int], ended: list[bool], sides: list[Iterator[list[str]]], blank: int | None
) -> UserError:
    shorter = ended.index(True)
    longer = max(range(len(files)), key=counts.__getitem__)
    rest = max((number for number, side in enumerate(sides[longer], 1) if side[0].strip()), default=0)
    counts[longer] += rest
    sizes = " and ".join(f"{files[index].name} has {counts[index]:,}" for index in sorted((shorter, longer)))
    hint = f" Line {blank:,} is the first that is blank on one side only." if blank else ""
    return UserError(f"{sizes.replace(' and ', ' lines and ', 1)}. They must be aligned.{hint}")


def _plain(text: Text, is_reference: bool) -> Iterator[str]:
    """The lines of a file that has one side, and nothing else."""
    if records.json_format(text.start, kind_by_name(text.name)):
        raise UserError(
            f"{text.name} holds JSON records. Name it once, or else set `corpus.format: text`. {NAME_FIELDS}"
        )
    preview, lines = peek(text)
    with_tabs = [number for number, line in enumerate(preview, 1) if "\t" in line.strip()]
    if len(with_tabs) > (0 if is_reference else 0.2 * len(preview)):
        raise UserError(
            f"{text.name}, line {with_tabs[0]:,} has a tab, so it may hold several texts. Give each further reference "
            f"a file of its own. If the file has both sides, name it once. {NAME_FIELDS} If the tab is only a space, "
            "set `corpus.format: text`."
        )
    return lines


def in_one_file(file: File, reading: ReadSettings, pairing: Pairing) -> Source:
    source = Source([file.name, file.name])
    source.pairs = _from_records(file, source, reading, pairing)
    return source


def _from_records(file: File, source: Source, reading: ReadSettings, pairing: Pairing) -> Iterator[Written]:
    for member in file.open(reading.code_page):
        encoding, kind, content = opened(file.name, member, reading.format, None)
        if isinstance(content, Text) and test_sets.is_test_set(content.start):
            source.formats = [(encoding, "xml, src"), (encoding, "xml, ref")]
            yield from _from_xml(content)
            continue
        if is_table := isinstance(content, Text):
            assert isinstance(content, Text)
            kind, content = _from_table(content, reading, pairing)
        source.unit = "record" if kind in ("json", "parquet") else "line"
        for number, first in islice(content, 1):
            reader = RecordReader(records.Fields(file.name, source.unit, True), first, reading, pairing, is_table)
            sides = reader.input_names, [reader.choice.output or reader.input_names[0]]
            source.formats, source.dropped = (
                [(encoding, f"{kind}, {' + '.join(names)}") for names in sides],
                reader.dropped,
            )
            source.is_dialogue = reader.is_dialogue
            for record in chain([(number, first)], content):
                yield from reader.pairs(*record)


def _from_table(text: Text, reading: ReadSettings, pairing: Pairing) -> tuple[str, records.Records]:
    preview, lines = peek(text)
    for inputs, output in (*choices(reading, pairing), ([], "2")):
        try:
            table = tables.find_table(text.name, preview, output or inputs[0], certain=True)
        except UserError:
            continue
        if table is None or (table.width == 1 and (output or not table.header)):
            continue
        if (output or inputs[0]).isdecimal():
            table = tables.with_sure_header(table, preview, {*_COLUMNS, pairing.input_language, reading.language})
        names = table.header or [""] * table.width
        keys = [name if name and name not in names[:index] else str(index + 1) for index, name in enumerate(names)]
        rows = ((at, dict(zip_longest(keys, row[: len(keys)]))) for at, row in table.rows(text.name, lines))
        return table.describe().partition(", column")[0] + ("" if table.header else " with no header"), rows
    raise NotText(
        f"{text.name} is one file, and is neither a table nor JSON, so it has no pairs. Name two aligned files, as in "
        "`[train.de, train.en]`."
    )


def _from_xml(text: Text) -> Iterator[Written]:
    """A document without any reference, such as a test suite, is no part of the test set."""
    both = [segment for segment in test_sets.segments(text) if {"src", "ref"} <= segment.texts.keys()]
    if not both:
        raise UserError(f"{text.name} has no segment with both a source and a reference. Name a file for each side.")
    return (Written(segment.line, segment.texts["src"][0], segment.texts["ref"]) for segment in both)
