"""Project Gutenberg's header and licence, which are no part of a book."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

_GUTENBERG_START = re.compile(r"\W*START OF (THE |THIS )?PROJECT GUTENBERG|\*END\*\W*THE SMALL PRINT", re.I)
_GUTENBERG_END = re.compile(r"\W*END OF (THE |THIS )?PROJECT GUTENBERG", re.I)


def without_gutenberg(lines: Iterable[str], dropped: Counter[str]) -> Iterator[str]:
    """Leave out a Project Gutenberg header and licence, and count their lines."""
    lines = iter(lines)
    head = list(islice(lines, 1000))
    start = next((i + 1 for i, line in enumerate(head) if _GUTENBERG_START.match(line)), 0)
    dropped["gutenberg_lines"] += start
    inside = True
    for line in chain(head[start:], lines):
        marker = "GUTENBERG" in line or "Gutenberg" in line
        if marker and _GUTENBERG_END.match(line):
            inside = False
        if inside:
            yield line
        else:
            dropped["gutenberg_lines"] += 1
            inside = marker and bool(_GUTENBERG_START.match(line))  # another book follows
