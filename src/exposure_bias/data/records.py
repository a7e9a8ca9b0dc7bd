"""Text that comes in records: JSON Lines, a JSON array, or Parquet. Each is streamed."""

import json
import math
import re
import shutil
from collections.abc import Iterable, Iterator, Sequence
from functools import partial
from tempfile import TemporaryFile
from typing import Any

from exposure_bias.data.archives import Member, unreadable
from exposure_bias.data.encoding import Text
from exposure_bias.errors import UserError

PARQUET = "application/vnd.apache.parquet"

_RECORD = re.compile(r"""\s*\{\s*("[^"]*"\s*:|$)""")
_ARRAY = re.compile(r"""\s*\[\s*(\{\s*"|"(?:[^"\\\n]|\\.)*"\s*[,\]])""")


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


def json_lines(text: Text, field: str) -> Iterator[str | None]:
    for number, line in enumerate(text, 1):
        if line.strip():
            try:
                record = json.loads(line, strict=False)
            except (ValueError, RecursionError) as error:
                raise UserError(
                    f"{text.name}, line {number} is not one JSON record ({error}). Give a record on each line or one "
                    "array of records, or set `corpus.format: text` if it is no JSON."
                ) from error
            yield _text_of(record, field, f"{text.name}, line {number}")


def json_array(text: Text, field: str) -> Iterator[str | None]:
    import ijson

    chunks = (chunk.encode() for chunk in iter(partial(text.read, 1 << 16), ""))
    try:
        for number, record in enumerate(ijson.items(ijson.from_iter(chunks), "item"), 1):
            yield _text_of(record, field, f"{text.name}, record {number}")
    except (ijson.JSONError, UnicodeError) as error:
        raise UserError(f"{text.name} is not one JSON array: {str(error).splitlines()[0]}") from error


def parquet(name: str, member: Member, field: str) -> Iterator[str | None]:
    import pyarrow
    import pyarrow.parquet

    with TemporaryFile() as copy:  # its index stands at its end, and a stream cannot go back
        shutil.copyfileobj(member.stream, copy)
        try:
            table = pyarrow.parquet.ParquetFile(copy, buffer_size=1 << 20, pre_buffer=False)
            names = table.schema_arrow.names
            if (column := column_of(names, field)) is None:
                raise UserError(f"{name} has no column '{field}' (it has {', '.join(names)}). Set `corpus.field`.")
            for batch in table.iter_batches(1024, columns=[names[column]], use_threads=False):
                yield from _only_text(batch.column(0).to_pylist(), f"{name} has no text in '{names[column]}'")
        except (pyarrow.ArrowException, OSError) as error:
            raise unreadable(name, error) from error


def _text_of(record: Any, field: str, where: str) -> str | None:
    if isinstance(record, str):
        record = {field: record}
    names = list(record) if isinstance(record, dict) else []
    problem = f"{where} has no text in '{field}' (it has {', '.join(names) or 'no fields'})"
    if (column := column_of(names, field)) is None:
        raise UserError(f"{problem}. Set `corpus.field`.")
    return next(_only_text([record[names[column]]], problem))


def _only_text(values: Iterable[Any], problem: str) -> Iterator[str | None]:
    for value in values:
        if value is None or (isinstance(value, float) and math.isnan(value)):  # pandas writes a missing text as NaN
            yield None
        elif isinstance(value, str):
            yield value if value.isascii() else value.encode(errors="replace").decode()
        else:
            raise UserError(f"{problem}, but a value of the type {type(value).__name__}. Set `corpus.field`.")
