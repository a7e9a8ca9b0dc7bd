"""Text that comes in records: JSON Lines, a JSON array, or Parquet. Each is streamed."""

import json
import math
import re
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from decimal import Decimal
from functools import partial
from tempfile import TemporaryFile
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.data import chats
from exposure_bias.data.archives import Member, unreadable
from exposure_bias.data.encoding import Text

PARQUET = "application/vnd.apache.parquet"
ABSENT = object()

_RECORD = re.compile(r"""\s*\{\s*("[^"]*"\s*:|$)""")
_ARRAY = re.compile(r"""\s*\[\s*(\{\s*"|"(?:[^"\\\n]|\\.)*"\s*[,\]])""")

Records = Iterator[tuple[int, Any]]  # each with its line, or in an array and in Parquet its number


class _Float(float):
    """It remembers its digits, since 3.50 and 3.5 are different answers."""

    def __init__(self, written: str):
        self.written = written


_JSON = json.JSONDecoder(strict=False, parse_float=_Float)


def json_format(start: str, kind_by_name: str) -> str | None:
    """It looks past the first line, so that JSON behind a comment is refused and not read as words."""
    if _ARRAY.match(start):
        return "json"
    if kind_by_name == "jsonl" and start.startswith('"'):  # a string on each line
        return "jsonl"
    lines = [line for line in start.splitlines()[:10] if line.strip()]
    return "jsonl" if any(_RECORD.match(line) or _ARRAY.match(line) for line in lines[:3]) else None


def column_of(names: Sequence[str], field: str) -> int | None:
    """By its name, then by that name in any case, and then by its number from 1."""
    for spelled in (str, lambda name: name.strip().casefold()):
        if spelled(field) in (spellings := list(map(spelled, names))):
            return spellings.index(spelled(field))
    return int(field) - 1 if field.isdecimal() and 1 <= int(field) <= len(names) else None


def json_lines(text: Text) -> Records:
    for number, line in enumerate(text, 1):
        if line.strip():
            try:
                yield number, _JSON.decode(line)
            except (ValueError, RecursionError) as error:
                raise UserError(
                    f"{text.name}, line {number} is not one JSON record ({error}). Give a record on each line or one "
                    "array of records, or set `corpus.format: text` if it is no JSON."
                ) from error


def json_array(text: Text) -> Records:
    import ijson

    chunks = (chunk.encode() for chunk in iter(partial(text.read, 1 << 16), ""))
    try:
        yield from enumerate(ijson.items(ijson.from_iter(chunks), "item"), 1)
    except (ijson.JSONError, UnicodeError) as error:
        raise UserError(f"{text.name} is not one JSON array: {str(error).splitlines()[0]}") from error


def parquet(name: str, member: Member, field: str | None) -> Records:
    """With a `field`, the columns that it cannot name are None, and are not read."""
    import pyarrow
    import pyarrow.parquet

    with TemporaryFile() as copy:  # its index stands at its end, and a stream cannot go back
        shutil.copyfileobj(member.stream, copy)
        try:
            table = pyarrow.parquet.ParquetFile(copy, buffer_size=1 << 20, pre_buffer=False)
            names = table.schema_arrow.names
            wanted: Any = (
                [column_of(names, start) for start in (field, field.partition(".")[0])] if field else range(len(names))
            )
            columns = [name for index, name in enumerate(names) if index in wanted] or names[:1]
            batches = table.iter_batches(1024, columns=columns, use_threads=False)
            yield from enumerate((dict.fromkeys(names) | row for batch in batches for row in batch.to_pylist()), 1)
        except (pyarrow.ArrowException, OSError) as error:
            raise unreadable(name, error) from error


def value_at(record: Any, field: str) -> Any:
    """`field` is a name, a number from 1, or a dotted path of those. ABSENT if the record has no such field."""
    if not isinstance(record, dict | list):
        return None if record is None else ABSENT
    if isinstance(record, dict) and field in record:
        return record[field]
    names, values = (list(record), list(record.values())) if isinstance(record, dict) else ([""] * len(record), record)
    if (column := column_of(names, field)) is not None:
        return values[column]
    first, _, rest = field.partition(".")
    return value_at(values[column], rest) if rest and (column := column_of(names, first)) is not None else ABSENT


class Fields:
    """Takes texts from the records of one file, and says where one is missing."""

    def __init__(self, name: str, unit: str, reads_numbers: bool = False):
        self.name, self.unit, self.reads_numbers = name, unit, reads_numbers  # `unit` is line or record

    @contextmanager
    def naming(self, number: int) -> Iterator[None]:
        try:
            yield
        except chats.Malformed as error:
            raise UserError(f"{self.name}, {self.unit} {number:,} {error}.") from None

    def texts(self, number: int, record: Any, field: str, setting: str = "field") -> list[str]:
        """Those in a field: none if it is empty, and several for a list or a chat."""
        value = value_at(record, field)
        if isinstance(value, str):
            return [valid(value)]
        if value is None or (isinstance(value, float) and math.isnan(value)):  # pandas writes a missing text as NaN
            return []
        if self.reads_numbers and isinstance(value, int | float | Decimal):
            return [str(value).lower() if isinstance(value, bool) else getattr(value, "written", str(value))]
        if chats.is_chat(value):
            with self.naming(number):
                return [valid(message["content"]) for message in chats.messages_of(value)]
        if isinstance(value, list) and all(isinstance(item, str) for item in value):
            return list(map(valid, value))
        found = "" if value is ABSENT else f", but a value of the type {type(value).__name__}"
        raise UserError(
            f"{self.name}, {self.unit} {number:,} has no text in '{field}' (it has {fields_in(record)}){found}. "
            f"Set `corpus.{setting}`."
        )


def fields_in(record: Any) -> str:
    def paths(value: Any, prefix: str) -> Iterator[str]:
        for name, inner in value.items():
            yield from paths(inner, f"{prefix}{name}.") if isinstance(inner, dict) and not prefix else [prefix + name]

    return ", ".join(paths(record, "") if isinstance(record, dict) else ()) or "no fields"


def as_json(value: Any) -> str:
    """What JSON lacks, such as a date in Parquet, becomes text. NumPy's numbers stay numbers."""
    return valid(json.dumps(value, ensure_ascii=False, default=_plain))


def _plain(value: Any) -> Any:
    return float(value) if isinstance(value, Decimal) else value.tolist() if hasattr(value, "tolist") else str(value)


def valid(text: str) -> str:
    """JSON can spell half of a surrogate pair."""
    return text if text.isascii() else text.encode(errors="replace").decode()
