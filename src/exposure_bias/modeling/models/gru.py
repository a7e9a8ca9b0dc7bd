"""The paper's decoder: one GRU layer whose first state is a linear function of z."""

from torch import Tensor, nn

from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.kernels.recurrence import GRU
from exposure_bias.modeling.models.decoder import Given, Sizes, flat
from exposure_bias.modeling.models.dropout import Dropout
from exposure_bias.modeling.models.settings import ModelSettings


class GRUDecoder(nn.Module):
    max_length: int | None = None
    sentences_at_once = 512

    def __init__(self, symbols: int, embedding: int, settings: ModelSettings):
        super().__init__()
        self.z_size = settings.code
        self.embedding = nn.Embedding(symbols, embedding)
        self.start = nn.Linear(settings.code, settings.hidden)
        self.gru = GRU(embedding, settings.hidden)
        self.output = Output(embedding if settings.tied else settings.hidden, symbols)
        self.dropout = Dropout(settings.dropout)
        self.projection: nn.Module = nn.Identity()
        if settings.tied:
            self.output.weight = self.embedding.weight
            self.projection = nn.Linear(settings.hidden, embedding, bias=False)

    @property
    def drops_out(self) -> bool:
        return self.dropout.active

    def seed_dropout(self, seed: int) -> None:
        self.dropout.seed(seed, self.output.weight.device)

    def states(self, batch: Batch, context: Tensor, given: Given) -> Tensor:
        inputs, first = batch.shifted(context), self.begin(given)
        if not self.drops_out:
            return self.state_of(self.gru.over(batch, self.embedding, inputs, first))
        outputs = self.gru.over_inputs(batch, self.dropout(self.embedding(inputs)), first)
        return self.state_of(self.dropout(outputs))

    def begin(self, given: Given) -> Tensor:
        return self.start(given.z)

    def step(self, words: Tensor, memory: Tensor) -> tuple[Tensor, Tensor]:
        memory = self.gru.step(self.embedding(words), memory)
        return self.state_of(memory), memory

    def select(self, memory: Tensor, rows: Tensor | slice) -> Tensor:
        return memory[flat(rows)]

    def read(self, spans: Batch, words: Tensor, memory: Tensor) -> Tensor:
        return self.gru.over(spans, self.embedding, words, memory)[spans.last]

    def state_of(self, memory: Tensor) -> Tensor:
        return self.projection(memory)


def build(sizes: Sizes, settings: ModelSettings) -> GRUDecoder:
    return GRUDecoder(sizes.symbols, sizes.embedding, settings)
