"""A decoder-only Transformer from scratch on pairs. It reads the input, then the end symbol, and then the output."""

import torch
from torch import Tensor, nn

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.models.decoder import Given, Sizes
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.models.transformer import TransformerDecoder, gpt_neox


class _TwoVocabularies(nn.Module):
    """The ids of the inputs' words follow those of the outputs'."""

    def __init__(self, outputs: nn.Embedding, input_symbols: int, deviation: float):
        super().__init__()
        self.weight = outputs.weight
        self.of_inputs = nn.Parameter(deviation * torch.randn(input_symbols, outputs.embedding_dim))

    def forward(self, ids: Tensor) -> Tensor:
        return nn.functional.embedding(ids, torch.cat([self.weight, self.of_inputs]))


class CausalDecoder(TransformerDecoder):
    first_of_inputs = 0  # the id that their vocabulary starts at

    def _prompts(self, given: Given) -> tuple[Tensor, Tensor]:
        words, padding = given.padded_inputs()
        return words.where(words == END, words + self.first_of_inputs), (~padding).sum(1)


def build(sizes: Sizes, settings: ModelSettings) -> CausalDecoder:
    """All of a head's units are rotary, since copying from the input needs exact distances.

    The library's starting weights suit wide models. With those, a narrow one can take thousands of steps to copy.
    """
    assert sizes.input_symbols is not None
    rope = {"rope_type": "default", "rope_theta": 10_000.0, "partial_rotary_factor": 1.0}
    body, output = gpt_neox(sizes.symbols, settings, rope_parameters=rope, initializer_range=settings.hidden**-0.5)
    decoder = CausalDecoder(body, output, settings.dropout)
    if not sizes.has_one_vocabulary:
        body.set_input_embeddings(
            _TwoVocabularies(body.get_input_embeddings(), sizes.input_symbols, body.config.initializer_range)
        )
        decoder.first_of_inputs = sizes.symbols
    return decoder
