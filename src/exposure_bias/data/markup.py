"""Dropping what is no running text: tags, headings and end-of-text markers."""

import html
import re
from collections import Counter
from collections.abc import Iterable, Iterator

_TAGS = (
    "a|b|big|blockquote|body|br|center|code|div|doc|em|font|h[1-6]|head|hr|html|i|img|li|link|meta|nowiki|ol|p|pre|ref|"
    "small|span|strong|sub|sup|table|tbody|td|th|tr|tt|u|ul"
)
_TAG = re.compile(
    rf"""</?({_TAGS})(\s+[\w:-]+\s*=\s*("[^"]*"|'[^']*'|[^\s>]+))*\s*/?>|<!doctype[^>]*>|<!--.*?-->""", re.I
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
    for line in lines:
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


def unescaped(sentence: str) -> str:
    """For raw text. In tokenised text, as Moses writes it, `&apos;s` is a word."""
    return _ENTITY.sub(lambda entity: html.unescape(entity[0]), sentence) if "&" in sentence else sentence
