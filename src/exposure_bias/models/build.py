"""From settings to a model. All decoders but the GRU are imported by name, so that a run depends only on its own."""

from importlib import import_module
from pathlib import Path
from typing import Any

from exposure_bias.data.subwords import Symbols
from exposure_bias.models.gru import GRUDecoder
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
    if (name := "models.pretrained" if pretrained else settings.module(on_pairs=input_symbols is not None)) is None:
        return SentenceModel(GRUDecoder(symbols, embedding, settings), embedding, settings, latent)
    module = import_module(f"exposure_bias.{name}")
    if pretrained is not None:
        decoder = module.decoder_of(
            module.opened(pretrained, settings.dropout), Symbols.load(pretrained), settings.dropout, settings.lora
        )
    elif settings.kind == "lstm":
        decoder = module.LSTMEncoderDecoder(input_symbols, symbols, settings)
    elif input_symbols is not None:
        decoder = module.TransformerEncoderDecoder(input_symbols, symbols, settings)
    else:
        decoder = module.from_scratch(symbols, settings)
    return SentenceModel(decoder, embedding, settings, latent)


def with_adapter(run: Path, base: str | Path, options: dict[str, Any], settings: ModelSettings) -> SentenceModel:
    """A LoRA run's model, on the pretrained model `base`."""
    module = import_module("exposure_bias.models.pretrained")
    decoder = module.decoder_of(
        module.opened(base, settings.dropout, **options), Symbols.load(run), settings.dropout, settings.lora
    )
    decoder.load_adapter(run)
    return SentenceModel(decoder, 0, settings, latent=False)
