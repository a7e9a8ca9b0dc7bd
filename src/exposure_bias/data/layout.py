"""Guessing how a file is laid out, and whether it is already tokenised."""

import re

from sentencex import segment

from exposure_bias.base.errors import UserError
from exposure_bias.data import languages
from exposure_bias.data.cleaning import clean

PREVIEW = 3000  # lines that a guess is based on
EVIDENCE = 20  # with fewer lines or marks than this, the majority decides and nothing is refused

OTHER_STOPS = "\u3002\uff01\uff1f\u0964\u0965\u061f\u06d4\u0589\u1362\u104b\u17d4"  # of Chinese, Hindi, Arabic and more
CLOSED = re.compile(rf"""[.!?{OTHER_STOPS}][\s"'`)\]\u300d\u300f\u00bb]*$""")
TITLE = re.compile(r"\b(mrs?|ms|dr|st|prof) ?\.$", re.I)  # whose stop ends no sentence
_INNER_STOP = re.compile(rf"""[.!?]["']?\s+\S|[{OTHER_STOPS}]\s*\w""")
_SURE_STOP = re.compile(rf"""(?:[^\W\d]{{3}}| )[.!?]["']?\s+["'`]*\w|[{OTHER_STOPS}]""")  # not after an initial or Mr.
_ATTACHED = re.compile(r"""[^\W\d],(?:\s|$)|[^\W\d][.!?]["']?$|[a-z]{3}[.!?]["']? +["A-Z]""")
_AFTER_NUMBER = re.compile(r"\d[.!?]$")
_DETACHED = re.compile(r"\s[,.](?:\s|$)")
_OTHER_MARK = re.compile(rf"(\s?)[{OTHER_STOPS}\uff0c\u060c]")
# In tokenised text: a stop, any closing marks, and then more text.
TOKENISED_STOP = re.compile(rf"""(?<!\S)[.!?{OTHER_STOPS}](?: (?:[.!?)\]]|''))* (?=\W*\w)""")


def needs_tokenizing(
    name: str, preview: list[str], language: str = "en", otherwise: bool = False, with_numbers: bool = False
) -> bool:
    """Raw text has commas and full stops against its words. Tokenised text has them apart.

    Text with next to none of them gets the answer `otherwise`. `with_numbers`, the stop of "It is 29." counts too.
    """
    lines = filled(preview)
    attached = sum(len(_ATTACHED.findall(line)) for line in lines)
    attached += sum(bool(_AFTER_NUMBER.search(line)) for line in lines) if with_numbers else 0
    detached = sum(len(_DETACHED.findall(line)) for line in lines)
    if language != "en":
        spaces = [space for line in lines for space in _OTHER_MARK.findall(line)]
        attached, detached = attached + spaces.count(""), detached + len(spaces) - spaces.count("")
    if languages.is_unspaced(language):  # words that a segmenter has parted have a character or two
        return sum(map(len, lines)) > 4 * sum(len(line.split()) for line in lines)
    if attached + detached >= EVIDENCE and 0.3 < attached / (attached + detached) < 0.7:
        raise UserError(
            f"{name} may or may not be tokenised: {attached} commas and full stops touch a word and "
            f"{detached} stand apart. Set `corpus.tokenize` to true or false."
        )
    return attached > detached if max(attached, detached) > 0.1 * len(lines) else otherwise


def guess_layout(name: str, preview: list[str], tokenize: bool, language: str) -> str:
    """Return `prose` (hard-wrapped), `paragraphs` (one a line) or `lines` (one sentence a line)."""
    lines = filled(preview)
    if not lines:
        return "lines"
    width = sorted(map(len, lines))[int(0.9 * len(lines))]
    full = [line for line in lines if len(line) >= 0.75 * width]
    gaps = "".join("x" if line.strip() else " " for line in preview)
    if (
        width <= 135
        and gaps.count("x  ") < 0.9 * len(lines)  # else each line is a paragraph, or a record, of its own
        and len(full) >= 0.4 * len(lines)
        and sum(not CLOSED.search(line) for line in full) >= 0.6 * len(full)
        and sum(bool(_INNER_STOP.search(line)) for line in full) >= 0.05 * len(full)
    ):
        # Headlines and captions look the same, but they neither end in stops nor have stops before capitals.
        stops = sum(bool(CLOSED.search(line) or _SURE_STOP.search(line)) for line in lines)
        if stops >= 0.1 * len(lines) or len(lines) < EVIDENCE:
            return "prose"
        raise UserError(
            f"{name} may be hard-wrapped or have a sentence on each line: its lines are of even width, but few "
            "sentences end in a stop. Set `corpus.layout` to prose or lines."
        )
    if not tokenize:  # such files mostly have a sentence a line, some of which hold a stop
        inner = [len(TOKENISED_STOP.findall(line)) for line in lines]
        several = sum(map(bool, inner)) / len(lines)
        many = several > 0.5 and sum(inner) >= 1.5 * len(lines)
        return "paragraphs" if many or (several > 0.2 and width > 300) else "lines"
    several = sum(len(list(segment(language, line[:5000]))) > 1 for line in lines) / len(lines)
    if several > 0.2 and width > 300:  # a tenth of the lines are too long for sentences
        return "paragraphs"
    if len(lines) >= EVIDENCE and 0.2 < several < 0.35:
        raise UserError(
            f"{name} may have a sentence or a paragraph on each line: {several:.0%} of its first lines hold "
            "several sentences. Set `corpus.layout` to lines, paragraphs or prose."
        )
    return "paragraphs" if several > 0.275 else "lines"


def filled(preview: list[str]) -> list[str]:
    return [line for line in (clean(line).strip() for line in preview) if line]
