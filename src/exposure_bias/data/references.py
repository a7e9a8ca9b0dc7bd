"""What outputs are scored against."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple

from exposure_bias.base.files import read_json, write_json, writing
from exposure_bias.data import languages, tokens
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import Vocabulary

OF_TRAINING = "train.references.jsonl"  # it may be large, so each of its lines holds one part
UNKNOWN_MARK = "\u2047"  # as in SentencePiece


class Conventions(NamedTuple):
    """How an output is compared with a reference."""

    lowercase: bool = False
    tokenizer: str = "none"  # as sacrebleu calls it
    unknown_matches: bool = False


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

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.lowercase, self._tokenizer(), self.unknown_matches)

    def text_of(self, ids: Sequence[int], vocabulary: Vocabulary) -> str:
        """In whole words, and tokenised as far as the references are."""
        lines = tokens.joined(tokens.trimmed(vocabulary.text(ids))).split("\n")
        is_raw = self.trained_on_raw and isinstance(vocabulary, Subwords)
        if is_raw and self.tokenized:
            lines = [" ".join(tokens.words_of(line, True, False, self.language)) for line in lines]
        elif not is_raw and not self.tokenized:
            lines = [tokens.detokenized(line.split(), self.language) for line in lines]
        text = "\n".join(lines)
        return text if self.unknown_matches or self._tokenizer() == "none" else with_unknown_marks(text)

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


def with_unknown_marks(output: str) -> str:
    """For text that a scorer will tokenise, which would make three wrong words of each <unk>."""
    return output.replace("<unk>", UNKNOWN_MARK)


def _from_json(content: dict[str, Any]) -> References:
    return References(**{name: value for name, value in content.items() if name != "format"})
