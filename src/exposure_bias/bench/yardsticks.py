"""What a training step is measured against: plain PyTorch below it, and the bare matrix products above."""

import torch
from torch import nn

from exposure_bias.data.batches import Batch
from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.data.vocabulary import END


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
    """The output layer's three products and nothing else, into memory that is already there."""

    def __init__(self, text: Sentences, symbols: int, hidden: int, precision: torch.dtype, device: torch.device):
        self.text = text
        self.weight, self.d_weight = torch.randn(2, symbols, hidden, dtype=precision, device=device)
        self.states = self.logits = self.weight[:0]

    def __call__(self, indices: Ids) -> None:
        tokens = int(self.text.lengths[indices].sum())
        if tokens > len(self.states):  # on the first call, which is not timed
            self.states = self.weight.new_empty(2 * tokens, self.weight.shape[1]).normal_()
            self.logits = self.weight.new_zeros(2 * tokens, len(self.weight))
        states, logits = self.states[:tokens], self.logits[:tokens]
        torch.mm(states, self.weight.T, out=logits)
        torch.mm(logits, self.weight)
        torch.mm(logits.T, states, out=self.d_weight)
