"""On a GPU, a step's loss and its gradient are recorded once and then replayed.

That needs the same shapes in every step. So each batch is filled up to the same lengths, with tokens that count for
nothing. The few batches that do not fit into those lengths are computed as usual.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from exposure_bias.data.corpus import Ids, Sentences
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.graph import Graph, tensor_float
from exposure_bias.modeling.methods.base import Loss, Method
from exposure_bias.modeling.models.gru import GRUDecoder
from exposure_bias.modeling.models.operations import Operations
from exposure_bias.modeling.models.sentence import SentenceModel

TRIED = 1000  # batches that the lengths are chosen to fit. About one in a hundred others then does not
CPU = torch.device("cpu")


def is_possible(model: SentenceModel, method: Method) -> bool:
    """A user's subclass of a method may do more than its parent, so it does not inherit `is_replayable`."""
    is_declared = "is_replayable" in vars(type(method)) and method.is_replayable
    return is_declared and isinstance(model.decoder, GRUDecoder) and model.device != CPU


def room_for(lengths: Ids, size: int) -> Ids:
    """[size] lengths, from the longest down, into which nearly every batch of so many sentences fits."""
    return np.sort(randomness.stream(0, "room").choice(lengths, (TRIED, size))).max(0)[::-1]


class Replay:
    def __init__(
        self,
        model: SentenceModel,
        train: Sentences,
        size: int,
        loss_of: Callable[[Batch, Tensor, Tensor], Loss],
        operations: Operations,
    ):
        """`loss_of` takes a batch of `size` sentences, the noise of its codes, and the weight of its KL term."""
        self._train, self._room, self._loss_of = train, room_for(train.lengths, size), loss_of
        self._weights = [weight for weight in model.parameters() if weight.requires_grad]
        self._operations, self._operations_per_token = operations, 0
        self._counters: list[str] = []

        self._frame = frame = Batch.of_spans(np.zeros(self._room[0], int), 0 * self._room, self._room, model.device)
        noise, kl_weight = torch.zeros(size, model.z_size, device=model.device), torch.ones((), device=model.device)
        assert isinstance(model.decoder, GRUDecoder)
        model.decoder.seed_dropout(0)
        generators = [generator] if (generator := model.decoder.dropout.generator) else []
        with tensor_float(model.decoder.output.precision == torch.bfloat16):
            self._graph = Graph(self._recorded, [frame.words, frame.sentence, frame.last, noise, kl_weight], generators)

    def fits(self, indices: Ids) -> bool:
        lengths = np.sort(self._train.lengths[indices])[::-1]
        return len(lengths) == len(self._room) and bool((lengths <= self._room).all())

    def gradient(self, indices: Ids, noise: Tensor, kl_weight: float) -> Loss:
        """It sets the gradient of each weight, and returns the loss."""
        lengths = self._train.lengths[indices]
        batch = Batch.of_spans(self._train.ids, self._train.starts[indices], lengths, CPU, self._room)
        numbers, *gradients = self._graph(batch.words, batch.sentence, batch.last, noise, torch.tensor(kl_weight))
        self._operations.total += self._operations_per_token * int(lengths.sum())
        for weight, gradient in zip(self._weights, gradients, strict=True):
            weight.grad = gradient
        total, *counts = numbers.clone()
        return Loss(total, {name: (counts[2 * at], counts[2 * at + 1]) for at, name in enumerate(self._counters)})

    def _recorded(
        self, words: Tensor, sentence: Tensor, last: Tensor, noise: Tensor, kl_weight: Tensor
    ) -> list[Tensor]:
        """The loss and its counters in one tensor, and then the gradient of each weight."""
        batch, before = replace(self._frame, words=words, sentence=sentence, last=last), self._operations.total
        loss = self._loss_of(replace(batch, is_real=batch.position < batch.lengths[sentence]), noise, kl_weight)
        self._operations_per_token, self._operations.total = (self._operations.total - before) // len(words), before
        self._counters = list(loss.counters)
        counts: list[Any] = [count for pair in loss.counters.values() for count in pair]
        gradients = (gradient.contiguous() for gradient in torch.autograd.grad(loss.total, self._weights))
        return [torch.stack([loss.total.detach(), *counts]), *gradients]
