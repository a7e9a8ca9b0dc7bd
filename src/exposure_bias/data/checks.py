"""The one guard behind all guesses about a user's files: does the result look like the text that was meant?

A warning is logged before any training, and stands at the top of the report. A plainly useless result is refused.
"""

import re
import unicodedata
from collections.abc import Sequence
from typing import Any

from exposure_bias.base.errors import UserError

DROPPED, DROPPED_USELESS = 0.5, 0.99  # shares of all tokens
UNKNOWN, UNKNOWN_USELESS = 0.3, 0.8  # of the test tokens
COVERED = 0.5  # of the training tokens

_MISREAD = re.compile("[ÃãÂâ][\xa1-\xbf]|â€|\ufffd")  # how UTF-8 looks when it is read as Windows-1252


def about_reading(facts: dict[str, Any], sample: Sequence[str], language: str) -> list[str]:
    """`facts` are those of `subset.json`, and `sample` some of the tokenised texts that were kept."""
    warnings, dropped, share = [], facts["dropped"], facts["dropped_token_share"]
    if share > DROPPED:
        setting = "max_tokens" if dropped["too_long"] >= dropped["too_short"] / 10 else "min_tokens"
        warning = (
            f"{share:.0%} of the text was dropped for its length: {dropped['too_long']:,} sentences were too long and "
            f"{dropped['too_short']:,} too short. Check `corpus.{setting}`, and `corpus.layout` if those are "
            "no sentences."
        )
        if share > DROPPED_USELESS:
            raise UserError(warning)
        warnings.append(warning)
    if dropped["duplicate"] > DROPPED * (total := sum(file["sentences"] for file in facts["read"])):
        warnings.append(
            f"{dropped['duplicate'] / total:.0%} of the sentences were dropped as duplicates. Check `corpus.field`, "
            "and `corpus.deduplicate`."
        )
    text = " ".join(sample)
    letters = [character for character in text[:200_000] if character.isalpha()]
    if len(letters) < 0.3 * len(text[:200_000].replace(" ", "")):
        warnings.append(
            "The text is mostly digits and signs. If it comes from a table, check `corpus.field` and `corpus.format`."
        )
    elif language == "en" and sum("LATIN" not in unicodedata.name(letter, "") for letter in letters) > len(letters) / 2:
        warnings.append("The text is not in Latin letters, but is read by the rules of English. Set `corpus.language`.")
    return warnings + about_decoding(sample)


def about_decoding(sample: Sequence[str]) -> list[str]:
    misread = [line for line in sample if _MISREAD.search(line)]
    if len(misread) <= 0.002 * len(sample):
        return []
    example = next(word for word in misread[0].split() if _MISREAD.search(word))
    return [f"Words such as '{example}' look wrongly decoded. A file may mix encodings: check `corpus.encoding`."]


def about_vocabulary(unknown_share: float) -> list[str]:
    return _about_unknown(
        unknown_share,
        "Raise `corpus.vocabulary`, set `corpus.subwords` or `corpus.characters` to true, or check `corpus.language` "
        "if the text is not split into words.",
    )


def about_tokenizer(unknown_share: float) -> list[str]:
    return _about_unknown(unknown_share, "Choose a `model.pretrained` whose tokeniser knows this language.")


def _about_unknown(share: float, advice: str) -> list[str]:
    warning = f"{share:.0%} of the test tokens are the unknown word. {advice}"
    if share > UNKNOWN_USELESS:
        raise UserError(warning)
    return [warning] if share > UNKNOWN else []


def about_vectors(word_coverage: float, token_coverage: float, others: list[str]) -> list[str]:
    if token_coverage >= COVERED and word_coverage >= COVERED / 2:
        return []
    examples = f" The file has words such as: {', '.join(others)}." if others else ""
    return [
        f"The vectors cover only {word_coverage:.1%} of the vocabulary and {token_coverage:.1%} of the "
        f"training tokens, and all other words get random ones.{examples} Check `vectors.source`."
    ]
