"""What a training step is measured against: plain PyTorch below it, and the bare matrix products above."""

import torch
from torch import nn

from exposure_bias.data.batches import Batch
from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.data.vocabulary import END
from exposure_bias.kernels.products import TILE, linear


class Plain(nn.Module):
    """The language model as one would first write it: float32, with padding removed before the output layer."""

    def __init__(self, text: Sentences, symbols: int, embedding: int, hidden: int, device: torch.device):
        super().__init__()
        self.text, self.device = text, device
        self.embedding = nn.Embedding(symbols, embedding, device=device)
        self.gru = nn.GRU(embedding, hidden, batch_first=True, device=device)
        self.output = nn.Linear(hidden, symbols, device=device)
        self.optimizer = torch.optim.Adam(self.parameters(), 0.001)

    def forward(self, indices: Ids) -> None:
        batch = Batch.of(self.text, indices, self.device)
        words = batch.padded(batch.words)
        states, _ = self.gru(self.embedding(nn.functional.pad(words[:, :-1], (1, 0), value=END)))
        logits = self.output(states[batch.sentence, batch.position])
        self.optimizer.zero_grad()
        (nn.functional.cross_entropy(logits, batch.words, reduction="sum") / len(batch)).backward()
        nn.utils.clip_grad_norm_(self.parameters(), 5)
        self.optimizer.step()


class Limit:
    """The output layer's three products and nothing else, by the routes that training takes, for every token."""

    def __init__(self, text: Sentences, symbols: int, hidden: int, precision: torch.dtype, device: torch.device):
        self.text = text
        self.weight, self.d_weight = torch.randn(2, symbols, hidden, dtype=precision, device=device)

    def __call__(self, indices: Ids) -> None:
        rows = TILE * round(self.text.lengths[indices].sum() / TILE)
        states = self.weight.new_full((rows, self.weight.shape[1]), 0.1)
        logits = linear(states, self.weight)
        linear(logits, self.weight.T)
        torch.mm(logits.T, states, out=self.d_weight)
