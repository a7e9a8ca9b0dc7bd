"""What outputs are scored against, and BLEU and chrF as sacrebleu computes them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from exposure_bias.data import languages, tokens
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.errors import UserError
from exposure_bias.files import read_json, write_json

OVERLAPS = ("bleu", "chrf")
_UNKNOWN = "\u2047"  # as in SentencePiece
_UNMATCHED = "\ufffc"  # stands for a reference's unknown word, and is in no output


@dataclass(frozen=True)
class References:
    """Of one split, line by line."""

    inputs: list[str]
    texts: list[list[str]]  # the references of each line
    tokenized: bool  # whether they are
    trained_on_raw: bool  # whether the training outputs were not
    lowercase: bool
    language: str
    unknown_matches: bool = False  # in word ordering, <unk> is a word like any other

    def save(self, folder: Path, split: str) -> None:
        write_json(folder / f"{split}.references.json", {"format": 1, **asdict(self)})

    @classmethod
    def load(cls, folder: Path, split: str) -> "References":
        content = read_json(folder / f"{split}.references.json")
        return cls(**{name: value for name, value in content.items() if name != "format"})

    def samples(self, outputs: Sequence[Sequence[int]], vocabulary: Vocabulary) -> list[dict[str, Any]]:
        """The outputs for the first lines, with the fields of a `GeneratedText`."""
        return [
            {
                "text": self._text(ids, vocabulary),
                "tokens": vocabulary.decode(ids),
                "prompt": given,
                "reference": texts[0],
            }
            for ids, given, texts in zip(outputs, self.inputs, self.texts, strict=False)
        ]

    def _text(self, ids: Sequence[int], vocabulary: Vocabulary) -> str:
        """In whole words, and tokenised as far as the references are."""
        text = tokens.joined(" ".join(vocabulary.text(ids).split()))
        is_raw = self.trained_on_raw and isinstance(vocabulary, Subwords)
        if is_raw and self.tokenized:
            text = " ".join(tokens.words_of(text, True, False, self.language))
        elif not is_raw and not self.tokenized:
            text = tokens.detokenized(text.split(), self.language)
        return text if self.unknown_matches or self._tokenizer() == "none" else with_unknown_marks(text)

    def scores(self, outputs: list[str], names: Iterable[str] = OVERLAPS) -> dict[str, Any]:
        """Of the outputs for the first lines. Each of `names` comes with its signature, and BLEU with the length."""
        found: dict[str, Any] = {}
        for name in names:
            metric = self.metric(name)
            result = metric.corpus_score(outputs, self.streams(len(outputs)))
            found |= {name: result.score, f"{name}_signature": str(metric.get_signature())}
            if name == "bleu":
                found["length_ratio"] = result.ratio
        return found

    def by_sentence(self, outputs: list[str]) -> dict[str, list[float]]:
        """The jackknife's pseudo-values of each score: their mean is the score, and their spread gives its error.

        sacrebleu has no public way to a sentence's statistics.
        """
        found = {}
        for name in OVERLAPS:
            metric = self.metric(name)
            if not (hasattr(metric, "_extract_corpus_statistics") and hasattr(metric, "_compute_score_from_stats")):
                raise UserError("This version of sacrebleu cannot be used. Install the one in constraints.txt.")
            each = np.array(metric._extract_corpus_statistics(outputs, self.streams(len(outputs))))
            totals = np.vstack([each.sum(0), each.sum(0) - each])  # of all sentences, and of all but one
            results = list(map(metric._compute_score_from_stats, totals.tolist()))
            for measure, field in ({name: "score"} | ({"length_ratio": "ratio"} if name == "bleu" else {})).items():
                whole, *without = (getattr(result, field) for result in results)
                found[measure] = (whole + (len(each) - 1) * (np.mean(without) - np.array(without))).tolist()
        return found

    def metric(self, name: str) -> Any:
        from sacrebleu.metrics.bleu import BLEU
        from sacrebleu.metrics.chrf import CHRF

        if name == "chrf":
            return CHRF(lowercase=self.lowercase)
        return BLEU(lowercase=self.lowercase, tokenize=self._tokenizer(), force=True)

    def streams(self, count: int) -> Any:
        """The references of the first lines, as sacrebleu takes them."""
        lines = self.texts[:count]
        if not self.unknown_matches:
            lines = [list(map(_unmatched, line)) for line in lines]
        return list(zip_longest(*lines))

    def _tokenizer(self) -> str:
        """sacrebleu's own for Japanese and Korean need MeCab, so those languages are scored by character."""
        if languages.is_unspaced(self.language) and self.language != "ja":
            return "zh"
        if self.tokenized:
            return "none"
        return "char" if self.language in ("ja", "ko", "th", "lo", "km", "my") else "13a"

    def treatment(self) -> str:
        """What was done to case and tokens, for the report."""
        case = "Case is ignored." if self.lowercase else "Case counts."
        unknown = (
            "Rare words are <unk> on both sides, and match."
            if self.unknown_matches
            else "An unknown word never matches."
        )
        if self.tokenized:
            return f"The references are tokenised, so the scores depend on that tokenisation. {case} {unknown}"
        return f"Outputs are detokenised, and the references are as written. {case} {unknown}"


def sentence_bleu(output: Sequence[object], reference: Sequence[object]) -> float:
    """Of two lists of ids."""
    return sentence_score("bleu", " ".join(map(str, output)), " ".join(map(str, reference)), tokenized=True)


def sentence_score(name: str, output: str, reference: str, tokenized: bool) -> float:
    """Smoothed BLEU or chrF, from 0 to 1."""
    output = output if tokenized else with_unknown_marks(output)
    return _metric(name, tokenized).sentence_score(output, [_unmatched(reference)]).score / 100


def with_unknown_marks(output: str) -> str:
    """For text that a scorer will tokenise, which would make three wrong words of each <unk>."""
    return output.replace("<unk>", _UNKNOWN)


def _unmatched(reference: str) -> str:
    return reference.replace("<unk>", _UNMATCHED).replace(_UNKNOWN, _UNMATCHED)


@cache
def _metric(name: str, tokenized: bool) -> Any:
    """The tokeniser `zh` is the usual one, but also parts Chinese characters."""
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    if name == "chrf":
        return CHRF()
    return BLEU(tokenize="none" if tokenized else "zh", smooth_method="add-k", effective_order=True)
