"""Lines to sentences, once a file's layout is known."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import pairwise

from sentencex import segment

from exposure_bias.data.cleaning import clean
from exposure_bias.data.languages import is_unspaced
from exposure_bias.data.layout import CLOSED, TITLE, TOKENISED_STOP

_QUOTES = re.compile(r"""["]|(?<![^\W_])['_]|['_](?![^\W_])""")
_QUOTES_ALONE = re.compile(r"""["]|(?<![^\W_])'|'(?![^\W_])""")  # without the underscores of emphasis
_DASH = re.compile(r"(?<=[^\s.!?-])(--+|\u2013)(?=[A-Z][a-z]{0,3}\.)")
_GOES_ON = re.compile(r"""(?<=[!?"'_])[ -]+[a-z]""")  # "Oh!" said she.


@dataclass(frozen=True)
class Splitter:
    language: str
    raw: bool  # not yet tokenised
    titles_after_dashes: bool = True  # whether "laughed--Mr. Pike" stays one sentence
    gap: int = 1  # the blank lines that end a paragraph of hard-wrapped prose
    underscores: bool = False  # whether they are part of the text, as in code

    def sentences(self, lines: Iterable[str], layout: str) -> Iterator[str]:
        if layout == "records":
            yield "\n".join(lines)
            return
        if layout == "lines":
            yield from (line for line in lines if line and not line.isspace())
            return
        if layout == "prose":
            lines = _unwrap(lines, self.gap)
        for line in lines:
            paragraph = " ".join(clean(line, is_unspaced(self.language)).split())
            is_tokenised = not self.raw and TOKENISED_STOP.search(paragraph)
            yield from _split_tokenised(paragraph) if is_tokenised else self._split(paragraph)

    def _split(self, paragraph: str) -> Iterator[str]:
        """sentencex takes a whole quotation for one sentence, and "me." for Maine. It is shown neither."""
        blanked = (_QUOTES_ALONE if self.underscores else _QUOTES).sub(" ", paragraph).replace(" me.", " us.")
        blanked = blanked.replace("_", "x") if self.underscores else blanked
        if self.titles_after_dashes:  # it knows an abbreviation only after a space
            blanked = _DASH.sub(lambda dash: " " * len(dash[0]), blanked)
        start = end = 0
        for part in filter(None, map(str.strip, segment(self.language, blanked))):
            end = blanked.index(part, end) + len(part)
            cut = end + len(paragraph[end : end + 4]) - len(paragraph[end : end + 4].lstrip("\"'_"))
            if not _GOES_ON.match(paragraph, cut):
                yield paragraph[start:cut]
                start = cut
        if paragraph[start:].strip():
            yield paragraph[start:]


def _split_tokenised(paragraph: str) -> Iterator[str]:
    """A stop that stands apart ends a sentence, since most tokenisers leave an abbreviation's on its word."""
    start, cased = 0, paragraph != paragraph.lower()
    for stop in TOKENISED_STOP.finditer(paragraph):
        cut = stop.end()
        if paragraph.startswith('" ', cut) and paragraph.count('"', 0, cut) % 2:  # it closes a quotation
            cut += 2
        goes_on = paragraph[cut : cut + 1].islower() and stop[0][0] != "." and (cased or "''" in stop[0])
        if not (goes_on or TITLE.search(paragraph, max(0, stop.start() - 6), stop.start() + 1)):
            yield paragraph[start:cut]
            start = cut
    yield paragraph[start:]


def paragraph_gap(preview: list[str]) -> int:
    return 1 if any(above.strip() and below.strip() for above, below in pairwise(preview)) else 2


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
