"""What outputs are scored against, and BLEU and chrF as sacrebleu computes them."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any

import numpy as np

from exposure_bias.data import languages, tokens
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.errors import UserError
from exposure_bias.files import read_json, write_json, writing

OVERLAPS = ("bleu", "chrf")
OF_TRAINING = "train.references.jsonl"  # it may be large, so each of its lines holds one part
_UNKNOWN = "\u2047"  # as in SentencePiece
_UNMATCHED = "\ufffc"  # stands for a reference's unknown word, and is in no output


@dataclass(frozen=True)
class References:
    """Of one split, pair by pair. The texts keep their line breaks."""

    inputs: list[str]
    texts: list[list[str]]  # the references of each pair
    tokenized: bool  # whether they are
    trained_on_raw: bool  # whether the training outputs were not
    lowercase: bool
    language: str
    unknown_matches: bool = False  # in word ordering, <unk> is a word like any other

    def save(self, folder: Path, split: str) -> None:
        write_json(folder / f"{split}.references.json", {"format": 1, **vars(self)})

    @classmethod
    def load(cls, folder: Path, split: str) -> "References":
        return _from_json(read_json(folder / f"{split}.references.json"))

    def select(self, pairs: Sequence[int]) -> "References":
        return replace(self, inputs=[self.inputs[at] for at in pairs], texts=[self.texts[at] for at in pairs])

    def samples(self, outputs: Sequence[Sequence[int]], vocabulary: Vocabulary) -> list[dict[str, Any]]:
        """The outputs for the first pairs, with the fields of a `GeneratedText`."""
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
        lines = tokens.joined(tokens.trimmed(vocabulary.text(ids))).split("\n")
        is_raw = self.trained_on_raw and isinstance(vocabulary, Subwords)
        if is_raw and self.tokenized:
            lines = [" ".join(tokens.words_of(line, True, False, self.language)) for line in lines]
        elif not is_raw and not self.tokenized:
            lines = [tokens.detokenized(line.split(), self.language) for line in lines]
        text = "\n".join(lines)
        return text if self.unknown_matches or self._tokenizer() == "none" else with_unknown_marks(text)

    def scores(self, outputs: list[str], names: Iterable[str] = OVERLAPS) -> dict[str, Any]:
        """Of the outputs for the first pairs. Each of `names` comes with its signature, and BLEU with the length."""
        found: dict[str, Any] = {}
        for name in names:
            metric = self.metric(name)
            result = metric.corpus_score(*self.streams(outputs))
            found |= {name: result.score, f"{name}_signature": str(metric.get_signature())}
            if name == "bleu":
                found["length_ratio"] = result.ratio
        return found

    def sentence_scores(self, outputs: list[str], name: str) -> list[float]:
        """Each output's own BLEU or chrF, from 0 to 1. BLEU is smoothed, and all else is as in `scores`."""
        metric, (lines, streams) = self.metric(name, smoothed=True), self.streams(outputs)
        return [
            metric.sentence_score(line, [text for text in texts if text is not None]).score / 100
            for line, *texts in zip(lines, *streams, strict=True)
        ]

    def by_sentence(self, outputs: list[str]) -> dict[str, list[float]]:
        """The jackknife's pseudo-values of each score: their mean is the score, and their spread gives its error.

        sacrebleu has no public way to a sentence's statistics.
        """
        found = {}
        for name in OVERLAPS:
            metric = self.metric(name)
            if not (hasattr(metric, "_extract_corpus_statistics") and hasattr(metric, "_compute_score_from_stats")):
                raise UserError("This version of sacrebleu cannot be used. Install the one in constraints.txt.")
            each = np.array(metric._extract_corpus_statistics(*self.streams(outputs)))
            totals = np.vstack([each.sum(0), each.sum(0) - each])  # of all sentences, and of all but one
            results = list(map(metric._compute_score_from_stats, totals.tolist()))
            for measure, field in ({name: "score"} | ({"length_ratio": "ratio"} if name == "bleu" else {})).items():
                whole, *without = (getattr(result, field) for result in results)
                found[measure] = (whole + (len(each) - 1) * (np.mean(without) - np.array(without))).tolist()
        return found

    def metric(self, name: str, smoothed: bool = False) -> Any:
        return _metric(name, self.lowercase, self._tokenizer(), smoothed)

    def streams(self, outputs: list[str]) -> tuple[list[str], Any]:
        """The outputs and their references, as sacrebleu would read them from files with a line for each."""
        lines = [list(map(tokens.on_one_line, texts)) for texts in self.texts[: len(outputs)]]
        if not self.unknown_matches:
            lines = [list(map(_unmatched, line)) for line in lines]
        return list(map(tokens.on_one_line, outputs)), list(zip_longest(*lines))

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


def write_parts(folder: Path, parts: Iterable[References]) -> None:
    """The references of the training split."""
    with writing(folder / OF_TRAINING) as file:
        for part in parts:
            file.write(f"{json.dumps({'format': 1, **vars(part)}, ensure_ascii=False)}\n".encode())


def read_parts(folder: Path) -> Iterator[References]:
    with (folder / OF_TRAINING).open("rb") as file:
        yield from (_from_json(json.loads(line)) for line in file)


def together(parts: Iterable[References]) -> References:
    whole = list(parts)
    return replace(
        whole[0],
        inputs=[given for part in whole for given in part.inputs],
        texts=[texts for part in whole for texts in part.texts],
    )


def sentence_bleu(output: Sequence[object], reference: Sequence[object]) -> float:
    """Smoothed and from 0 to 1, of two lists of tokens or ids."""
    output_line, reference_line = (" ".join(map(str, side)) for side in (output, reference))
    return _metric("bleu", False, "none", True).sentence_score(output_line, [_unmatched(reference_line)]).score / 100


def with_unknown_marks(output: str) -> str:
    """For text that a scorer will tokenise, which would make three wrong words of each <unk>."""
    return output.replace("<unk>", _UNKNOWN)


def _unmatched(reference: str) -> str:
    return reference.replace("<unk>", _UNMATCHED).replace(_UNKNOWN, _UNMATCHED)


def _from_json(content: dict[str, Any]) -> References:
    return References(**{name: value for name, value in content.items() if name != "format"})


@cache
def _metric(name: str, lowercase: bool, tokenizer: str, smoothed: bool) -> Any:
    from sacrebleu.metrics.bleu import BLEU
    from sacrebleu.metrics.chrf import CHRF

    if name == "chrf":
        return CHRF(lowercase=lowercase)
    smoothing: dict[str, Any] = {"smooth_method": "add-k", "effective_order": True} if smoothed else {}
    return BLEU(lowercase=lowercase, tokenize=tokenizer, force=True, **smoothing)
