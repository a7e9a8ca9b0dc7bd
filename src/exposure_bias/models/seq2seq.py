"""An LSTM encoder-decoder with bilinear attention and input feeding (Luong et al. 2015).

The decoder always advances K hypotheses for each of n sentences. Teacher forcing is K = 1.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.data.vocabulary import END
from exposure_bias.kernels.batches import Batch
from exposure_bias.kernels.output import Output

_LSTM_WEIGHTS = ("weight_ih", "weight_hh", "bias_ih", "bias_hh")

State = list[Tensor]  # each [n, K, H]: h and c of every layer, and last the attentional output


class SourceBatch(NamedTuple):
    words: Tensor  # [B, S] each sentence, its end symbol, and more of those as padding
    lengths: Tensor  # [B] counting the end symbol

    @classmethod
    def of(cls, sentences: Sentences, indices: Ids, device: torch.device) -> "SourceBatch":
        batch = Batch.of(sentences, indices, device)
        return cls(batch.padded(batch.words), batch.position[batch.last] + 1)

    def padding(self) -> Tensor:
        return torch.arange(self.words.shape[1], device=self.words.device) >= self.lengths[:, None]


@dataclass(frozen=True)
class PairBatch:
    """Sorted by target length, so that the sentences still going at any step are the first ones."""

    source: SourceBatch
    target: Batch

    @classmethod
    def of(cls, sources: Sentences, targets: Sentences, indices: Ids, device: torch.device) -> "PairBatch":
        indices = indices[np.argsort(-targets.lengths[indices], kind="stable")]
        return cls(SourceBatch.of(sources, indices, device), Batch.of(targets, indices, device))

    def steps(self, values: Tensor) -> tuple[Tensor, ...]:
        """Cut [N, ...], with an entry for each target token, into time steps."""
        return values.split(self.target.sizes)


class Memory(NamedTuple):
    states: Tensor  # [n, S, H]
    mask: Tensor  # [n, 1, S] minus infinity at padding

    def select(self, rows: slice | Tensor) -> "Memory":
        return Memory(self.states[rows], self.mask[rows])


class Seq2Seq(nn.Module):
    def __init__(self, source_symbols: int, target_symbols: int, hidden: int, layers: int, dropout: float):
        super().__init__()
        self.shape = {"source_symbols": source_symbols, "target_symbols": target_symbols}
        self.shape |= {"hidden": hidden, "layers": layers}
        self.hidden, self.layers, self.dropout = hidden, layers, dropout
        self.source_embedding = nn.Embedding(source_symbols, hidden)
        self.encoder = nn.LSTM(hidden, hidden, layers, batch_first=True, dropout=dropout if layers > 1 else 0)
        self.target_embedding = nn.Embedding(target_symbols, hidden)
        self.cells = nn.ModuleList(nn.LSTMCell(hidden if layer else 2 * hidden, hidden) for layer in range(layers))
        self.query = nn.Linear(hidden, hidden, bias=False)
        self.combine = nn.Linear(2 * hidden, hidden, bias=False)
        self.output = Output(hidden, target_symbols)

    @property
    def device(self) -> torch.device:
        return self.output.weight.device

    def encode(self, source: SourceBatch) -> tuple[Memory, State]:
        """The decoder starts with K = 1. Each layer's h is the encoder's output at the end symbol."""
        inputs = self.source_embedding(source.words)
        states = self.encoder(inputs)[0] if inputs.is_cpu or self.layers == 1 else self._layer_by_layer(inputs)
        mask = torch.zeros_like(states[:, :, 0]).masked_fill(source.padding(), -torch.inf)
        last = states.gather(1, (source.lengths - 1)[:, None, None].expand(-1, 1, self.hidden))
        zeros = torch.zeros_like(last)
        return Memory(states, mask[:, None]), [*[last, zeros] * self.layers, zeros]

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

    def masks(self, tokens: int) -> Tensor:
        """[N, layers, H] dropout for what leaves each layer. All hypotheses at one target position share a mask."""
        masks = self.output.weight.new_ones(tokens, self.layers, self.hidden)
        return nn.functional.dropout(masks, self.dropout, self.training)

    def step(self, embedded: Tensor, state: State, memory: Memory, masks: Tensor | None = None) -> State:
        """Read a word for each hypothesis, [n, K, H]. The output layer scores the new state's last tensor."""
        inputs, result = torch.cat([embedded, state[-1]], 2), []
        for layer, cell in enumerate(self.cells):
            h, c = cell(inputs.flatten(0, 1), (state[2 * layer].flatten(0, 1), state[2 * layer + 1].flatten(0, 1)))
            inputs = h.unflatten(0, embedded.shape[:2])
            result += [inputs, c.unflatten(0, embedded.shape[:2])]
            if layer == self.layers - 1:
                attention = torch.baddbmm(memory.mask, self.query(inputs), memory.states.mT).softmax(2)
                inputs = self.combine(torch.cat([attention @ memory.states, inputs], 2)).tanh()
            if masks is not None:
                inputs = inputs * masks[:, layer, None]
        return [*result, inputs]

    def follow(
        self, batch: PairBatch, memory: Memory, state: State, masks: Tensor, words: Tensor, rejoin: Tensor | None = None
    ) -> Tensor:
        """[N, K, H] the outputs that score K given paths `words` [N, K].

        After a token marked in `rejoin` [N], every path goes on from the first one's word and state.
        """
        read = words if rejoin is None else torch.where(rejoin[:, None], words[:, :1], words)
        read = torch.cat([torch.full_like(read[: len(batch.target)], END), read[batch.target.previous]])
        joins = batch.steps(rejoin) if rejoin is not None else None
        state, outputs = [part.expand(-1, words.shape[1], -1) for part in state], []
        steps = zip(batch.steps(self.target_embedding(read)), batch.steps(masks), strict=True)
        for position, (embedded, mask) in enumerate(steps):
            if len(embedded) < len(state[0]):
                rows = slice(len(embedded))
                state, memory = [part[rows] for part in state], memory.select(rows)
            state = self.step(embedded, state, memory, mask)
            outputs.append(state[-1])
            if joins is not None:
                state = [torch.where(joins[position][:, None, None], part[:, :1], part) for part in state]
        return torch.cat(outputs)
