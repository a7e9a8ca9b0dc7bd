"""From settings to a model. The Transformer's module is imported by name, so that a GRU run never depends on it."""

from importlib import import_module
from pathlib import Path
from types import ModuleType

from exposure_bias.models.gru import GRUDecoder
from exposure_bias.models.sentence import SentenceModel
from exposure_bias.models.settings import TRANSFORMER, ModelSettings


def build_model(
    symbols: int, embedding: int, settings: ModelSettings, latent: bool, pretrained: Path | None = None
) -> SentenceModel:
    """`embedding` is the size of the word vectors, and `pretrained` the folder of a pretrained model's files."""
    if pretrained is not None:
        decoder = _transformer().PretrainedDecoder(pretrained, settings.dropout)
    elif settings.kind == "transformer":
        decoder = _transformer().from_scratch(symbols, settings)
    else:
        decoder = GRUDecoder(symbols, embedding, settings)
    return SentenceModel(decoder, embedding, settings, latent)


def _transformer() -> ModuleType:
    return import_module(f"exposure_bias.{TRANSFORMER}")
