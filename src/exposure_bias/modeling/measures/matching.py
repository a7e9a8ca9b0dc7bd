"""Exact match, edit distance and ROUGE-L. Each takes the best of an output's references."""

import unicodedata

import regex
from rapidfuzz.distance import LCSseq, Levenshtein

from exposure_bias.data.tokens import joined, words_of
from exposure_bias.modeling.measures.base import BuiltIn, GeneratedText

# In ASCII these are rouge-score's tokens. That library would drop every other letter.
_ROUGE_TOKEN = regex.compile(
    r"(?V1)[\p{Han}\p{Hiragana}\p{Katakana}]|[[\p{L}\p{N}\p{M}]--[\p{Han}\p{Hiragana}\p{Katakana}]]+"
)


class Exact(BuiltIn):
    title, better, effect, out_of = "Exact match", "higher", 1.0, 100

    def value(self, generated: GeneratedText) -> float:
        return 100.0 * _is_exact(generated)


class EditDistance(BuiltIn):
    """Levenshtein's, in characters."""

    title, better = "Edit distance", "lower"

    def value(self, generated: GeneratedText) -> float:
        output, *references = _as_compared(generated)
        return 0 if _is_exact(generated) else min(Levenshtein.distance(output, each) for each in references)


class Rouge(BuiltIn):
    """The F1 of the longest common subsequence of words (Lin 2004), without stemming."""

    title, better, effect, out_of = "ROUGE-L", "higher", 0.5, 100
    paper = "lin2004rouge"

    def value(self, generated: GeneratedText) -> float:
        output, *references = (_ROUGE_TOKEN.findall(text.lower()) for text in (generated.text, *generated.references))
        return max(200 * LCSseq.similarity(output, each) / max(1, len(output) + len(each)) for each in references)


def _as_compared(generated: GeneratedText) -> list[str]:
    """The output, and then its references."""
    texts = [unicodedata.normalize("NFC", text) for text in (generated.text, *generated.references)]
    return list(map(str.lower, texts)) if generated._conventions.lowercase else texts


def _is_exact(generated: GeneratedText) -> bool:
    """A model of words cannot choose its spaces, so it is right if it writes a reference's words."""
    output, *references = _as_compared(generated)
    lowercase, _, unknown_matches, language = generated._conventions
    if "<unk>" in generated.tokens and not unknown_matches:
        return False
    if output in references or not generated._is_by_word:
        return output in references
    words = joined(" ".join(generated.tokens)).split()
    ways = ((text, tokenize) for text in generated.references for tokenize in (False, True))
    return any(words == words_of(*way, lowercase, language, several=True, underscores=True) for way in ways)
