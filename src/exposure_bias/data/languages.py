"""What a language decides: its punctuation, its capitals, and whether spaces part its words."""

from functools import cache

import regex

_BY_CHARACTER = ("zh", "yue", "lzh", "wuu", "cmn", "ja")
_BY_ZERO_WIDTH_SPACE = ("th", "lo", "km", "my")
_IDEOGRAPH = regex.compile(r"([\p{Han}\p{Hiragana}\p{Katakana}ー]\p{M}*)")
# Not between the letters of a word, as is Catalan's middle dot or Hebrew's hyphen.
_MARK = regex.compile(r"(?V1)([\p{P}--[\p{ASCII}·\u05be\u05f3\u05f4]])")
_UNSPACED_RUN = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}]{5}")
_WIDE = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\u3000-\u303f\uff00-\uffef\u201c\u201d]"
_BESIDE_WIDE = regex.compile(f"(?<={_WIDE}) | (?={_WIDE})")
_BESIDE_MARK = regex.compile(r"(?V1)(?<=[\xbf\xa1]) | (?=[\p{Terminal_Punctuation}--\p{ASCII}])")


@cache
def code_of(language: str) -> str:
    """`de` for de, DE, deu and de-DE alike."""
    if language.lower() in ("en", "english"):
        return "en"
    import langcodes

    if not langcodes.tag_is_valid(language) or not (code := langcodes.get(language, normalize=False).language):
        raise ValueError(f"'{language}' is not a language code. Give one such as en, de, zh or pt-BR")
    return code if len(code) == 2 else str(langcodes.get(code).language)


@cache
def is_unspaced(language: str) -> bool:
    return code_of(language) in _BY_CHARACTER


def needs_naming(text: str, language: str) -> bool:
    """Whether a text is mostly in a script without spaces, although its language is said to have them."""
    if code_of(language) in (*_BY_CHARACTER, *_BY_ZERO_WIDTH_SPACE):
        return False
    return len(_UNSPACED_RUN.findall(text)) * 5 > sum(map(str.isalpha, text)) / 3


def with_spaces(text: str, language: str) -> str:
    """Where a zero-width space parts words, it becomes an ordinary one."""
    return text.replace("\u200b", " ") if code_of(language) in _BY_ZERO_WIDTH_SPACE else text


def set_apart(text: str, language: str) -> str:
    """Put spaces around the punctuation that English rules do not know, and around each character of unspaced text."""
    if code_of(language) == "en" or text.isascii():
        return text
    return _MARK.sub(r" \1 ", _IDEOGRAPH.sub(r" \1 ", text) if is_unspaced(language) else text)


def set_together(text: str, language: str) -> str:
    """Undo `set_apart`, as far as that can be known."""
    if code_of(language) == "en" or text.isascii():
        return text
    return (_BESIDE_WIDE if is_unspaced(language) else _BESIDE_MARK).sub("", text)


def capitals(language: str) -> dict[str, str]:
    """Those that this language lowers in its own way."""
    return {"İ": "i", "I": "\u0131"} if code_of(language) in ("tr", "az") else {}


def lowered(text: str, language: str) -> str:
    for capital, small in capitals(language).items():
        text = text.replace(capital, small)
    return text.lower()
