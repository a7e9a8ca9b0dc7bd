"""From files to pairs as they were written: aligned files, tables, records and test sets."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice, zip_longest
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.data import records, tables, test_sets
from exposure_bias.data.archives import Member, members
from exposure_bias.data.encoding import NotText, Text
from exposure_bias.data.locations import is_stray, kind_by_name
from exposure_bias.data.prompts import Turns
from exposure_bias.data.reader import opened, peek
from exposure_bias.data.settings import Pairing, ReadSettings

# The fields of the inputs and of the outputs, where their usual names leave no doubt.
_USUAL = [
    (["instruction", "input"], "output"),
    (["instruction", "context"], "response"),
    *(
        ([given], wanted)
        for given in ("instruction", "prompt", "input")
        for wanted in ("output", "response", "completion")
    ),
    (["source"], "target"),
]
_CHATS = ("messages", "conversations")
_NAME_FIELDS = (
    "Set `corpus.input_field` to the name or the number of the inputs' column, and `corpus.field` to the outputs'."
)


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


class Written(NamedTuple):
    number: int  # of its line or record
    input: str
    outputs: list[str]  # the first is trained on, and all are references
    turns: Turns | None = None  # of a chat whose input is more than one turn of the user's


@dataclass
class Source:
    """The pairs in one file, or in aligned ones. The other fields are complete once the first pair has been read."""

    names: list[str]  # of the inputs, of the outputs, and of any further references
    unit: str = "line"
    formats: list[tuple[str, str]] = field(default_factory=list)  # for each name, its encoding and its format
    pairs: Iterator[Written] = field(default_factory=lambda: iter(()))
    is_aligned: bool = False

    def where(self, number: int) -> str:
        return f"{' and '.join(dict.fromkeys(self.names[:2]))}, {self.unit} {number:,}"


def aligned(files: list[File], reading: ReadSettings, is_held_out: bool) -> Source:
    source = Source([file.name for file in files], is_aligned=True)
    if len({(file.path.resolve(), file.member) for file in files[:2]}) == 1:
        raise UserError(f"{files[0].name} is named as both sides. If it has both, name it once. {_NAME_FIELDS}")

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
            f"{text.name} holds JSON records. Name it once, or else set `corpus.format: text`. {_NAME_FIELDS}"
        )
    preview, lines = peek(text)
    with_tabs = [number for number, line in enumerate(preview, 1) if "\t" in line.strip()]
    if len(with_tabs) > (0 if is_reference else 0.2 * len(preview)):
        raise UserError(
            f"{text.name}, line {with_tabs[0]:,} has a tab, so it may hold several texts. Give each further reference "
            f"a file of its own. If the file has both sides, name it once. {_NAME_FIELDS} If the tab is only a space, "
            "set `corpus.format: text`."
        )
    return lines


def in_one_file(file: File, reading: ReadSettings, pairing: Pairing) -> Source:
    source = Source([file.name, file.name])
    source.pairs = _from_records(file, source, reading, pairing)
    return source


def _from_records(file: File, source: Source, reading: ReadSettings, pairing: Pairing) -> Iterator[Written]:
    choices = _choices(reading, pairing)
    wanted = [*_CHATS, reading.field, *(name for inputs, output in choices for name in (*inputs, output))]
    for member in file.open(reading.code_page):
        encoding, kind, content = opened(file.name, member, reading.format, wanted)
        if isinstance(content, Text) and test_sets.is_test_set(content.start):
            source.formats = [(encoding, "xml, src"), (encoding, "xml, ref")]
            yield from _from_xml(content)
            continue
        if isinstance(content, Text):
            kind, content = _from_table(content, [output for _, output in choices])
        source.unit = "record" if kind in ("json", "parquet") else "line"
        fields, first = records.Fields(file.name, source.unit), list(islice(content, 1))
        for _, record in first:
            inputs, output = _fields_of(file.name, record, choices, reading, pairing)
            source.formats = [(encoding, f"{kind}, {' + '.join(names)}") for names in (inputs or [output], [output])]
        for number, record in chain(first, content):
            if inputs:
                given = (text for name in inputs for text in fields.texts(number, record, name, "input_field"))
                yield Written(number, _together(given), fields.texts(number, record, output) or [""])
            else:
                yield _last_exchange(number, records.turns_in(records.value_at(record, output)) or [])


def _choices(reading: ReadSettings, pairing: Pairing) -> list[tuple[list[str], str]]:
    if pairing.input_field:
        return [(pairing.input_field, reading.field)]
    by_language = [
        ([f"{within}{pairing.input_language}"], f"{within}{reading.language}") for within in ("translation.", "")
    ]
    usual = [*_USUAL, *by_language * bool(pairing.input_language)]
    return [(inputs, output) for inputs, output in usual if reading.field in ("text", output)]


def _fields_of(
    name: str, record: Any, choices: list[tuple[list[str], str]], reading: ReadSettings, pairing: Pairing
) -> tuple[list[str], str]:
    """Those of the inputs and that of the outputs. A chat has only the second."""
    if pairing.input_field:
        return choices[0]
    for chat in _CHATS if reading.field == "text" else [reading.field]:
        if records.turns_in(records.value_at(record, chat)):
            return [], chat
    for inputs, output in choices:
        if all(records.value_at(record, field) is not records.ABSENT for field in (*inputs, output)):
            return inputs, output
    raise UserError(f"{name} has the fields {records.fields_in(record)}. {_NAME_FIELDS}")


def _from_table(text: Text, outputs: list[str]) -> tuple[str, records.Records]:
    """`outputs` are the names that the outputs' column may have."""
    preview, lines = peek(text)
    for output in (*outputs, "2"):
        try:
            table = tables.find_table(text.name, preview, output, certain=True)
        except UserError:
            continue
        if table is not None and table.width > 1:
            names = table.header or [""] * table.width
            keys = [name if name and name not in names[:index] else str(index + 1) for index, name in enumerate(names)]
            rows = table.rows(text.name, lines)
            return table.describe().partition(", column")[0], (
                (at, dict(zip_longest(keys, row[: len(keys)]))) for at, row in rows
            )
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


def _last_exchange(number: int, turns: list[tuple[str, str]]) -> Written:
    """The output is the assistant's last turn, and the input all that was said before it."""
    last = max((index for index, (role, _) in enumerate(turns) if role == "assistant"), default=0)
    if not any(role == "user" and text.strip() for role, text in turns[:last]):
        return Written(number, "", [turns[last][1] if turns else ""])
    return Written(
        number, _together(text for _, text in turns[:last]), [turns[last][1]], turns[:last] if last > 1 else None
    )


def _together(texts: Iterable[str]) -> str:
    return "\n".join(text.strip() for text in texts if text.strip())
