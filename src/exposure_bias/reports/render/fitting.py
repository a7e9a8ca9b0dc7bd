"""Fitting a table to a page without typesetting it, from the widths of Times, in which ACL and NeurIPS are set.

The width of a text is in ems, and that of a page in points.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple
from unicodedata import east_asian_width

from exposure_bias.reports.listing import WIDTHS

COLUMN, PAGE, HEIGHT = WIDTHS["acl"], WIDTHS["neurips"], 480
LONG = 13  # a wider column may wrap
# By preference: the room, the size of the type, the gap beside a column, and the least width of one that wraps.
_CHOICES = [(COLUMN, 9, 4, math.inf), (COLUMN, 8, 3, math.inf), (PAGE, 9, 5, 16), (PAGE, 8, 4, 11), (PAGE, 7, 3, 7)]
_EMS = {
    **dict.fromkeys(" .,", 0.26),
    **dict.fromkeys("ijltfrI:;!|'()[]/-", 0.34),
    **dict.fromkeys("mw<>+=%&", 0.8),
    **dict.fromkeys("MW@", 0.95),
    **dict.fromkeys("±\N{MINUS SIGN}", 0.9),  # these come from the font of formulas
}


class Layout(NamedTuple):
    columns: list[int]
    size: int  # of the type
    gap: int
    wrapped: dict[int, float]  # the width of each column that wraps
    is_wide: bool  # it needs both columns of a paper


def width(text: str) -> float:
    return sum(
        _EMS.get(each, 1 if east_asian_width(each) in "WF" else 0.72 if each.isupper() else 0.5) for each in text
    )


def title_width(title: str) -> float:
    """A short title stays on one line, and a long one takes two or three."""
    return max([min(width(title), max(4.5, width(title) / 2.2)), *map(width, title.split())])


def broken(words: Sequence[str], room: float, between: str = " ") -> list[str]:
    """As lines that fit the room, as far as the words themselves do."""
    lines: list[str] = []
    for word in words:
        if lines and width(lines[-1] + between + word) <= room:
            lines[-1] += between + word
        else:
            lines.append(word)
    return lines


def layouts(widths: dict[int, float], keys: list[int]) -> list[Layout]:
    """One for the whole table, or else several, which all repeat the columns `keys`."""
    if whole := _layout(widths, list(widths)):
        return [whole]
    keys = keys if _layout(widths, [*keys, max(widths, key=widths.__getitem__)]) else keys[:1]
    parts = [list(keys)]
    for column in (column for column in widths if column not in keys):
        if not _layout(widths, [*parts[-1], column]):
            parts.append(list(keys))
        parts[-1].append(column)
    return [layout for columns in parts if (layout := _layout(widths, columns))]


def _layout(widths: dict[int, float], columns: list[int]) -> Layout | None:
    for room, size, gap, least in _CHOICES:
        left = (room - 2 * gap * len(columns)) / size - sum(widths[each] for each in columns if widths[each] <= LONG)
        long = {each: widths[each] for each in columns if widths[each] > LONG}
        if sum(long.values()) <= left:
            return Layout(columns, size, gap, {}, room > COLUMN)
        if (spare := left - sum(min(whole, least) for whole in long.values())) >= 0:
            lacking = {each: whole - least for each, whole in long.items() if whole > least}
            wrapped = {each: least + spare * part / sum(lacking.values()) for each, part in lacking.items()}
            return Layout(columns, size, gap, wrapped, room > COLUMN)
    return None


def pages(count: int, layout: Layout, text_at: Callable[[int, int], str]) -> Iterator[range]:
    """The rows of each part of a table that is too long for a page."""
    start, lines = 0, 0
    for row in range(count):
        own = max([1, *(math.ceil(1.1 * width(text_at(row, at)) / room) for at, room in layout.wrapped.items())])
        if row > start and (lines + own) * (layout.size + 2) > HEIGHT:
            yield range(start, row)
            start, lines = row, 0
        lines += own
    yield range(start, count)
