"""`model.pt`: a trained model with all that is needed to use it elsewhere."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import torch

from exposure_bias.base.errors import UserError
from exposure_bias.data.subwords import Subwords, Symbols
from exposure_bias.data.vocabulary import Vocabulary
from exposure_bias.modeling.models import checkpoints
from exposure_bias.modeling.models.build import build_model, with_adapter
from exposure_bias.modeling.models.sentence import SentenceModel
from exposure_bias.modeling.models.settings import ModelSettings

OWN = "own."  # starts the names of the method's parameters, which are saved but not needed to use the model


@dataclass(frozen=True)
class Trained:
    model: SentenceModel
    vocabulary: Vocabulary
    text: dict[str, Any]  # the corpus's task, and how it was tokenised
    seed: int
    input_vocabulary: Vocabulary | None = None  # on pairs
    raw: bool = False  # whether its scores are logits that rank hypotheses, and no probabilities
    base: dict[str, Any] | None = None  # with LoRA, the pretrained model that the adapter is for
    own: dict[str, torch.Tensor] = field(default_factory=dict)  # as loaded: the parameters of the method's own

    @property
    def task(self) -> str:
        return self.text.get("task", "text")

    @property
    def is_pretrained(self) -> bool:
        return isinstance(self.vocabulary, Subwords) and self.vocabulary.pretrained is not None

    def save(self, folder: Path) -> None:
        """A pretrained decoder's weights and tokeniser go beside `model.pt`, as the transformers library reads them."""
        model, vocabulary, weights = self.model, self.vocabulary, self.model.state_dict()
        shape = {"symbols": len(vocabulary), "embedding": model.embedding_size, "latent": model.latent}
        shape |= model.settings.model_dump(
            exclude={"pretrained", "revision", "prompt", "embeddings"}, exclude_none=True
        )
        content: dict[str, Any] = {"shape": shape, "seed": self.seed, "text": self.text, "base": self.base}
        if not isinstance(vocabulary, Subwords):
            content["words"] = vocabulary.words
            if self.input_vocabulary is not None:
                content["input_words"] = self.input_vocabulary.words
        elif not vocabulary.pretrained:
            content["subwords"] = {"definition": vocabulary.definition, "symbols": asdict(vocabulary.symbols)}
        else:
            model.decoder.export(folder, self.base)  # type: ignore[attr-defined]
            vocabulary.save(folder)
            weights = {name: value for name, value in weights.items() if name.startswith(OWN)}
        weights = {name: value.cpu() for name, value in weights.items()}
        checkpoints.save(folder / "model.pt", {**content, "raw": self.raw, "weights": weights})

    @classmethod
    def load(cls, folder: Path, device: torch.device, is_of_study: bool = True) -> "Trained":
        """Only a run of the user's own study may have a Python file executed, as a kind of model can be."""
        content, pretrained = checkpoints.load(folder / "model.pt"), None
        if content.get("words"):
            vocabulary = Vocabulary(content["words"])
        elif subwords := content.get("subwords"):
            vocabulary = Subwords(subwords["definition"], Symbols(**subwords["symbols"]))
        else:
            vocabulary, pretrained = Subwords.load(folder), folder
        inputs = None
        if "input" in content["text"]:  # subwords serve both sides
            inputs = Vocabulary(content["input_words"]) if "input_words" in content else vocabulary
        shape = content["shape"]
        symbols, embedding, latent = shape.pop("symbols"), shape.pop("embedding"), shape.pop("latent")
        settings = ModelSettings(**shape)
        if settings.file and not is_of_study:
            raise UserError(f"The network of {folder} is defined in {settings.file}. Load it by its row's name.")
        with torch.random.fork_rng(devices=[]):  # loading must not disturb the caller's random numbers
            if base := content.get("base"):
                model = with_adapter(folder, base, settings)
            else:
                model = build_model(symbols, embedding, settings, latent, pretrained, *vocabulary.beside(inputs))
        if not pretrained:
            model.load_state_dict(
                {name: value for name, value in content["weights"].items() if not name.startswith(OWN)}
            )
        own = {name.removeprefix(OWN): value for name, value in content["weights"].items() if name.startswith(OWN)}
        return cls(
            model.to(device).eval(), vocabulary, content["text"], content["seed"], inputs, content["raw"], base, own
        )
