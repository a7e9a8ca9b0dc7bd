"""From settings to a model. All decoders but the GRU are imported by name, so that a run depends only on its own."""

from importlib import import_module
from pathlib import Path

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
    if (name := settings.module(on_pairs=input_symbols is not None)) is None:
        return SentenceModel(GRUDecoder(symbols, embedding, settings), embedding, settings, latent)
    module = import_module(f"exposure_bias.{name}")
    if pretrained is not None:
        decoder = module.PretrainedDecoder(pretrained, settings.dropout)
    elif settings.kind == "lstm":
        decoder = module.LSTMEncoderDecoder(input_symbols, symbols, settings)
    elif input_symbols is not None:
        decoder = module.TransformerEncoderDecoder(input_symbols, symbols, settings)
    else:
        decoder = module.from_scratch(symbols, settings)
    return SentenceModel(decoder, embedding, settings, latent)
