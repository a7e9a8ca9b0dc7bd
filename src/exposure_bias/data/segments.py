"""Lines to sentences, once a file's layout is known."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from sentencex import segment

from exposure_bias.data.encoding import clean
from exposure_bias.data.layout import CLOSED

_QUOTES = re.compile(r"""["]|(?<![^\W_])['_]|['_](?![^\W_])""")
_GOES_ON = re.compile(r"""(?<=[!?"'_])[ -]+[a-z]""")  # "Oh!" said she.


def sentences_of(lines: Iterable[str], layout: str, preview: list[str], language: str) -> Iterator[str]:
    if layout == "lines":
        yield from (line for line in lines if line and not line.isspace())
        return
    if layout == "prose":
        lines = _unwrap(lines, gap=2 if _double_spaced(preview) else 1)
    for paragraph in lines:
        yield from _split(" ".join(clean(paragraph).split()), language)


def _split(paragraph: str, language: str) -> Iterator[str]:
    """sentencex takes a whole quotation for one sentence, and "me." for Maine. It is shown neither."""
    blanked = _QUOTES.sub(" ", paragraph).replace(" me.", " us.")
    start = end = 0
    for part in filter(None, map(str.strip, segment(language, blanked))):
        end = blanked.index(part, end) + len(part)
        cut = end + len(paragraph[end : end + 4]) - len(paragraph[end : end + 4].lstrip("\"'_"))
        if not _GOES_ON.match(paragraph, cut):
            yield paragraph[start:cut]
            start = cut
    if paragraph[start:].strip():
        yield paragraph[start:]


def _double_spaced(preview: list[str]) -> bool:
    return not any(above.strip() and below.strip() for above, below in pairwise(preview))


def _unwrap(lines: Iterable[str], gap: int) -> Iterator[str]:
    """Join lines into paragraphs, which end at `gap` blank lines. An endless one is cut at a full stop."""
    paragraph: list[str] = []
    blanks = 0
    for line in lines:
        blanks = 0 if line.strip() else blanks + 1
        if not blanks:
            paragraph.append(line)
        if paragraph and (blanks >= gap or (len(paragraph) > 10_000 and CLOSED.search(line))):
            yield " ".join(paragraph)
            paragraph = []
    yield " ".join(paragraph)
