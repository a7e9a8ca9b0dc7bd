"""Wiseman and Rush's model: an LSTM encoder-decoder with bilinear attention and input feeding (Luong et al. 2015)."""

from collections.abc import Callable, Iterable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from exposure_bias.modeling.kernels import repeated
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.models.decoder import Given, Sizes, flat, inputs_behind
from exposure_bias.modeling.models.dropout import without_dropout
from exposure_bias.modeling.models.settings import ModelSettings

_LSTM_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")


class Layers(NamedTuple):
    cells: Iterable[repeated.Cell]
    query: repeated.Layer
    combine: repeated.Layer


class Memory(NamedTuple):
    """Of n inputs, with K sentences for each."""

    encoded: Tensor  # [n, S, H]
    padding: Tensor  # [n, 1, S] minus infinity at padding, and else zero
    state: list[Tensor]  # each [n * K, H]: h and c of every layer, and last the attentional output
    layers: Layers
    masks: tuple[Tensor, ...] = ()  # for each position to come, [n, layers, H] dropout for what leaves each layer


Attention = Callable[[Tensor, Memory], Tensor]  # queries [n, K, H] to mixtures of the encoder's states


def _attention(queries: Tensor, memory: Memory) -> Tensor:
    return torch.baddbmm(memory.padding, queries, memory.encoded.mT).softmax(2) @ memory.encoded


def _repeated_attention(encoded: Tensor) -> Attention:
    scores, mixed = repeated.linear(encoded), repeated.linear(encoded.mT)
    return lambda queries, memory: mixed((scores(queries) + memory.padding).softmax(2))


