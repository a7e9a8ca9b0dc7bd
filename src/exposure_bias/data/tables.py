"""Text in one column of a CSV or TSV file, as spreadsheets and data sets save them."""

import csv
import re
import statistics
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from typing import Any

from exposure_bias.data.encoding import MAX_LINE
from exposure_bias.data.layout import CLOSED
from exposure_bias.data.records import column_of
from exposure_bias.errors import UserError

SEPARATORS = "\t,;|"
TITLE_ROWS = 10  # that may stand above the header

_TABLE_NAME = re.compile(r"\.(csv|tsv|tab|psv)(\.(gz|bz2|xz|zst))?$", re.I)
_NUMBER = re.compile(r"[-+]?[\d.,:/-]+%?")

csv.field_size_limit(MAX_LINE)

Rows = list[list[str]]


@dataclass(frozen=True)
class Table:
    separator: str
    quoted: bool
    skipped: int  # rows above the data, the header included
    width: int
    column: int
    heading: str | None

    def describe(self) -> str:
        kind = {"\t": "tsv", ",": "csv"}.get(self.separator, f"csv with {self.separator}")
        return f"{kind}, column {self.column + 1}" + (f" ({self.heading})" if self.heading else ", no header")

    def texts(self, name: str, lines: Iterable[str]) -> Iterator[str | None]:
        reader = _reader(lines, self.separator, self.quoted)
        try:
            for row in islice(filter(_has_content, reader), self.skipped, None):
                if len(row) <= self.column or _has_content(row[self.width :]):
                    raise csv.Error(f"it has {len(row)} columns, and the table has {self.width}")
                yield _unwrapped(row[self.column]) if row[self.column] != self.heading else None
        except csv.Error as error:
            raise UserError(
                f"{name}, line {reader.line_num} does not fit the table: {error}. Quote each text that holds a "
                f"{self.separator!r} or a line break, as a spreadsheet does."
            ) from error


def find_table(name: str, preview: list[str], field: str, certain: bool) -> Table | None:
    """None if the file is no table. It is one if that is `certain`, or its name or its first lines say so."""
    _refuse_a_treebank(name, preview)
    certain = certain or bool(_TABLE_NAME.search(name))
    readings = [_read(preview, separator) for separator in SEPARATORS]
    for separator, quoted, rows in sorted(readings, key=lambda reading: -_width(reading[2])):
        width = _width(rows)
        for index, row in enumerate(rows[:TITLE_ROWS] if not field.isdecimal() else ()):
            column = column_of(row, field)
            if column is not None and len(row) >= width and (certain or width > 1):
                return Table(separator, quoted, index + 1, len(row), column, row[column])

    regular = [reading for reading in readings if _width(reading[2]) > 1]
    separator, quoted, rows = next(iter(regular), readings[1])
    if not rows or not (certain or (regular and _looks_like_a_table(separator, rows))):
        return None
    width = _width(rows) or len(rows[0])
    titles = next(index for index, row in enumerate(rows) if len(row) == width)
    column = 0 if all(len(row) == 1 for row in rows) else column_of([""] * width, field)
    if column is None:
        cells = "; ".join(f"{number}: {cell[:40]!r}" for number, cell in enumerate(rows[titles], 1))
        otherwise = "" if regular else " If it is plain text, set `corpus.format: text`."
        raise UserError(
            f"{name} is a table with no column '{field}'. Its first row is {cells}. Set `corpus.field` to the name or "
            f"the number of the column that holds the text.{otherwise}"
        )
    heading = rows[titles][column] if _is_header(rows[titles:], column) else None
    return Table(separator, quoted, titles + (heading is not None), width, column, heading)


def _reader(lines: Iterable[str], separator: str, quoted: bool) -> Any:
    quoting: Any = csv.QUOTE_MINIMAL if quoted else csv.QUOTE_NONE
    ended = (line.lstrip("\ufeff") + "\n" for line in lines)
    return csv.reader(ended, delimiter=separator, quoting=quoting, strict=True, skipinitialspace=separator != "\t")


def _read(preview: list[str], separator: str) -> tuple[str, bool, Rows]:
    """Many TSV files quote nothing, and a text there may start with a quotation mark."""
    rows: Rows = []
    try:
        rows.extend(filter(_has_content, _reader(preview, separator, quoted=True)))
    except csv.Error as error:
        cut_off = "end of data" in str(error) and len(rows) > len(preview) / 20  # the preview ends inside a cell
        if separator == "\t" and not cut_off:
            return separator, False, list(filter(_has_content, _reader(preview, separator, quoted=False)))
        if not cut_off and len(rows) < TITLE_ROWS:
            return separator, True, rows[:1]
    return separator, True, rows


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
    return separator == "\t" or any(all(_NUMBER.fullmatch(cell.strip()) for cell in column) for column in filled)


def _is_header(rows: Rows, column: int) -> bool:
    first, rest = rows[0], [row for row in rows[1:] if len(row) == len(rows[0])]
    for index, cell in enumerate(first):
        if rest and not _NUMBER.fullmatch(cell.strip()) and all(_NUMBER.fullmatch(row[index].strip()) for row in rest):
            return True
    is_a_name = len(first[column].split()) == 1 and not CLOSED.search(first[column])
    return bool(rest) and is_a_name and statistics.median(len(row[column].split()) for row in rest) >= 3


def _unwrapped(cell: str) -> str:
    """Within a cell, one line break in the middle of a sentence is a space."""
    if "\n" not in cell:
        return cell
    lines = cell.split("\n")
    return "".join(line + ("\n" if not line.strip() or CLOSED.search(line) else " ") for line in lines)


def _refuse_a_treebank(name: str, preview: list[str]) -> None:
    rows = [line.split("\t") for line in preview if line.strip() and not line.startswith("#")]
    numbered = [row[0] for row in rows if len(row) >= 8 and " " not in row[1]]
    if len(numbered) > 0.9 * len(rows) and numbered.count("1") > 1 and "2" in numbered:
        raise UserError(
            f"{name} is a table with one word on each line (CoNLL), which no setting can read. Write its sentences "
            "to a file with one on each line. In CoNLL-U they stand in the comments `# text = `."
        )
