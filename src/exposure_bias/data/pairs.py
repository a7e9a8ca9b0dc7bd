"""Sources and targets for Table 2, in memory and on disk."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from exposure_bias.data.corpus import SPLITS, Sentences
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.files import read_json, write_json, writing

FORMAT = 1


@dataclass(frozen=True)
class Split:
    sources: Sentences
    targets: Sentences
    references: list[str]  # the targets as tokenised text, for BLEU; empty for the training split

    def first(self, count: int | None) -> "Split":
        return Split(self.sources.first(count), self.targets.first(count), self.references[:count])


@dataclass(frozen=True)
class Pairs:
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    splits: dict[str, Split]
    facts: dict[str, Any]  # the task, how sources are tokenised, and what was dropped

    def save(self, folder: Path) -> None:
        for name, split in self.splits.items():
            for side, sentences in (("source", split.sources), ("target", split.targets)):
                with writing(folder / f"{name}.{side}.npy") as file:
                    np.save(file, sentences.ids)
        sizes = {name: len(split.sources) for name, split in self.splits.items()}
        write_json(folder / "pairs.json", {"format": FORMAT, **self.facts, "sizes": sizes})
        words = {"source": self.source_vocabulary.words, "target": self.target_vocabulary.words}
        references = {name: split.references for name, split in self.splits.items()}
        write_json(folder / "text.json", {"format": FORMAT, "words": words, "references": references})

    @classmethod
    def load(cls, folder: Path) -> "Pairs":
        text = read_json(folder / "text.json", FORMAT)

        def split(name: str) -> Split:
            sources, targets = (Sentences(np.load(folder / f"{name}.{side}.npy")) for side in ("source", "target"))
            return Split(sources, targets, text["references"][name])

        vocabularies = Vocabulary(text["words"]["source"]), Vocabulary(text["words"]["target"])
        return cls(*vocabularies, {name: split(name) for name in SPLITS}, read_json(folder / "pairs.json", FORMAT))
