"""Dropping what is no running text: tags, headings, end-of-text markers, and Project Gutenberg's licence."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

HIDDEN_LINES = 2000

_TAGS = (
    "a(?!>)|(?<=/)a|article|aside|b|big|blockquote|body|br|center|cite|code|dd|div|dl|doc|dt|em|figcaption|figure|font|"
    "footer|h[1-6]|head|header|hr|html|i|img|li|link|main|meta|nav|nowiki|ol|p|pre|ref|section|small|span|strong|sub|"
    "sup|table|tbody|td|th|thead|tr|tt|u|ul|seg|hl|srcset|refset|tstset|mteval"
)
_HIDDEN = re.compile(r"<(script|style|title)(\s[^>]*)?>", re.I)  # elements whose content is no part of the text
_TAG = re.compile(
    rf"""</?({_TAGS})(\s+[\w:-]+\s*=\s*("[^"]*"|'[^']*'|[^\s>]+))*\s*/?>|<(!doctype|\?xml)[^>]*>|<!--.*?-->""", re.I
)
_INLINE = {"a", "b", "big", "code", "em", "font", "i", "small", "span", "strong", "sub", "sup", "tt", "u"}
_MARKER = re.compile(r"<\|\w+\|>|<eo[sdt]>", re.I)
_ENTITY = re.compile(r"&(#\d{1,6}|#x[0-9a-f]{1,5}|[a-z]{2,7});", re.I)
_WIKI_HEADING = re.compile(r"\s*=[= ]*[^=\s][^=]*=[= ]*")
_MARKDOWN_HEADING = re.compile(r"#{1,6} +\S.*")
_TITLE = re.compile(r'<doc [^>]*title="([^"]*)"')


def without_markup(lines: Iterable[str], dropped: Counter[str], markdown: bool = False) -> Iterator[str]:
    """A line of nothing else becomes a blank one. `<unk>` is no markup."""
    title = None  # WikiExtractor repeats an article's title on the line after its tag
    for line in _without_hidden(lines, dropped):
        is_heading = "=" in line[:4] and _WIKI_HEADING.fullmatch(line)
        if is_heading or line == title or (markdown and _MARKDOWN_HEADING.fullmatch(line)):
            dropped["headings"] += 1
            line = ""
        title = None
        if "<" in line:
            if found := _TITLE.match(line):
                title = html.unescape(found[1])
            line, tags = _TAG.subn(lambda tag: "" if (tag[1] or "").lower() in _INLINE else " ", line)
            line, markers = _MARKER.subn(" ", line)
            dropped.update(tags=tags, markers=markers)
        yield line


def _without_hidden(lines: Iterable[str], dropped: Counter[str]) -> Iterator[str]:
    """An element may span lines. One that does not end within HIDDEN_LINES was no element."""
    rest = iter(lines)
    for line in rest:
        held = [line]
        while "<" in held[0] and (start := _HIDDEN.search(held[0])):
            closing = re.compile(f"</{start[1]}>", re.I)
            end = closing.search(held[-1], start.end() if len(held) == 1 else 0)
            if end:
                held = [f"{held[0][: start.start()]} {held[-1][end.end() :]}"]
                dropped["tags"] += 2
            elif len(held) < HIDDEN_LINES and (following := next(rest, None)) is not None:
                held.append(following)
            else:
                break
        yield from held


def unescaped(sentence: str) -> str:
    """For raw text. In tokenised text, as Moses writes it, `&apos;s` is a word."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), sentence) if "&" in sentence else sentence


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
