"""A Transformer encoder-decoder, with layer norm before each block and sinusoidal positions."""

from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from exposure_bias.modeling.kernels.attention import Heads, attend
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.models.decoder import Given, Sizes, flat, inputs_behind
from exposure_bias.modeling.models.dropout import QuickDropout, without_dropout
from exposure_bias.modeling.models.settings import ModelSettings

Keys = tuple[Tensor, Tensor]  # keys and values, each [B, heads, S, size]


class Memory(NamedTuple):
    """Of n inputs, with K sentences for each."""

    encoded: list[Keys]  # for each layer, of the n inputs
    barred: Tensor  # [n, 1, 1, S] minus infinity at their padding
    read: list[Keys]  # for each layer, of the words of the n * K sentences so far


class Attention(nn.Module):
    def __init__(self, size: int):
        super().__init__()
        self.norm = nn.LayerNorm(size)
        self.query, self.key, self.value, self.out = (nn.Linear(size, size) for _ in range(4))

    def keys(self, values: Tensor, heads: Heads) -> Keys:
        return heads.apart(self.key(values)), heads.apart(self.value(values))

    def forward(self, tokens: Tensor, heads: Heads, barred: Tensor, keys: Keys | None = None) -> Tensor:
        """Tokens [N, H] attend to `keys`, or else to each other."""
        normed = self.norm(tokens)
        attended = attend(heads.apart(self.query(normed)), *(keys or self.keys(normed, heads)), barred)
        return self.out(heads.together(attended))

    def to_past(self, tokens: Tensor, past: Keys) -> tuple[Tensor, Keys]:
        """One more token of each sentence attends to itself and to those before it."""
        normed, shape = self.norm(tokens), (len(tokens), past[0].shape[1], 1, -1)
        keys = torch.cat([past[0], self.key(normed).view(shape)], 2)
        values = torch.cat([past[1], self.value(normed).view(shape)], 2)
        return self.out(attend(self.query(normed).view(shape), keys, values, None).flatten(1)), (keys, values)

    def to_inputs(self, tokens: Tensor, encoded: Keys, barred: Tensor) -> Tensor:
        """One token of each sentence. The K sentences of an input are its K queries."""
        inputs, heads, _, size = encoded[0].shape
        queries = self.query(self.norm(tokens)).view(inputs, -1, heads, size).transpose(1, 2)
        return self.out(attend(queries, *encoded, barred).transpose(1, 2).reshape(tokens.shape))


def _feed_forward(size: int, inner: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(size), nn.Linear(size, inner), nn.ReLU(inplace=True), nn.Linear(inner, size))


class EncoderLayer(nn.Module):
    def __init__(self, size: int, inner: int):
        super().__init__()
        self.attention, self.feed_forward = Attention(size), _feed_forward(size, inner)


class DecoderLayer(EncoderLayer):
    def __init__(self, size: int, inner: int):
        super().__init__(size, inner)
        self.across = Attention(size)


