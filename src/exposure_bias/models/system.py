"""A trained system of Table 2, and its `model.pt`."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.models import checkpoints
from exposure_bias.models.seq2seq import Seq2Seq


@dataclass(frozen=True)
class System:
    model: Seq2Seq
    source_vocabulary: Vocabulary
    target_vocabulary: Vocabulary
    task: str  # ordering is always decoded with the constraint
    raw: bool
    text: dict[str, Any]  # how sources are tokenised

    def save(self, folder: Path) -> None:
        content = {"shape": self.model.shape, "task": self.task, "raw": self.raw, "text": self.text}
        words = {"source_words": self.source_vocabulary.words, "target_words": self.target_vocabulary.words}
        checkpoints.save_model(folder, "system", self.model.state_dict(), content | words)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "System":
        content = checkpoints.load_model(folder, "system")
        model = Seq2Seq(**content["shape"], dropout=0)
        model.load_state_dict(content["weights"])
        vocabularies = Vocabulary(content["source_words"]), Vocabulary(content["target_words"])
        return cls(model.to(device).eval(), *vocabularies, content["task"], content["raw"], content["text"])
