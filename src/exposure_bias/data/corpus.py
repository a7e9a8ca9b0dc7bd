"""A prepared corpus, in memory and on disk."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from exposure_bias.base.files import read_json, write_json, write_text, writing
from exposure_bias.data.references import References, records_file
from exposure_bias.data.splits import EXTRA, in_order
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.tokens import joined
from exposure_bias.data.vocabulary import END, Vocabulary

FORMAT = 1

Ids = NDArray[np.integer[Any]]


class Sentences:
    """Sentences as one array of ids, each followed by END. Their `lengths` count that symbol.

    On pairs they are the outputs, and have as many `inputs`.
    """

    def __init__(self, ids: Ids, inputs: "Sentences | None" = None):
        self.ids, self.inputs = ids, inputs
        ends = np.flatnonzero(ids == END) + 1
        self.lengths = np.diff(ends, prepend=0)
        self.starts = ends - self.lengths

    @classmethod
    def of(cls, sentences: Iterable[Sequence[int]], inputs: "Sentences | None" = None) -> "Sentences":
        return cls(np.fromiter(chain.from_iterable((*words, END) for words in sentences), np.int32), inputs)

    def __len__(self) -> int:
        return len(self.lengths)

    def __iter__(self) -> Iterator[list[int]]:
        for start, length in zip(self.starts, self.lengths, strict=True):
            yield self.ids[start : start + length - 1].tolist()

    def first(self, count: int | None) -> "Sentences":
        """The first `count` sentences, or all. Text is stored shuffled, so there this is a fixed random subset."""
        return self.between(0, count)

    def between(self, start: int, stop: int | None) -> "Sentences":
        ids = self.ids[self.lengths[:start].sum() : self.lengths[:stop].sum()]
        return Sentences(ids, None if self.inputs is None else self.inputs.between(start, stop))


@dataclass(frozen=True)
class Corpus:
    vocabulary: Vocabulary
    splits: dict[str, Sentences]
    facts: dict[str, Any]
    input_vocabulary: Vocabulary | None = None  # on pairs. Subwords serve both sides
    references: dict[str, References] = field(default_factory=dict)  # on pairs, for every split but `train`
    training_references: References | None = None

    def counts(self) -> Ids:
        """How often each symbol occurs in the training split."""
        return np.bincount(self.splits["train"].ids, minlength=len(self.vocabulary))

    def save(self, folder: Path) -> None:
        """All but the records of pairs."""
        for name, sentences in self.splits.items():
            for side, values in (("", sentences), (".input", sentences.inputs)):
                if values is not None:
                    with writing(folder / f"{name}{side}.npy") as file:
                        np.save(file, values.ids)
        for name, references in self.references.items():
            references.save(folder, name)
        if self.training_references:
            replace(self.training_references, inputs=[], texts=[]).save(folder, "train")
        for side, vocabulary in (("", self.vocabulary), (".input", self.input_vocabulary)):
            if vocabulary is not None:
                write_text(folder / f"vocabulary{side}.txt", "".join(f"{word}\n" for word in vocabulary.words))
        if isinstance(self.vocabulary, Subwords):
            self.vocabulary.save(folder)
        write_json(folder / "corpus.json", {"format": FORMAT, **self.facts})
        # Of all the facts, a trained model takes only these. So a run depends on this file, and not on the other.
        write_json(folder / "text.json", {"format": FORMAT, **self.facts["text"]})

    @classmethod
    def load(cls, folder: Path) -> "Corpus":
        facts = read_json(folder / "corpus.json", FORMAT)
        names = in_order(file.stem for file in folder.glob(f"{EXTRA}*.npy") if file.name.count(".") == 2)
        has_inputs = (folder / "train.input.npy").exists()

        def words(side: str) -> Vocabulary:
            return Vocabulary((folder / f"vocabulary{side}.txt").read_text("utf-8").split())

        def split(name: str) -> Sentences:
            inputs = Sentences(np.load(folder / f"{name}.input.npy")) if has_inputs else None
            return Sentences(np.load(folder / f"{name}.npy"), inputs)

        subwords, splits = (
            Subwords.load(folder) if Subwords.is_in(folder) else None,
            {name: split(name) for name in names},
        )
        if not has_inputs:
            return cls(subwords or words(""), splits, facts)
        references = {name: References.load(folder, name) for name in names[1:]}
        of_training = References.load(folder, "train") if records_file(folder, "train").exists() else None
        return cls(subwords or words(""), splits, facts, subwords or words(".input"), references, of_training)


class TrainingReferences:
    """What a reward compares draws with. They are read when one is first asked for, and most methods never ask."""

    def __init__(self, corpus: Corpus):
        self._corpus = corpus

    def of_training(self, examples: Ids) -> References:
        return self._all.select(examples.tolist())

    def of_texts(self, inputs: list[str], outputs: list[str]) -> References:
        """For pairs that are not in the corpus."""
        return replace(self._corpus.references["valid"], inputs=inputs, texts=[[text] for text in outputs], records=())

    @cached_property
    def _all(self) -> References:
        if self._corpus.training_references:
            return self._corpus.training_references
        train, vocabulary = self._corpus.splits["train"], self._corpus.vocabulary  # in word ordering, the ids say all
        inputs = list(map(vocabulary.text, train.inputs or ()))
        return self.of_texts(inputs, [joined(vocabulary.text(ids)) for ids in train])
