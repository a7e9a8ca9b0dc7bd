"""The paper's decoder: one GRU layer whose first state is a linear function of z."""

import torch
from torch import Tensor, nn

from exposure_bias.data.batches import Batch
from exposure_bias.data.vocabulary import END
from exposure_bias.kernels.output import Output
from exposure_bias.kernels.recurrence import GRU
from exposure_bias.models.settings import ModelSettings


class GRUDecoder(nn.Module):
    def __init__(self, symbols: int, embedding: int, settings: ModelSettings):
        super().__init__()
        self.embedding = nn.Embedding(symbols, embedding)
        self.start = nn.Linear(settings.code, settings.hidden)
        self.gru = GRU(embedding, settings.hidden)
        self.output = Output(settings.hidden, symbols)

    def states(self, batch: Batch, context: Tensor, z: Tensor) -> Tensor:
        inputs = torch.cat([context.new_full((len(batch),), END), context.index_select(0, batch.previous)])
        return self.gru.over(batch, self.embedding, inputs, self.start(z))

    def begin(self, z: Tensor) -> Tensor:
        return self.start(z)

    def step(self, words: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self.gru.step(self.embedding(words), memory)
        return self.state_of(memory), memory

    def select(self, memory: Tensor, rows: Tensor | slice) -> Tensor:
        return memory[rows]

    def read(self, spans: Batch, words: Tensor, memory: Tensor) -> Tensor:
        return self.gru.over(spans, self.embedding, words, memory)[spans.last]

    def state_of(self, memory: Tensor) -> Tensor:
        return memory
