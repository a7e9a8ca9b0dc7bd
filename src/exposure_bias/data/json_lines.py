"""Text that comes as one JSON record on each line."""

import json
import re
from collections.abc import Iterable, Iterator

from exposure_bias.data.layout import filled
from exposure_bias.errors import UserError

_JSON = re.compile(r"""[\[\s]*\{\s*("[^"]*"\s*:|$)""")


def is_json(preview: list[str]) -> bool:
    """Look past the first line, so that JSON behind a comment or in an array is refused and not read as words."""
    return any(_JSON.match(line) for line in filled(preview[:10])[:3])


def json_texts(name: str, lines: Iterable[str], field: str) -> Iterator[str]:
    """The lines of every record's text, with two blank lines after each record, which end any paragraph."""
    for number, line in enumerate(lines, 1):
        if not line.strip():
            continue
        try:
            record = json.loads(line)
        except ValueError as error:
            raise UserError(
                f"{name}, line {number} is not one JSON record ({error}). Mend it, or set `corpus.format: text`."
            ) from error
        if not isinstance(record, dict) or not isinstance(record.get(field), str):
            has = ", ".join(record) if isinstance(record, dict) else "no fields"
            raise UserError(f"{name}, line {number} has no text in '{field}' (it has {has}). Set `corpus.field`.")
        yield from record[field].encode(errors="replace").decode().splitlines()
        yield from ("", "")
