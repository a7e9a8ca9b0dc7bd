"""`model.pt`: a trained sentence model with all that is needed to use it elsewhere."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.errors import UserError
from exposure_bias.model.sentence import SentenceModel
from exposure_bias.training import checkpoints


@dataclass(frozen=True)
class Trained:
    model: SentenceModel
    vocabulary: Vocabulary
    text: dict[str, Any]  # how the corpus was tokenised
    seed: int

    def save(self, folder: Path) -> None:
        weights = {name: value.cpu() for name, value in self.model.state_dict().items()}
        content = {"kind": "sentence", "shape": self.model.shape, "weights": weights, "seed": self.seed}
        checkpoints.save(folder / "model.pt", {**content, "words": self.vocabulary.words, "text": self.text})

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Trained":
        content = checkpoints.load(folder / "model.pt")
        if content["kind"] != "sentence":
            raise UserError(f"{folder} holds a system of Table 2. Use it with `exposure-bias decode`.")
        with torch.random.fork_rng(devices=[]):  # loading must not disturb the caller's random numbers
            model = SentenceModel(**content["shape"])
        model.load_state_dict(content["weights"])
        return cls(model.to(device).eval(), Vocabulary(content["words"]), content["text"], content["seed"])
