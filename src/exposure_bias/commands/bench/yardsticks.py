"""What a training step is measured against: plain PyTorch below it, and the bare matrix products above."""

from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.products import TILE, aligned, linear, weight_gradient
from exposure_bias.modeling.kernels.runtime import distinct_writes

Shape = tuple[Sentences, int, int, int, torch.device]  # the first arguments of `Plain`
OutputLoss = Callable[[Tensor, Tensor, Tensor, Tensor], Tensor]  # of states, weight, bias and targets


def cross_entropy(precision: torch.dtype, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
    logits = nn.functional.linear(states.to(precision), weight.to(precision), bias.to(precision))
    return nn.functional.cross_entropy(logits.float(), targets, reduction="sum")


def compiled(precision: torch.dtype) -> OutputLoss:
    """The output layer and its loss under `torch.compile`, which does not compile a GRU."""
    return torch.compile(partial(cross_entropy, precision), dynamic=True)


def linear_cross_entropies(precision: torch.dtype) -> dict[str, OutputLoss]:
    """`F.linear_cross_entropy` under each of several options, if this PyTorch has it."""
    if not hasattr(nn, "LinearCrossEntropyOptions"):
        return {}

    def loss(options: Any, states: Tensor, weight: Tensor, bias: Tensor, targets: Tensor) -> Tensor:
        states, weight, bias = (tensor.to(precision) for tensor in (states, weight, bias))
        return nn.functional.linear_cross_entropy(
            states, weight, targets, linear_bias=bias, reduction="sum", options=options
        )

    choices: dict[str, Any] = {"unchunked": None}
    for rows in (256, None):
        for accumulated in {precision, torch.float32}:
            choices[f"{rows} rows, {accumulated}"] = nn.LinearCrossEntropyOptions(
                batch_chunk_size=rows, chunking_method=None, acc_policy="compact", acc_dtype=accumulated
            )
    return {name: partial(loss, options) for name, options in choices.items()}


class Plain(nn.Module):
    """The language model as one would first write it: float32, with padding removed before the output layer.

    With another `loss` and a fused optimiser, it is the same model as one would then speed it up.
    """

    def __init__(
        self,
        text: Sentences,
        symbols: int,
        embedding: int,
        hidden: int,
        device: torch.device,
        loss: OutputLoss | None = None,
        fused: bool = False,
    ):
        super().__init__()
        self.text, self.device, self.loss = text, device, loss or partial(cross_entropy, torch.float32)
        self.embedding = nn.Embedding(symbols, embedding, device=device)
        self.gru = nn.GRU(embedding, hidden, batch_first=True, device=device)
        self.output = nn.Linear(hidden, symbols, device=device)
        self.optimizer = torch.optim.Adam(self.parameters(), 0.001, fused=fused or None)

    @distinct_writes()  # which turns the deterministic mode off, as it is by default
    def forward(self, indices: Ids) -> None:
        batch = Batch.of(self.text, indices, self.device)
        words = batch.padded(batch.words)
        states, _ = self.gru(self.embedding(nn.functional.pad(words[:, :-1], (1, 0), value=END)))
        total = self.loss(states[batch.sentence, batch.position], self.output.weight, self.output.bias, batch.words)
        self.optimizer.zero_grad()
        (total / len(batch)).backward()
        nn.utils.clip_grad_norm_(self.parameters(), 5)
        self.optimizer.step()


class Limit:
    """The output layer's three products and nothing else, by the routes that training takes, for every token."""

    def __init__(self, text: Sentences, symbols: int, hidden: int, precision: torch.dtype, device: torch.device):
        self.text = text
        weight = torch.randn(symbols, hidden, dtype=precision, device=device)
        self.weight = aligned(weight, weight[:, 0])[0]

    def __call__(self, indices: Ids) -> None:
        rows = TILE * round(self.text.lengths[indices].sum() / TILE)
        states = self.weight.new_full((rows, self.weight.shape[1]), 0.1)
        logits = linear(states, self.weight)
        linear(logits, self.weight.T)
        weight_gradient(logits, states)
