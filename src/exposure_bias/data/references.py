"""What outputs are scored against, and BLEU and chrF as sacrebleu computes them."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

from exposure_bias.data import languages, tokens
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.files import read_json, write_json

OVERLAPS = ("bleu", "chrf")
_UNMATCHED = "\ufffc"  # stands for a reference's <unk>, and is in no output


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
            return " ".join(tokens.words_of(text, True, False, self.language))
        return text if is_raw or self.tokenized else tokens.detokenized(text.split(), self.language)

    def scores(self, outputs: list[str], names: Iterable[str] = OVERLAPS) -> dict[str, Any]:
        """Of the outputs for the first lines. Each of `names` comes with its signature, and BLEU with the length."""
        from sacrebleu.metrics.bleu import BLEU
        from sacrebleu.metrics.chrf import CHRF

        lines = self.texts[: len(outputs)]
        if not self.unknown_matches:
            lines = [[text.replace("<unk>", _UNMATCHED) for text in line] for line in lines]
        streams: Any = list(zip_longest(*lines))
        found: dict[str, Any] = {}
        for name in names:
            metric: Any = CHRF(lowercase=self.lowercase)
            if name == "bleu":
                metric = BLEU(lowercase=self.lowercase, tokenize=self._tokenizer(), force=True)
            result = metric.corpus_score(outputs, streams)
            found |= {name: result.score, f"{name}_signature": str(metric.get_signature())}
            if name == "bleu":
                found["length_ratio"] = result.ratio
        return found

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
    return _metric(name, tokenized).sentence_score(output, [reference.replace("<unk>", _UNMATCHED)]).score / 100


@cache
def _metric(name: str, tokenized: bool) -> Any:
    """The tokeniser `zh` is the usual one, but also parts Chinese characters."""
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    if name == "chrf":
        return CHRF()
    return BLEU(tokenize="none" if tokenized else "zh", smooth_method="add-k", effective_order=True)
