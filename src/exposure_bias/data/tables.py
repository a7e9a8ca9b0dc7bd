"""Text in one column of a CSV or TSV file, as spreadsheets and data sets save them."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator, Set
from dataclasses import dataclass, replace
from itertools import chain, islice, pairwise

from exposure_bias.base.errors import UserError
from exposure_bias.data.encoding import MAX_LINE
from exposure_bias.data.layout import CLOSED, TITLE
from exposure_bias.data.records import column_of

SEPARATORS = "\t;,|"  # where two fit equally, the first wins: beside semicolons, a comma is a decimal one
TITLE_ROWS = 10  # that may stand above the header

_OTHERWISE = "If it is plain text, set `corpus.format: text`."
_NUMBER = re.compile(r"[-+]?[\d.,:/-]+%?")

csv.field_size_limit(MAX_LINE)

Rows = list[list[str]]


@dataclass(frozen=True)
class Table:
    separator: str
    skipped: int  # rows above the data, the header included
    width: int
    column: int
    header: list[str] | None
    quoted: bool  # whether a quotation mark can be CSV's, or is always part of the text

    @property
    def heading(self) -> str | None:
        return self.header[self.column] if self.header else None

    def describe(self) -> str:
        kind = {"\t": "tsv", ",": "csv"}.get(self.separator, f"csv with {self.separator}")
        return f"{kind}, column {self.column + 1}" + (f" ({self.heading})" if self.heading else ", no header")

    def rows(self, name: str, lines: Iterable[str]) -> Iterator[tuple[int, list[str]]]:
        """Each with the number of its last line. A header that is repeated is no row."""
        rows = _Rows(lines, self.separator, self.quoted)
        try:
            for row in islice(rows, self.skipped, None):
                if len(row) <= self.column or _has_content(row[self.width :]):
                    raise csv.Error(f"it has {len(row)} columns, and the table has {self.width}")
                if row != self.header:
                    yield rows.line_number, row
        except csv.Error as error:
            raise UserError(
                f"{name}, line {rows.line_number} does not fit the table: {error}. Quote each text that holds a "
                f"{self.separator!r} or a line break, as a spreadsheet does. {_OTHERWISE}"
            ) from error


class _Rows:
    """The rows that are not empty."""

    def __init__(self, lines: Iterable[str], separator: str, quoted: bool = True):
        self.separator, self.quoted, self.line_number = separator, quoted, 0
        self._lines = iter(lines)

    def __iter__(self) -> Iterator[list[str]]:
        if not self.quoted:
            return filter(_has_content, (line.split(self.separator) for line in self._counted()))
        rows = self._parsed(self._counted()) if self.separator in ",;" else self._perhaps_unquoted()
        return filter(_has_content, rows)

    def _counted(self) -> Iterator[str]:
        for line in self._lines:
            self.line_number += 1
            yield line

    def _parsed(self, lines: Iterable[str]) -> Iterator[list[str]]:
        ended = (f"{line}\n" for line in lines)
        return csv.reader(ended, delimiter=self.separator, strict=True, skipinitialspace=self.separator != "\t")

    def _perhaps_unquoted(self) -> Iterator[list[str]]:
        """Many files with tabs or bars quote nothing, so a text there may start with a quotation mark. A cell that
        is left open goes on in the next line only if that line is not a whole row itself."""
        held: list[str] = []
        width = 0
        for line, following in pairwise(chain(self._lines, [None])):
            assert line is not None
            self.line_number += 1
            held.append(line)
            if len(held) > 1 and '"' not in line:
                continue
            try:
                row = next(self._parsed(held))
            except csv.Error as error:
                row = line.split(self.separator)
                next_is_a_row = following is None or following.count(self.separator) + 1 == len(row) >= max(2, width)
                if "end of data" in str(error) and (len(held) > 1 or not next_is_a_row):
                    continue
                if len(held) > 1:
                    raise
            yield row
            held, width = [], len(row) if _has_content(row) else width
        if held:
            raise csv.Error("unexpected end of data")


def find_table(name: str, preview: list[str], field: str, certain: bool) -> Table | None:
    """None if the file is no table. It is one if that is `certain`, or its first lines say so."""
    _refuse_a_treebank(name, preview)
    readings = {separator: _read(preview, separator) for separator in SEPARATORS}
    widths = {separator: _width(rows) for separator, rows in readings.items()}
    likeliest = sorted(
        SEPARATORS, key=lambda separator: (separator != "\t" or widths[separator] < 2, -widths[separator])
    )
    for separator in likeliest if not field.isdecimal() else ():
        rows = readings[separator]
        for index, row in enumerate(rows[:TITLE_ROWS]):
            column = column_of(row, field)
            if column is not None and len(row) >= widths[separator] and _can_be_header(rows, index, certain):
                return Table(separator, index + 1, len(row), column, row, _is_quoted(preview, separator))

    regular = widths[likeliest[0]] > 1
    separator = likeliest[0] if regular else ","
    rows = readings[separator]
    if not rows or not (certain or (regular and _looks_like_a_table(separator, rows))):
        return None
    width = widths[separator] or len(rows[0])
    titles = next(index for index, row in enumerate(rows) if len(row) == width)
    column = 0 if all(len(row) == 1 for row in rows) else column_of([""] * width, field)
    if column is None:
        cells = "; ".join(f"{number}: {cell[:40]!r}" for number, cell in enumerate(rows[titles], 1))
        raise UserError(
            f"{name} looks like a table, and has no column '{field}'. Its first row is {cells}. Set `corpus.field` to "
            f"the name or the number of the column that holds the text. {_OTHERWISE}"
        )
    header = rows[titles] if _is_header(rows[titles:], column) else None
    return Table(separator, titles + (header is not None), width, column, header, _is_quoted(preview, separator))


def with_sure_header(table: Table, preview: list[str], usual: Set[str | None]) -> Table:
    """Where a row of short cells is data like any other, the first is a header only if it has two `usual` names."""
    rows, start = _read(preview, table.separator), table.skipped - bool(table.header)
    names = [re.split("[ _]", cell.strip().lower()) for cell in rows[start]]
    is_header = sum(len(words) <= 2 and not usual.isdisjoint(words) for words in names) > 1 or _heads_numbers(
        rows[start:]
    )
    return replace(table, skipped=start + is_header, header=rows[start] if is_header else None)


def _is_quoted(preview: list[str], separator: str) -> bool:
    """A program that quotes cells never leaves a lone quotation mark in the middle of one."""
    lone = re.compile(rf'[^"{separator}]"[^"{separator}]')
    return separator in ",;" or not any(lone.search(line) for line in preview) or any('""' in line for line in preview)


def _read(preview: list[str], separator: str) -> Rows:
    rows: Rows = []
    try:
        rows.extend(_Rows(preview, separator))
    except csv.Error as error:
        cut_off = "end of data" in str(error) and len(rows) > len(preview) / 20  # the preview ends inside a cell
        if not cut_off and len(rows) < TITLE_ROWS:
            return rows[:1]
    return rows


def _can_be_header(rows: Rows, index: int, certain: bool) -> bool:
    """Prose may have the word "text" between two commas. But a header has only names, and no full row above it."""
    filled = [sum(bool(cell.strip()) for cell in row) for row in rows[: index + 1]]
    if certain:
        return filled[-1] == 1 or filled[-1] > max(filled[:-1], default=0)
    are_names = all(len(cell.split()) <= 4 and not CLOSED.search(cell) for cell in rows[index])
    return are_names and filled[-1] > max([1, *filled[:-1]]) and _width(rows[index + 1 :]) == len(rows[index])


def _has_content(row: list[str]) -> bool:
    return any(cell.strip() for cell in row)


def _width(rows: Rows) -> int:
    """The number of columns that most rows have, or 0."""
    for width, count in Counter(map(len, rows)).most_common(1):
        if count >= 0.8 * len(rows) - min(2, len(rows) // 4):
            return width
    return 0


def _looks_like_a_table(separator: str, rows: Rows) -> bool:
    """Prose has commas too, and may be indented with tabs. But it has no column of numbers, and no second column."""
    width = _width(rows)
    columns = list(zip(*(row for row in rows[1:] if len(row) == width), strict=True))
    filled = [column for column in columns if sum(bool(cell.strip()) for cell in column) > 0.8 * len(column)]
    if len(rows) < 5 or len(filled) < 2:
        return False
    outer = (filled[0], filled[-1])  # within a sentence, a year may stand between commas
    return separator == "\t" or any(all(_NUMBER.fullmatch(cell.strip()) for cell in column) for column in outer)


def _heads_numbers(rows: Rows) -> bool:
    first, rest = rows[0], [row for row in rows[1:] if len(row) == len(rows[0])]
    return bool(rest) and any(
        not _NUMBER.fullmatch(cell.strip()) and all(_NUMBER.fullmatch(row[index].strip()) for row in rest)
        for index, cell in enumerate(first)
    )


def _is_header(rows: Rows, column: int) -> bool:
    if _heads_numbers(rows):
        return True
    first, rest = rows[0], [row for row in rows[1:] if len(row) == len(rows[0])]
    is_a_name = len(first[column].split()) == 1 and not CLOSED.search(first[column])
    return bool(rest) and is_a_name and statistics.median(len(row[column].split()) for row in rest) >= 3


def unwrapped(cell: str) -> str:
    """Within a cell, one line break in the middle of a sentence is a space."""
    if "\n" not in cell:
        return cell
    lines = cell.split("\n")
    ends = [not line.strip() or (CLOSED.search(line) and not TITLE.search(line)) for line in lines]
    return "".join(line + ("\n" if end else " ") for line, end in zip(lines, ends, strict=True))


def _refuse_a_treebank(name: str, preview: list[str]) -> None:
    rows = [line.split("\t") for line in preview if line.strip() and not line.startswith("#")]
    numbered = [row[0] for row in rows if len(row) >= 8 and " " not in row[1]]
    if len(numbered) > 0.9 * len(rows) and numbered.count("1") > 1 and "2" in numbered:
        raise UserError(
            f"{name} is a table with one word on each line (CoNLL), which no setting can read. Write its sentences "
            "to a file with one on each line. In CoNLL-U they stand in the comments `# text = `."
        )
