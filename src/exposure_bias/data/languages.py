"""What a language decides: its punctuation, its capitals, and whether spaces part its words."""

from functools import cache

import regex

_BY_CHARACTER = ("zh", "yue", "lzh", "wuu", "cmn", "ja")
_BY_ZERO_WIDTH_SPACE = ("th", "lo", "km", "my")
_IDEOGRAPH = regex.compile(r"([\p{Han}\p{Hiragana}\p{Katakana}ー]\p{M}*)")
# Not between the letters of a word, as is Catalan's middle dot or Hebrew's hyphen.
_MARK = regex.compile(r"(?V1)([\p{P}--[\p{ASCII}·\u05be\u05f3\u05f4]])")


@cache
def code_of(language: str) -> str:
    """`de` for de, DE, deu and de-DE alike."""
    if language.lower() in ("en", "english"):
        return "en"
    import langcodes

    if not langcodes.tag_is_valid(language) or not (code := langcodes.get(language, normalize=False).language):
        raise ValueError(f"'{language}' is not a language code. Give one such as en, de, zh or pt-BR")
    return code if len(code) == 2 else str(langcodes.get(code).language)


def is_unspaced(language: str) -> bool:
    return code_of(language) in _BY_CHARACTER


def with_spaces(text: str, language: str) -> str:
    """Where a zero-width space parts words, it becomes an ordinary one."""
    return text.replace("\u200b", " ") if code_of(language) in _BY_ZERO_WIDTH_SPACE else text


def set_apart(text: str, language: str) -> str:
    """Put spaces around the punctuation that English rules do not know, and around each character of unspaced text."""
    if code_of(language) == "en" or text.isascii():
        return text
    return _MARK.sub(r" \1 ", _IDEOGRAPH.sub(r" \1 ", text) if is_unspaced(language) else text)


def capitals(language: str) -> dict[str, str]:
    """Those that this language lowers in its own way."""
    return {"İ": "i", "I": "\u0131"} if code_of(language) in ("tr", "az") else {}


def lowered(text: str, language: str) -> str:
    for capital, small in capitals(language).items():
        text = text.replace(capital, small)
    return text.lower()
