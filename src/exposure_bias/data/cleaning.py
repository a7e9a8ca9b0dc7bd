"""One spelling for what looks the same."""

import re
import unicodedata

_PLAIN_FORMS = (
    dict.fromkeys("\u2018\u2019\u201a\u201b\u02bc", "'")
    | dict.fromkeys("\u201c\u201d\u201e\u201f", '"')
    | dict.fromkeys("\xa0\u2007\u2009\u202f", " ")
    | dict.fromkeys("\ufeff\u200b\u200e\u200f\u2060\xad", "")
    | {"\u2026": "...", "\u2014": "--", "\u2011": "-", "\ufb01": "fi", "\ufb02": "fl"}
)
_FANCY = re.compile(f"[{''.join(_PLAIN_FORMS)}]")
_FANCY_BUT_QUOTES = re.compile(f"(?![\u2018\u2019\u201c\u201d]){_FANCY.pattern}")
_CONTROLS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1b\x7f]")  # terminal colours too


def clean(text: str, keep_quotes: bool = False) -> str:
    """Compose accents, straighten quotes and dashes, and drop invisible marks.

    Without spaces between words, only its shape tells a closing quotation mark from an opening one.
    """
    if not text.isprintable():
        text = _CONTROLS.sub("", text)
    if text.isascii():
        return text
    return (_FANCY_BUT_QUOTES if keep_quotes else _FANCY).sub(
        lambda match: _PLAIN_FORMS[match[0]], unicodedata.normalize("NFC", text)
    )
