"""A prepared corpus, in memory and on disk."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import END, Vocabulary
from exposure_bias.files import read_json, write_json, write_text, writing

FORMAT = 1
SPLITS = ("train", "valid", "test")

Ids = NDArray[np.integer[Any]]


class Sentences:
    """Sentences as one array of ids, each followed by END. Their `lengths` count that symbol."""

    def __init__(self, ids: Ids):
        self.ids = ids
        ends = np.flatnonzero(ids == END) + 1
        self.lengths = np.diff(ends, prepend=0)
        self.starts = ends - self.lengths

    @classmethod
    def of(cls, sentences: Iterable[Sequence[int]]) -> "Sentences":
        return cls(np.fromiter(chain.from_iterable((*words, END) for words in sentences), np.int32))

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[list[int]]:
        for start, length in zip(self.starts, self.lengths, strict=True):
            yield self.ids[start : start + length - 1].tolist()

    def first(self, count: int | None) -> "Sentences":
        """The first `count` sentences, or all. Splits are stored shuffled, so this is a fixed random subset."""
        return Sentences(self.ids[: self.lengths[:count].sum()])


@dataclass(frozen=True)
class Corpus:
    vocabulary: Vocabulary
    splits: dict[str, Sentences]
    facts: dict[str, Any]

    def counts(self) -> Ids:
        """How often each symbol occurs in the training split."""
        return np.bincount(self.splits["train"].ids, minlength=len(self.vocabulary))

    def save(self, folder: Path) -> None:
        for name, sentences in self.splits.items():
            with writing(folder / f"{name}.npy") as file:
                np.save(file, sentences.ids)
        write_text(folder / "vocabulary.txt", "".join(f"{word}\n" for word in self.vocabulary.words))
        if isinstance(self.vocabulary, Subwords):
            self.vocabulary.save(folder)
        write_json(folder / "corpus.json", {"format": FORMAT, **self.facts})
        # Of all the facts, a trained model takes only these. So a run depends on this file, and not on the other.
        write_json(folder / "text.json", {"format": FORMAT, **self.facts["text"]})

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        facts = read_json(folder / "corpus.json", FORMAT)
        words = folder / "vocabulary.txt"
        vocabulary = Subwords.load(folder) if Subwords.is_in(folder) else Vocabulary(words.read_text("utf-8").split())
        return cls(vocabulary, {name: Sentences(np.load(folder / f"{name}.npy")) for name in SPLITS}, facts)
