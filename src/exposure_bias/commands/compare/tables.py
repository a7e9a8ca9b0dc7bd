"""A table of scores, as a spreadsheet or a program saved it. Tens of millions of lines are read in parts."""

import csv
import io
import re
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute
from pyarrow import csv as arrow_csv

from exposure_bias.base.errors import UserError
from exposure_bias.commands.compare.scores import KEYS, refuse_too_many
from exposure_bias.data.archives import lines_of
from exposure_bias.data.tables import SEPARATORS, TITLE_ROWS

PART = 500_000  # lines
_OTHER_NAMES = {
    "row": "system|model|method",
    "seed": "run",
    "item": "(.*[_ ])?(id|idx|index)|question|example",
    "task": "dataset|benchmark",
}
_TEXTS = ("text", "input")  # as in sentences.csv
_UNNAMED = "\n"
_NUMBER = r"^[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?$"


def read_scores(name: str) -> pd.DataFrame:
    """The keys are categories, and every other column holds numbers."""
    lines = lines_of(Path(name), advice="Save it as UTF-8.")
    separator, header, skipped = _header(name, head := list(islice(lines, TITLE_ROWS + 2)))
    is_long = "value" in header
    scores = [column for column in header if (column == "value" if is_long else column not in (*KEYS, *_TEXTS))]
    scores = [column for column in scores if not column.startswith(_UNNAMED)]
    if "row" in header and len(scores) > 1:
        raise UserError(f"{name} has several columns of scores: {', '.join(scores)}. Call one of them value.")
    keys = {column: list[pa.Array]() for column in header if column in KEYS}
    numbers, marks, count = {column: list[np.ndarray]() for column in scores}, set[str](), 0
    for part in _parts(name, chain(head[skipped:], lines), separator, header, [*keys, *scores]):
        refuse_too_many(count := count + len(part) * len(scores))
        for column, chunks in keys.items():
            chunks.append(part[column].combine_chunks().dictionary_encode())
        for column, arrays in numbers.items():
            arrays.append(_numbers(name, column, part[column], marks))
    if "." in marks and marks & {",", "thousands"}:
        raise UserError(f"{name} has numbers with points and numbers with commas. Save them all in one way.")
    if marks == {"thousands"} and separator != ";":
        raise UserError(f"In {name}, a comma may mark either decimals or thousands. Save the numbers with points.")
    if not count:
        raise UserError(f"{name} has no scores. It needs the columns row, seed, item and value, or one for each row.")
    columns = {column: pa.chunked_array(keys.pop(column)).to_pandas() for column in list(keys)}
    return pd.DataFrame(columns | {column: np.concatenate(numbers.pop(column)) for column in scores}, copy=False)


def _header(name: str, head: list[str]) -> tuple[str, list[str], int]:
    """The separator, the columns' names, and the number of lines up to the first score. A title may come first."""
    readings = [
        (separator, [cell.strip() for cell in next(csv.reader([line], delimiter=separator), [])], number)
        for number, line in enumerate(head[:-1], 1)
        for separator in SEPARATORS
    ]
    named = [each for each in readings if sum(map(bool, each[1])) > 1 and {*map(str.lower, each[1])} & {*KEYS, *_TEXTS}]
    separator, cells, number = (
        named[0] if named else max(readings[: len(SEPARATORS)], key=lambda each: len(each[1]), default=("", [], 0))
    )
    if (
        sum(map(bool, cells)) < 2
        or head[0].lstrip().startswith(("{", "["))
        or any(len(cell.split()) > 4 for cell in cells)
    ):
        raise UserError(
            f"{name} must be a table with the columns row, seed, item and value, or with a column for each row. "
            "Outputs need --references."
        )
    header = [cell.lower() if cell.lower() in (*KEYS, *_TEXTS, "value") else cell for cell in cells]
    for at, cell in enumerate(cells):
        for usual, others in _OTHER_NAMES.items():
            if usual not in header and (re.fullmatch(others, cell.lower()) or (usual, cell, at) == ("item", "", 0)):
                header[at] = usual
    if repeated := [column for column in header if column and header.count(column) > 1]:
        raise UserError(f"{name} has the column {repeated[0]} twice.")
    return separator, [column or f"{_UNNAMED}{at}" for at, column in enumerate(header)], number


def _parts(name: str, lines: Iterator[str], separator: str, header: list[str], wanted: list[str]) -> Iterator[pa.Table]:
    """Of the `wanted` columns, as trimmed text. A blank cell is null, and a line of those is left out."""
    while text := "\n".join(islice(lines, PART)):
        for line in lines if text.count('"') % 2 else ():  # it ends inside a cell
            text += f"\n{line}"
            if line.count('"') % 2:
                break
        try:
            table = arrow_csv.read_csv(
                io.BytesIO(text.encode()),
                arrow_csv.ReadOptions(column_names=header, use_threads=False),
                arrow_csv.ParseOptions(delimiter=separator, newlines_in_values=True),
                arrow_csv.ConvertOptions(column_types=dict.fromkeys(header, pa.string()), include_columns=wanted),
            )
        except pa.ArrowInvalid as error:
            raise UserError(f"A line of {name} does not fit its header. {error}") from None
        columns = [compute.utf8_trim_whitespace(column) for column in table.columns]
        columns = [compute.if_else(compute.equal(column, ""), None, column) for column in columns]
        is_filled = np.any([column.is_valid().to_numpy() for column in columns], axis=0)
        yield pa.table(columns, names=wanted).filter(is_filled)


def _numbers(name: str, column: str, cells: pa.ChunkedArray, marks: set[str]) -> np.ndarray:
    """It notes in `marks` how their decimals are written."""
    if compute.all(compute.ends_with(cells, "%")).as_py():
        cells = compute.utf8_rtrim(cells, "% \xa0")
    if compute.any(compute.match_substring(cells, ".")).as_py():
        marks.add(".")
    if len(with_commas := cells.filter(compute.match_substring(cells, ","))):
        is_unclear = compute.all(compute.match_substring_regex(with_commas, r"^-?[1-9]\d{0,2},\d{3}$")).as_py()
        marks.add("thousands" if is_unclear else ",")
    plain = compute.replace_substring(cells, ",", ".") if len(with_commas) else cells
    try:
        return plain.cast(pa.float64()).to_numpy()
    except pa.ArrowInvalid:
        for word, digit in (("true", "1"), ("false", "0")):
            plain = compute.if_else(compute.equal(compute.utf8_lower(plain), word), digit, plain)
    if len(others := cells.filter(compute.invert(compute.match_substring_regex(plain, _NUMBER)))):
        raise UserError(
            f"{name} has '{others[0]}' in the column {column}, which must hold numbers. A column of anything else "
            f"must be named one of {', '.join(KEYS)}."
        )
    return plain.cast(pa.float64()).to_numpy()
