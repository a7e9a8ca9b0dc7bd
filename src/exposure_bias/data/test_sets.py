"""WMT's test sets, in SGML and in XML."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from html.parser import HTMLParser

_START = re.compile(r"\s*(<[?!][^>]*>\s*)*<(mteval|srcset|refset|tstset|dataset|doc)\b.*<seg[ >]", re.I | re.S)
_SIDES = ("src", "ref", "hyp", "supplemental")  # of the XML, which holds both sides


@dataclass
class Segment:
    line: int
    texts: dict[str, list[str]] = field(default_factory=dict)  # by side, which is empty in a file of one side


def is_test_set(start: str) -> bool:
    return bool(_START.match(start))


def segments(lines: Iterable[str]) -> list[Segment]:
    """One that recurs in its document, as from another translator, is one segment with several texts."""
    parser = _Parser()
    for line in lines:
        parser.feed(f"{line}\n")
    parser.close()
    return list(parser.segments.values())


class _Parser(HTMLParser):
    """The SGML files are no valid XML: they have bare ampersands, and attributes without quotes."""

    def __init__(self) -> None:
        super().__init__()
        self.segments: dict[tuple[str | None, str | None], Segment] = {}
        self._document: str | None = None
        self._side = ""
        self._open: list[str] | None = None  # whose last text is being read

    def handle_starttag(self, tag: str, attrs: list[tuple[str, str | None]]) -> None:
        given, place = dict(attrs), str(self.getpos())
        if tag == "doc":
            self._document = given.get("docid") or given.get("id") or place
        elif tag in _SIDES:
            self._side = tag
        elif tag == "seg":
            segment = self.segments.setdefault((self._document, given.get("id", place)), Segment(self.getpos()[0]))
            self._open = segment.texts.setdefault(self._side, [])
            self._open.append("")

    def handle_endtag(self, tag: str) -> None:
        if tag == "seg":
            self._open = None

    def handle_data(self, data: str) -> None:
        if self._open is not None:
            self._open[-1] += data.replace("\n", " ")
