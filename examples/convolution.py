"""A gated convolutional network (Dauphin et al. 2017). On pairs, each layer also attends to the input."""

from dataclasses import dataclass

import torch
from torch import Tensor, nn
from torch.nn.functional import glu, pad

from exposure_bias import Model, Shape


class Network(nn.Module):
    def __init__(self, shape: Shape, width: int):
        super().__init__()
        self.width, self.dropout = width, nn.Dropout(shape.dropout)
        self.embedding = nn.Embedding(shape.symbols, shape.hidden)
        self.layers = nn.ModuleList(nn.Conv1d(shape.hidden, 2 * shape.hidden, width) for _ in range(shape.layers))
        if shape.input_symbols:
            self.input_embedding = nn.Embedding(shape.input_symbols, shape.hidden)
            self.encoder = nn.Conv1d(shape.hidden, shape.hidden, 3, padding=1)

    def forward(self, words: Tensor, inputs: Tensor | None = None, padding: Tensor | None = None) -> Tensor:
        states = self.embedding(words)
        if inputs is not None and padding is not None:
            values = self.input_embedding(inputs).masked_fill(padding[:, :, None], 0)
            keys = self.encoder(values.mT)
        for layer in self.layers:
            window = pad(self.dropout(states).mT, (self.width - 1, 0))  # on the left, so no state sees a later word
            states = states + glu(layer(window), dim=1).mT
            if inputs is not None and padding is not None:
                scores = states @ keys / states.shape[-1] ** 0.5
                states = states + scores.masked_fill(padding[:, None], -torch.inf).softmax(-1) @ values
        return states


@dataclass(frozen=True)
class Convolution(Model):
    width: int = 3  # the words that a layer sees

    def __post_init__(self) -> None:
        if self.width < 1:
            raise ValueError("width must be at least 1")

    def build(self, shape: Shape) -> nn.Module:
        return Network(shape, self.width)