class TransformerEncoderDecoder(nn.Module):
    """Dropout applies to the embeddings and to what each block adds."""

    z_size = 0
    max_length: int | None = None
    sentences_at_once = 1024

    def __init__(self, input_symbols: int, symbols: int, settings: ModelSettings):
        super().__init__()
        size, inner = settings.hidden, settings.feed_forward or 4 * settings.hidden
        self.heads, self.dropout = settings.head_count, QuickDropout(settings.dropout)
        self.input_embedding, self.embedding = nn.Embedding(input_symbols, size), nn.Embedding(symbols, size)
        for embedding in (self.input_embedding, self.embedding):
            nn.init.normal_(embedding.weight, std=size**-0.5)
        self.encoder: Any = nn.ModuleList(EncoderLayer(size, inner) for _ in range(settings.depth))
        self.layers: Any = nn.ModuleList(DecoderLayer(size, inner) for _ in range(settings.depth))
        self.encoder_norm, self.norm = nn.LayerNorm(size), nn.LayerNorm(size)
        self.output = Output(size, symbols)
        if settings.tied:
            self.output.weight = self.embedding.weight

    @property
    def drops_out(self) -> bool:
        return self.dropout.active

    def seed_dropout(self, seed: int) -> None:
        self.dropout.seed(seed, self.output.weight.device)

    def states(self, batch: Batch, context: Tensor, given: Given) -> Tensor:
        reduced, length = self.training and self.output.precision != torch.float32, len(batch.sizes)
        with torch.autocast(context.device.type, torch.bfloat16, enabled=reduced):
            (encoded, padding), heads = self._encode(given), Heads.of(batch, self.heads)
            tokens = self._embedded(self.embedding, batch.shifted(context), batch.position, length)
            later = tokens.new_full((length, length), -torch.inf).triu(1)
            for layer, keys in zip(self.layers, encoded, strict=True):
                tokens = tokens + self.dropout(layer.attention(tokens, heads, later))
                tokens = tokens + self.dropout(layer.across(tokens, heads, padding, keys))
                tokens = tokens + self.dropout(layer.feed_forward(tokens))
        return self.norm(tokens)

    def begin(self, given: Given) -> Memory:
        with without_dropout(self.dropout):
            encoded, padding = self._encode(given)
        return Memory(encoded, padding, [(keys[:, :, :0], values[:, :, :0]) for keys, values in encoded])

    def step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        table, read = self.embedding.weight, []
        tokens = self.embedding(words) * table.shape[1] ** 0.5 + positions(memory.read[0][0].shape[2] + 1, table)[-1]
        for layer, encoded, past in zip(self.layers, memory.encoded, memory.read, strict=True):
            attended, keys = layer.attention.to_past(tokens, past)
            tokens = tokens + attended
            tokens = tokens + layer.across.to_inputs(tokens, encoded, memory.barred)
            tokens = tokens + layer.feed_forward(tokens)
            read.append(keys)
        return self.norm(tokens), memory._replace(read=read)

    def select(self, memory: Memory, rows: Tensor | slice) -> Memory:
        kept = inputs_behind(rows, len(memory.barred), len(memory.read[0][0]))
        return Memory(_selected(memory.encoded, kept), memory.barred[kept], _selected(memory.read, flat(rows)))

    def _encode(self, given: Given) -> tuple[list[Keys], Tensor]:
        """For each sentence: what each layer of the decoder attends to, and where it must not."""
        inputs = given.inputs
        assert inputs is not None
        tokens = self._embedded(self.input_embedding, inputs.words, inputs.position, len(inputs.sizes))
        heads, padding = Heads.of(inputs, self.heads), inputs.padding()[:, None, None]
        barred = torch.zeros_like(padding, dtype=tokens.dtype).masked_fill(padding, -torch.inf)
        for layer in self.encoder:
            tokens = tokens + self.dropout(layer.attention(tokens, heads, barred))
            tokens = tokens + self.dropout(layer.feed_forward(tokens))
        tokens = self.encoder_norm(tokens)
        encoded = (layer.across.keys(tokens, heads) for layer in self.layers)
        return [(given.for_each(keys), given.for_each(values)) for keys, values in encoded], given.for_each(barred)

    def _embedded(self, embedding: nn.Embedding, words: Tensor, places: Tensor, length: int) -> Tensor:
        table = embedding.weight
        return self.dropout(embedding(words) * table.shape[1] ** 0.5 + positions(length, table)[places])


def positions(length: int, like: Tensor) -> Tensor:
    """[length, H] sines in the first half, and cosines in the second."""
    half = like.shape[1] // 2
    rates = 10_000 ** -(torch.arange(half, dtype=like.dtype, device=like.device) / half)
    angles = torch.arange(length, device=like.device)[:, None] * rates
    return torch.cat([angles.sin(), angles.cos()], 1)


def _selected(layers: list[Keys], rows: Tensor | slice) -> list[Keys]:
    if isinstance(rows, slice):
        return [(keys[rows], values[rows]) for keys, values in layers]
    return [(keys.index_select(0, rows), values.index_select(0, rows)) for keys, values in layers]


def build(sizes: Sizes, settings: ModelSettings) -> TransformerEncoderDecoder:
    assert sizes.input_symbols is not None
    return TransformerEncoderDecoder(sizes.input_symbols, sizes.symbols, settings)
