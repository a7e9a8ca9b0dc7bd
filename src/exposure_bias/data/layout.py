"""Lines to sentences: how a file is laid out, and whether it is already tokenised."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import chain, islice, pairwise

from sentencex import segment

from exposure_bias.data.decoding import clean
from exposure_bias.errors import UserError

PREVIEW = 3000  # lines that a guess is based on
EVIDENCE = 20  # with fewer lines or marks than this, the majority decides and nothing is refused

_GUTENBERG_START = re.compile(r"\W*START OF (THE |THIS )?PROJECT GUTENBERG|\*END\*\W*THE SMALL PRINT", re.I)
_GUTENBERG_END = re.compile(r"\W*END OF (THE |THIS )?PROJECT GUTENBERG", re.I)
_CLOSED = re.compile(r"""[.!?][\s"'`)\]]*$""")
_INNER_STOP = re.compile(r"""[.!?]["']?\s+\S""")
_SURE_STOP = re.compile(r"""(?:[^\W\d]{3}| )[.!?]["']?\s+["'`]*\w""")  # not after an initial or Mr.
_ATTACHED = re.compile(r"""[^\W\d],(?:\s|$)|[^\W\d][.!?]["']?$|[a-z]{3}[.!?]["']? +["A-Z]""")
_QUOTES = re.compile(r"""["]|(?<![^\W_])['_]|['_](?![^\W_])""")
_GOES_ON = re.compile(r"""(?<=[!?"'_])[ -]+[a-z]""")  # "Oh!" said she.
_JSON = re.compile(r"""[\[\s]*\{\s*("[^"]*"\s*:|$)""")
_DETACHED = re.compile(r"\s[,.](?:\s|$)")


def without_gutenberg(lines: Iterable[str], dropped: list[int]) -> Iterator[str]:
    """Leave out a Project Gutenberg header and licence, adding their lengths in lines to `dropped`."""
    lines = iter(lines)
    head = list(islice(lines, 1000))
    start = next((i + 1 for i, line in enumerate(head) if _GUTENBERG_START.match(line)), 0)
    dropped.append(start)
    inside = True
    for line in chain(head[start:], lines):
        marker = "GUTENBERG" in line or "Gutenberg" in line
        if marker and _GUTENBERG_END.match(line):
            inside = False
        if inside:
            yield line
        else:
            dropped[-1] += 1
            inside = marker and bool(_GUTENBERG_START.match(line))  # another book follows


def is_json(preview: list[str]) -> bool:
    """Look past the first line, so that JSON behind a comment or in an array is refused and not read as words."""
    return any(_JSON.match(line) for line in _filled(preview[:10])[:3])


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


def needs_tokenizing(name: str, preview: list[str]) -> bool:
    """Raw text has commas and full stops against its words. Tokenised text has them apart, or has none."""
    lines = _filled(preview)
    attached = sum(len(_ATTACHED.findall(line)) for line in lines)
    detached = sum(len(_DETACHED.findall(line)) for line in lines)
    if attached + detached >= EVIDENCE and 0.3 < attached / (attached + detached) < 0.7:
        raise UserError(
            f"{name} may or may not be tokenised: {attached} commas and full stops touch a word and "
            f"{detached} stand apart. Set `corpus.tokenize` to true or false."
        )
    return attached > max(detached, 0.1 * len(lines))


def guess_layout(name: str, preview: list[str], tokenize: bool, language: str) -> str:
    """Return `prose` (hard-wrapped), `paragraphs` (one a line) or `lines` (one sentence a line)."""
    lines = _filled(preview)
    if not lines:
        return "lines"
    width = sorted(map(len, lines))[int(0.9 * len(lines))]
    full = [line for line in lines if len(line) >= 0.75 * width]
    gaps = "".join("x" if line.strip() else " " for line in preview)
    if (
        width <= 135
        and gaps.count("x  ") < 0.9 * len(lines)  # else each line is a paragraph, or a record, of its own
        and len(full) >= 0.4 * len(lines)
        and sum(not _CLOSED.search(line) for line in full) >= 0.6 * len(full)
        and sum(bool(_INNER_STOP.search(line)) for line in full) >= 0.05 * len(full)
    ):
        # Headlines and captions look the same, but they neither end in stops nor have stops before capitals.
        stops = sum(bool(_CLOSED.search(line) or _SURE_STOP.search(line)) for line in lines)
        if stops >= 0.1 * len(lines) or len(lines) < EVIDENCE:
            return "prose"
        raise UserError(
            f"{name} may be hard-wrapped or have a sentence on each line: its lines are of even width, but few "
            "sentences end in a stop. Set `corpus.layout` to prose or lines."
        )
    if not tokenize:
        return "lines"
    several = sum(len(list(segment(language, line[:5000]))) > 1 for line in lines) / len(lines)
    if several > 0.2 and width > 300:  # a tenth of the lines are too long for sentences
        return "paragraphs"
    if len(lines) >= EVIDENCE and 0.2 < several < 0.35:
        raise UserError(
            f"{name} may have a sentence or a paragraph on each line: {several:.0%} of its first lines hold "
            "several sentences. Set `corpus.layout` to lines, paragraphs or prose."
        )
    return "paragraphs" if several > 0.275 else "lines"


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


def _filled(preview: list[str]) -> list[str]:
    return [line for line in (clean(line).strip() for line in preview) if line]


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
        if paragraph and (blanks >= gap or (len(paragraph) > 10_000 and _CLOSED.search(line))):
            yield " ".join(paragraph)
            paragraph = []
    yield " ".join(paragraph)
