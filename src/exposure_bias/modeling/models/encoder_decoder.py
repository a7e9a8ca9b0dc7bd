"""A Transformer encoder-decoder, with layer norm before each block and sinusoidal positions."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from exposure_bias.modeling.kernels.attention import Heads, Paths, attend, widened
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.kernels.products import Linear, layer
from exposure_bias.modeling.models.decoder import Given, Sizes, flat, inputs_behind
from exposure_bias.modeling.models.dropout import QuickDropout, without_dropout
from exposure_bias.modeling.models.settings import ModelSettings

ROOM = 16  # steps of decoding, for which the table of keys and values grows at once

Keys = tuple[Tensor, Tensor]  # keys and values, each [B, heads, S, size]


class Memory(NamedTuple):
    """Of n inputs, with K sentences for each."""

    encoded: list[Keys]  # for each layer, of the n inputs
    barred: Tensor  # [n, 1, 1, S] minus infinity at their padding
    read: list[Tensor]  # for each layer, the key and the value of every word read: [2, W, heads, size]
    words: int  # how many of those W places are in use
    paths: Tensor  # [T, n * K] the places of each sentence's words. A beam reorders only this
    layers: list["Stepping"]
    norm: Callable[[Tensor], Tensor]
    positions: Tensor  # [at least T, H]


class Attention(nn.Module):
    def __init__(self, size: int):
        super().__init__()
        self.norm = nn.LayerNorm(size)
        self.query, self.key, self.value, self.out = (Linear(size, size) for _ in range(4))

    def keys(self, values: Tensor, heads: Heads) -> Keys:
        return heads.apart(self.key(values)), heads.apart(self.value(values))

    def forward(self, tokens: Tensor, heads: Heads, barred: Tensor, keys: Keys | None = None) -> Tensor:
        """Tokens [N, H] attend to `keys`, or else to each other."""
        normed = self.norm(tokens)
        attended = attend(heads.apart(self.query(normed)), *(keys or self.keys(normed, heads)), barred)
        return self.out(heads.together(attended))


def _feed_forward(size: int, inner: int) -> nn.Module:
    return nn.Sequential(nn.LayerNorm(size), Linear(size, inner), nn.ReLU(inplace=True), Linear(inner, size))


class EncoderLayer(nn.Module):
    def __init__(self, size: int, inner: int):
        super().__init__()
        self.attention, self.feed_forward = Attention(size), _feed_forward(size, inner)


class DecoderLayer(EncoderLayer):
    def __init__(self, size: int, inner: int):
        super().__init__(size, inner)
        self.across = Attention(size)


class Stepping:
    """A decoder's layer for one token at a time. It holds bare weights, which are quicker to call than modules."""

    def __init__(self, block: DecoderLayer, heads: int):
        own, across = block.attention, block.across
        norm, widen, _, narrow = block.feed_forward.children()
        scale = (own.query.out_features // heads) ** -0.5
        weight = torch.cat([scale * own.query.weight, own.key.weight, own.value.weight])
        bias = torch.cat([scale * own.query.bias, own.key.bias, own.value.bias])
        self._joined = partial(layer, weight=weight, bias=bias)  # a token's scaled query, its key and its value
        self._own_norm, self._across_norm, self._norm = map(_bare, (own.norm, across.norm, norm))
        self._own_out, self._query, self._across_out = map(_bare, (own.out, across.query, across.out))
        self._widen, self._narrow = _bare(widen), _bare(narrow)

    def to_past(self, tokens: Tensor, read: Tensor, new: slice, paths: Paths) -> Tensor:
        """One more token of each sentence is written into the `new` places, and attends to those on its path."""
        queries, *own = self._joined(self._own_norm(tokens)).view(-1, 3, *read.shape[2:]).unbind(1)
        keys, values = read.unbind()
        keys[new], values[new] = own
        return self._own_out(paths.attend(queries, keys, values))

    def to_inputs(self, tokens: Tensor, encoded: Keys, barred: Tensor) -> Tensor:
        """The K sentences of an input are its K queries."""
        inputs, heads, _, size = encoded[0].shape
        queries = self._query(self._across_norm(tokens)).view(inputs, -1, heads, size).transpose(1, 2)
        return self._across_out(attend(queries, *encoded, barred).transpose(1, 2).reshape(tokens.shape))

    def feed_forward(self, tokens: Tensor) -> Tensor:
        return self._narrow(self._widen(self._norm(tokens)).relu_())


def _bare(module: Any) -> Callable[[Tensor], Tensor]:
    weight, bias = module.weight, module.bias
    if isinstance(module, nn.LayerNorm):
        return partial(torch.layer_norm, normalized_shape=weight.shape, weight=weight, bias=bias, eps=module.eps)
    return partial(layer, weight=weight, bias=bias)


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
            for block, keys in zip(self.layers, encoded, strict=True):
                tokens = tokens + self.dropout(block.attention(tokens, heads, later))
                tokens = tokens + self.dropout(block.across(tokens, heads, padding, keys))
                tokens = tokens + self.dropout(block.feed_forward(tokens))
        return self.norm(tokens)

    @torch.no_grad()
    def begin(self, given: Given) -> Memory:
        with without_dropout(self.dropout):
            encoded, padding = self._encode(given)
        read = [keys.new_empty(2, 0, self.heads, keys.shape[3]) for keys, _ in encoded]
        paths = padding.new_empty(0, len(padding), dtype=torch.long)
        wide = [widened(*keys, padding) for keys in encoded]  # once, and not at every step
        layers = [Stepping(block, self.heads) for block in self.layers]
        encoded, barred = [each[:2] for each in wide], wide[0][2]
        return Memory(encoded, barred, read, 0, paths, layers, _bare(self.norm), self.embedding.weight[:0])

    def step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        with torch.inference_mode():  # which makes each small operation cheaper than `no_grad` does
            return self._step(words, memory)

    def _step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        table, new = self.embedding.weight, slice(memory.words, memory.words + words.shape[0])
        paths = torch.cat([memory.paths, torch.arange(new.start, new.stop, device=words.device)[None]])
        read = [_with_room(each, new) for each in memory.read]
        known, position = memory.positions, memory.paths.shape[0]
        known = known if position < known.shape[0] else positions(2 * (position + ROOM), table)
        tokens = known[position].add(table.index_select(0, words), alpha=table.shape[1] ** 0.5)
        along = Paths(paths, self.heads)
        for block, encoded, past in zip(memory.layers, memory.encoded, read, strict=True):
            tokens += block.to_past(tokens, past, new, along)
            tokens += block.to_inputs(tokens, encoded, memory.barred)
            tokens += block.feed_forward(tokens)
        return memory.norm(tokens), memory._replace(read=read, words=new.stop, paths=paths, positions=known)

    def select(self, memory: Memory, rows: Tensor | slice) -> Memory:
        kept = inputs_behind(rows, len(memory.barred), memory.paths.shape[1])
        return memory._replace(
            encoded=_selected(memory.encoded, kept), barred=memory.barred[kept], paths=memory.paths[:, flat(rows)]
        )

    def _encode(self, given: Given) -> tuple[list[Keys], Tensor]:
        """For each sentence: what each layer of the decoder attends to, and where it must not."""
        inputs = given.inputs
        assert inputs is not None
        tokens = self._embedded(self.input_embedding, inputs.words, inputs.position, len(inputs.sizes))
        heads, padding = Heads.of(inputs, self.heads), inputs.padding()[:, None, None]
        barred = torch.zeros_like(padding, dtype=tokens.dtype).masked_fill(padding, -torch.inf)
        for block in self.encoder:
            tokens = tokens + self.dropout(block.attention(tokens, heads, barred))
            tokens = tokens + self.dropout(block.feed_forward(tokens))
        tokens = self.encoder_norm(tokens)
        encoded = (block.across.keys(tokens, heads) for block in self.layers)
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


def _with_room(read: Tensor, new: slice) -> Tensor:
    """It grows by enough for ROOM more steps, or to twice its size."""
    if new.stop <= read.shape[1]:
        return read
    larger = read.new_empty(2, new.start + max(new.start, ROOM * (new.stop - new.start)), *read.shape[2:])
    larger[:, : new.start] = read[:, : new.start]
    return larger


def _selected(layers: list[Keys], rows: Tensor | slice) -> list[Keys]:
    if isinstance(rows, slice):
        return [(keys[rows], values[rows]) for keys, values in layers]
    return [(keys.index_select(0, rows), values.index_select(0, rows)) for keys, values in layers]


def build(sizes: Sizes, settings: ModelSettings) -> TransformerEncoderDecoder:
    assert sizes.input_symbols is not None
    return TransformerEncoderDecoder(sizes.input_symbols, sizes.symbols, settings)
