"""`model.pt`: a trained sentence model with all that is needed to use it elsewhere."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch

from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.models import checkpoints
from exposure_bias.models.build import build_model
from exposure_bias.models.sentence import SentenceModel
from exposure_bias.models.settings import ModelSettings


@dataclass(frozen=True)
class Trained:
    model: SentenceModel
    vocabulary: Vocabulary
    text: dict[str, Any]  # how the corpus was tokenised
    seed: int

    def save(self, folder: Path) -> None:
        """A pretrained decoder's weights and tokeniser go beside `model.pt`, as the transformers library reads them."""
        model, weights, words = self.model, self.model.state_dict(), self.vocabulary.words
        if isinstance(self.vocabulary, Subwords):
            model.decoder.export(folder)  # type: ignore[attr-defined]
            self.vocabulary.save(folder)
            weights, words = {name: value for name, value in weights.items() if name.startswith("own.")}, []
        shape = {"symbols": len(self.vocabulary), "embedding": model.embedding_size, "latent": model.latent}
        content = {"shape": shape | model.settings.identity(), "seed": self.seed, "words": words, "text": self.text}
        checkpoints.save_model(folder, "sentence", weights, content)

    @classmethod
    def load(cls, folder: Path, device: torch.device) -> "Trained":
        content = checkpoints.load_model(folder, "sentence")
        shape, pretrained = content["shape"], None if content["words"] else folder
        symbols, embedding, latent = shape.pop("symbols"), shape.pop("embedding"), shape.pop("latent")
        vocabulary = Subwords(folder) if pretrained else Vocabulary(content["words"])
        with torch.random.fork_rng(devices=[]):  # loading must not disturb the caller's random numbers
            model = build_model(symbols, embedding, ModelSettings.from_identity(shape), latent, pretrained)
        if not pretrained:
            model.load_state_dict(
                {name: value for name, value in content["weights"].items() if not name.startswith("own.")}
            )
        return cls(model.to(device).eval(), vocabulary, content["text"], content["seed"])
