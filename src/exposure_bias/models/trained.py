"""`model.pt`: a trained sentence model with all that is needed to use it elsewhere."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.models import checkpoints
from exposure_bias.models.sentence import SentenceModel
from exposure_bias.models.settings import ModelSettings


@dataclass(frozen=True)
class Trained:
    model: SentenceModel
    vocabulary: Vocabulary
    text: dict[str, Any]  # how the corpus was tokenised
    seed: int

    def save(self, folder: Path) -> None:
        model = self.model
        shape = {"symbols": model.symbols, "embedding": model.embedding_size, "latent": model.latent}
        content = {"shape": shape | model.settings.identity(), "seed": self.seed}
        checkpoints.save_model(folder, "sentence", model, content | {"words": self.vocabulary.words, "text": self.text})

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Trained":
        content = checkpoints.load_model(folder, "sentence")
        shape = content["shape"]
        symbols, embedding, latent = shape.pop("symbols"), shape.pop("embedding"), shape.pop("latent")
        with torch.random.fork_rng(devices=[]):  # loading must not disturb the caller's random numbers
            model = SentenceModel(symbols, embedding, ModelSettings.from_identity(shape), latent)
        model.load_state_dict(content["weights"])
        return cls(model.to(device).eval(), Vocabulary(content["words"]), content["text"], content["seed"])