class LSTMEncoderDecoder(nn.Module):
    """Its dropout draws from torch's default generator. All sentences for one input share their masks in a search."""

    z_size = 0
    max_length: int | None = None
    sentences_at_once = 512

    def __init__(self, input_symbols: int, symbols: int, settings: ModelSettings):
        super().__init__()
        hidden, layers, dropout = settings.hidden, settings.depth, settings.dropout
        self.hidden, self.layers, self.dropout = hidden, layers, dropout
        self.source_embedding = nn.Embedding(input_symbols, hidden)
        self.encoder = nn.LSTM(hidden, hidden, layers, batch_first=True, dropout=dropout if layers > 1 else 0)
        self.target_embedding = nn.Embedding(symbols, hidden)
        self.cells = nn.ModuleList(nn.LSTMCell(hidden if layer else 2 * hidden, hidden) for layer in range(layers))
        self.query = nn.Linear(hidden, hidden, bias=False)
        self.combine = nn.Linear(2 * hidden, hidden, bias=False)
        self.output = Output(hidden, symbols)
        if settings.tied:
            self.output.weight = self.target_embedding.weight
        if settings.initialization == "uniform":
            for weight in self.parameters():
                nn.init.uniform_(weight, -0.1, 0.1)

    @property
    def drops_out(self) -> bool:
        return self.training and self.dropout > 0

    def seed_dropout(self, seed: int) -> None:
        pass

    def states(self, batch: Batch, context: Tensor, given: Given) -> Tensor:
        return self.follow(batch, self.begin_training(batch, given), context[:, None])[:, 0]

    def begin(self, given: Given) -> Memory:
        with without_dropout(self):
            return self._encode(given)

    def begin_training(self, batch: Batch, given: Given) -> Memory:
        memory = self._encode(given.select(batch.order))
        return memory._replace(masks=self.masks(len(batch.words)).split(batch.sizes))

    def masks(self, tokens: int) -> Tensor:
        ones = self.output.weight.new_ones(tokens, self.layers, self.hidden)
        return nn.functional.dropout(ones, self.dropout, self.training)

    def step(self, words: Tensor, memory: Memory) -> tuple[Tensor, Memory]:
        if torch.is_grad_enabled():  # the memory may have been made without one
            memory = memory._replace(layers=self._plain_layers())
        memory = self._read(self.target_embedding(words), memory, _attention)
        return memory.state[-1], memory

    def select(self, memory: Memory, rows: Tensor | slice) -> Memory:
        kept = inputs_behind(rows, len(memory.encoded), len(memory.state[0]))
        state = [part[flat(rows)] for part in memory.state]
        return Memory(memory.encoded[kept], memory.padding[kept], state, memory.layers, memory.masks)

    def follow(self, batch: Batch, memory: Memory, paths: Tensor, rejoin: Tensor | None = None) -> Tensor:
        width, outputs = paths.shape[1], []
        attention = _repeated_attention(memory.encoded) if paths.is_cpu else _attention
        read = batch.shifted(paths if rejoin is None else torch.where(rejoin[:, None], paths[:, :1], paths))
        joins = None if rejoin is None else rejoin.split(batch.sizes)
        state = [part[:, None].expand(-1, width, -1).flatten(0, 1) for part in memory.state]
        for position, embedded in enumerate(self.target_embedding(read).split(batch.sizes)):
            encoded, padding, count = memory.encoded, memory.padding, len(embedded)
            if count < len(encoded):
                encoded, padding, state = encoded[:count], padding[:count], [part[: count * width] for part in state]
            memory = Memory(encoded, padding, state, memory.layers, memory.masks)
            memory = self._read(embedded.flatten(0, 1), memory, attention)
            state = memory.state
            outputs.append(state[-1])
            if joins is not None:
                apart = (part.view(count, width, -1) for part in state)
                state = [torch.where(joins[position][:, None, None], part[:, :1], part).flatten(0, 1) for part in apart]
        return torch.cat(outputs).view(-1, width, self.hidden)

    def _encode(self, given: Given) -> Memory:
        """Each layer's h starts as the encoder's output at the input's end symbol."""
        words, padding = given.padded_inputs()
        inputs, ends = self.source_embedding(words), (~padding).sum(1) - 1
        if inputs.is_cpu:
            states = self._in_stretches(inputs, ends + 1)
        else:
            states = self.encoder(inputs)[0] if self.layers == 1 else self._layer_by_layer(inputs)
        last = states.gather(1, ends[:, None, None].expand(-1, 1, self.hidden))[:, 0]
        zeros, barred = torch.zeros_like(last), torch.zeros_like(states[:, :, 0]).masked_fill(padding, -torch.inf)
        return Memory(states, barred[:, None], [*[last, zeros] * self.layers, zeros], self._layers())

    def _plain_layers(self) -> Layers:
        return Layers(self.cells, self.query, self.combine)

    def _layers(self) -> Layers:
        """For all positions of some sentences, while the weights stay as they are."""
        if not self.query.weight.is_cpu:  # a GPU has one kernel for a cell, and that matters more there
            return self._plain_layers()
        cells = [repeated.lstm_cell(cell) for cell in self.cells.modules() if isinstance(cell, nn.LSTMCell)]
        return Layers(cells, repeated.linear(self.query.weight), repeated.linear(self.combine.weight))

    def _in_stretches(self, inputs: Tensor, lengths: Tensor) -> Tensor:
        """The encoder with little padding: whenever two thirds of the inputs have ended, they are left behind."""
        ordered, order = lengths.sort(descending=True, stable=True)
        inputs, going_on, start, state, parts = inputs.index_select(0, order), len(inputs), 0, None, []
        while going_on:
            stop = int(ordered[going_on // 3]) if going_on > 8 else inputs.shape[1]
            states, (hidden, cell) = self.encoder(inputs[:going_on, start:stop], state)
            parts.append(nn.functional.pad(states, (0, 0, 0, 0, 0, len(inputs) - going_on)))
            start, going_on = stop, int((ordered > stop).sum())
            state = hidden[:, :going_on], cell[:, :going_on]
        states = nn.functional.pad(torch.cat(parts, 1), (0, 0, 0, inputs.shape[1] - start))
        return states.index_select(0, order.argsort())

    def _layer_by_layer(self, inputs: Tensor) -> Tensor:
        """The encoder without cuDNN's own dropout, whose state is rebuilt, with a wait, whenever the seed is set."""
        zeros = inputs.new_zeros(1, len(inputs), self.hidden)
        for layer in range(self.layers):
            if layer:
                inputs = nn.functional.dropout(inputs, self.dropout, self.training)
            apart = [getattr(self.encoder, f"{name}_l{layer}") for name in _LSTM_WEIGHTS]
            block = torch.cat([weight.flatten() for weight in apart]).split([weight.numel() for weight in apart])
            weights = [part.view_as(weight) for part, weight in zip(block, apart, strict=True)]  # as cuDNN wants them
            inputs = torch.lstm(inputs, (zeros, zeros), weights, True, 1, 0.0, self.training, False, True)[0]
        return inputs

    def _read(self, embedded: Tensor, memory: Memory, attention: Attention) -> Memory:
        state: list[Tensor] = []
        layers = memory.layers
        values, by_input = torch.cat([embedded, memory.state[-1]], 1), (len(memory.encoded), -1, self.hidden)
        for layer, cell in enumerate(layers.cells):
            state += cell(values, (memory.state[2 * layer], memory.state[2 * layer + 1]))
            values = state[-2].view(by_input)
            if layer == self.layers - 1:
                values = layers.combine(torch.cat([attention(layers.query(values), memory), values], 2)).tanh()
            if memory.masks:
                values = values * memory.masks[0][:, layer, None]
            values = values.flatten(0, 1)
        return memory._replace(state=[*state, values], masks=memory.masks[1:])


def build(sizes: Sizes, settings: ModelSettings) -> LSTMEncoderDecoder:
    assert sizes.input_symbols is not None
    return LSTMEncoderDecoder(sizes.input_symbols, sizes.symbols, settings)
