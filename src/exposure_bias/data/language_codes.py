"""The tokens by which a multilingual tokeniser, such as NLLB's or mBART-50's, marks the language of a text."""

import re
from typing import Any

from exposure_bias.base.errors import UserError

_CODE = re.compile(r"([a-z]{2,3})_([A-Z][a-z]{3}|[A-Z]{2})")  # deu_Latn or de_DE


def marks_languages(tokenizer: Any) -> bool:
    return hasattr(tokenizer, "src_lang")


def set_languages(tokenizer: Any, input_language: str | None, language: str) -> None:
    if input_language is None:
        raise UserError(
            "This model's tokeniser marks the language of each side. Set `corpus.input_language` and `corpus.language`."
        )
    codes = sorted(filter(_CODE.fullmatch, {*tokenizer.all_special_tokens, *tokenizer.get_added_vocab()}))
    tokenizer.src_lang = _code_for(input_language, codes, "input_language")
    tokenizer.tgt_lang = _code_for(language, codes, "language")


def _code_for(language: str, codes: list[str], setting: str) -> str:
    """The only one of that language, or else the only one in its script."""
    import langcodes

    if language in codes:
        return language
    wanted = langcodes.get(language).prefer_macrolanguage().maximize()
    found = [code for code in codes if langcodes.get(code).prefer_macrolanguage().language == wanted.language]
    fitting = [code for code in found if langcodes.get(code).script in (None, wanted.script)]
    if len(fitting) != 1:
        examples = ", ".join((found or codes)[:5]) or "none that we know"
        raise UserError(
            f"`corpus.{setting}`: the model's tokeniser has no single code for '{language}'. Give one of its own, "
            f"such as: {examples}."
        )
    return fitting[0]
