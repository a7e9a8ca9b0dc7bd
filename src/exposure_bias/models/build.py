"""From settings to a model. Decoders are imported by name, so that a run depends only on its own."""

from importlib import import_module
from pathlib import Path
from typing import Any

from exposure_bias.data.subwords import Symbols
from exposure_bias.models.decoder import Sizes
from exposure_bias.models.kinds import PRETRAINED
from exposure_bias.models.sentence import SentenceModel
from exposure_bias.models.settings import ModelSettings


def build_model(
    symbols: int,
    embedding: int,
    settings: ModelSettings,
    latent: bool,
    pretrained: Path | None = None,
    input_symbols: int | None = None,
) -> SentenceModel:
    """`embedding` is the size of the word vectors, and `pretrained` the folder of a pretrained model's files.

    A model for pairs has `input_symbols`.
    """
    kind = PRETRAINED if pretrained else settings.of_kind
    module = import_module(f"exposure_bias.{kind.on_text if input_symbols is None else kind.on_pairs}")
    decoder = module.build(Sizes(symbols, embedding, input_symbols, pretrained), settings)
    return SentenceModel(decoder, embedding, settings, latent)


def with_adapter(run: Path, base: str | Path, options: dict[str, Any], settings: ModelSettings) -> SentenceModel:
    """A LoRA run's model, on the pretrained model `base`."""
    module = import_module("exposure_bias.models.pretrained")
    decoder = module.decoder_of(
        module.opened(base, settings.dropout, **options), Symbols.load(run), settings.dropout, settings.lora
    )
    decoder.load_adapter(run)
    return SentenceModel(decoder, 0, settings, latent=False)
