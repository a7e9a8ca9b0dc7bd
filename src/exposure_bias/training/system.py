"""A system of Table 2: decoding with it, and its `model.pt`."""

from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from sacrebleu.metrics.bleu import BLEU

from exposure_bias.data.corpus import Sentences
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.errors import UserError
from exposure_bias.model.seq2seq import Seq2Seq, Source
from exposure_bias.search.beam import search
from exposure_bias.search.constraints import Permutation
from exposure_bias.training import checkpoints

HYPOTHESES = 512  # decoded at once


@dataclass(frozen=True)
class System:
    model: Seq2Seq
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    task: str  # ordering is always decoded with the constraint
    raw: bool
    text: dict[str, Any]  # how sources are tokenised

    def decode(self, sources: Sentences, width: int) -> list[list[int]]:
        outputs: list[list[int]] = [[] for _ in range(len(sources))]
        by_length, size = np.argsort(sources.lengths, kind="stable"), max(1, HYPOTHESES // width)
        for start in range(0, len(sources), size):
            indices = by_length[start : start + size]
            source = Source.of(sources, indices, self.model.device)
            constraint = Permutation(source) if self.task == "ordering" else None
            for index, found in zip(indices, search(self.model, source, width, self.raw, constraint), strict=True):
                outputs[index] = found[0].words if found else []
        return outputs

    def decode_ids(self, sources: Sentences, width: int) -> list[str]:
        return [" ".join(self.target_vocabulary.decode(ids)) for ids in self.decode(sources, width)]

    def decode_words(self, lines: list[list[str]], width: int) -> list[str]:
        """In ordering, words outside the vocabulary come back as they were given, in their source order."""
        sources = Sentences.of(map(self.source_vocabulary.encode, lines))
        if self.task != "ordering":
            return [text if words else "" for words, text in zip(lines, self.decode_ids(sources, width), strict=True)]
        texts = []
        for words, source, output in zip(lines, sources, self.decode(sources, width), strict=True):
            spellings: dict[int, deque[str]] = defaultdict(deque)
            for index, word in zip(source, words, strict=True):
                spellings[index].append(word)
            texts.append(" ".join(spellings[index].popleft() for index in output))
        return texts

    def save(self, folder: Path) -> None:
        content = {"kind": "system", "shape": self.model.shape, "task": self.task, "raw": self.raw, "text": self.text}
        words = {"source_words": self.source_vocabulary.words, "target_words": self.target_vocabulary.words}
        weights = {name: value.cpu() for name, value in self.model.state_dict().items()}
        checkpoints.save(folder / "model.pt", {**content, **words, "weights": weights})

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "System":
        content = checkpoints.load(folder / "model.pt")
        if content["kind"] != "system":
            raise UserError(f"{folder} holds a row of Table 1, and `decode` takes a system of Table 2.")
        model = Seq2Seq(**content["shape"], dropout=0)
        model.load_state_dict(content["weights"])
        vocabularies = Vocabulary(content["source_words"]), Vocabulary(content["target_words"])
        return cls(model.to(device).eval(), *vocabularies, content["task"], content["raw"], content["text"])


def bleu(outputs: list[str], references: list[str]) -> tuple[float, str]:
    """Corpus BLEU of text that is already tokenised, and sacrebleu's signature."""
    metric = BLEU(tokenize="none", force=True)
    return metric.corpus_score(outputs, [references]).score, str(metric.get_signature())
