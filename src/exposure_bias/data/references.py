"""What outputs are scored against."""

import json
from array import array
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from exposure_bias.base.files import read_json, write_json
from exposure_bias.data import languages, tokens
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import Vocabulary

UNKNOWN_MARK = "\u2047"  # as in SentencePiece


class Conventions(NamedTuple):
    """How an output is compared with a reference."""

    lowercase: bool = False
    tokenizer: str = "none"  # as sacrebleu calls it
    unknown_matches: bool = False
    language: str = "en"


@dataclass(frozen=True)
class References:
    """Of one split, pair by pair. The texts keep their line breaks."""

    inputs: Sequence[str]
    texts: Sequence[list[str]]  # the references of each pair
    tokenized: bool  # whether they are
    trained_on_raw: bool  # whether the training outputs were not
    lowercase: bool
    language: str
    unknown_matches: bool = False  # in word ordering, <unk> is a word like any other
    records: Sequence[Mapping[str, Any] | None] = field(default=(), compare=False)  # of the pairs that were records

    def save(self, folder: Path, split: str) -> None:
        """All but the records."""
        content = {name: value for name, value in vars(self).items() if name != "records"}
        write_json(folder / f"{split}.references.json", {"format": 1, **content})

    @classmethod
    def load(cls, folder: Path, split: str) -> "References":
        """The records stay on disk until they are asked for, and so do the texts of the training split."""
        content, file = read_json(folder / f"{split}.references.json"), records_file(folder, split)
        del content["format"]
        if file.exists():
            columns = {"records": "record"} | ({} if content["inputs"] else {"inputs": "input", "texts": "references"})
            lines = _Lines(file.absolute())
            content |= {name: _Column(lines, key) for name, key in columns.items()}
        return cls(**content)

    def select(self, pairs: Sequence[int]) -> "References":
        inputs, texts = [self.inputs[at] for at in pairs], [self.texts[at] for at in pairs]
        return replace(self, inputs=inputs, texts=texts, records=list(map(self.record, pairs)))

    def record(self, pair: int) -> Mapping[str, Any]:
        """A line of aligned files has the fields `input` and `output`, and a list has fields numbered from 1."""
        if isinstance(record := self.records[pair] if self.records else None, list):
            return {str(number): value for number, value in enumerate(record, 1)}
        return record or {"input": self.inputs[pair], "output": self.texts[pair][0]}

    @property
    def conventions(self) -> Conventions:
        return Conventions(self.lowercase, self._tokenizer(), self.unknown_matches, self.language)

    def text_of(self, ids: Sequence[int], vocabulary: Vocabulary) -> str:
        """In whole words, and tokenised as far as the references are."""
        lines = vocabulary.written(ids).split("\n")
        is_raw = self.trained_on_raw and isinstance(vocabulary, Subwords)
        if is_raw and self.tokenized:
            lines = [" ".join(tokens.words_of(line, True, False, self.language, underscores=True)) for line in lines]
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


def records_file(folder: Path, split: str) -> Path:
    return folder / f"{split}.records.jsonl"


def record_line(given: str, references: list[str], record: str, chat: str = "null") -> bytes:
    """Of that file. The last two are JSON already."""
    texts = json.dumps({"input": given, "references": references}, ensure_ascii=False)
    return f'{texts[:-1]}, "record": {record}, "chat": {chat}}}\n'.encode()


class _Lines:
    """Those of a file of JSON Lines, by their numbers."""

    def __init__(self, path: Path):
        self._path = path

    @cached_property
    def starts(self) -> Sequence[int]:
        with self._path.open("rb") as file:
            return array("q", accumulate(map(len, file), initial=0))[:-1]

    def read(self, number: int) -> dict[str, Any]:
        with self._path.open("rb") as file:
            file.seek(self.starts[number])
            return json.loads(file.readline())


@dataclass(frozen=True)
class _Column(Sequence[Any]):
    lines: _Lines
    key: str

    def __len__(self) -> int:
        return len(self.lines.starts)

    def __getitem__(self, number: Any) -> Any:
        return self.lines.read(number)[self.key]


def with_unknown_marks(output: str) -> str:
    """For text that a scorer will tokenise, which would make three wrong words of each <unk>."""
    return output.replace("<unk>", UNKNOWN_MARK)
