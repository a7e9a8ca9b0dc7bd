"""Is the GRU faster on packed sentences, as training gives them to cuDNN, or on padded ones?"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn.utils.rnn import PackedSequence

from exposure_bias.commands.bench.measure import now
from exposure_bias.commands.bench.rows import TRAINING
from exposure_bias.data.corpus import Sentences
from exposure_bias.modeling.kernels.batches import Batch


def packed(gru: nn.GRU, batch: Batch, inputs: Tensor) -> Tensor:
    """Inputs [N, E] to states [N, H]."""
    return gru(PackedSequence(inputs, torch.tensor(batch.sizes)))[0].data


def padded(gru: nn.GRU, batch: Batch, inputs: Tensor) -> Tensor:
    """The same states, from a batch in which every sentence is as long as the longest."""
    return gru(batch.padded(inputs).transpose(0, 1))[0][batch.position, batch.sentence]


def milliseconds(text: Sentences, embedding: int, hidden: int, device: torch.device, steps: int) -> dict[str, float]:
    """The median time of a forward and a backward pass in each layout."""
    gru, size = nn.GRU(embedding, hidden, device=device), TRAINING.batch_size
    times: dict[str, list[float]] = {"packed": [], "padded": []}
    for step in range(steps):
        batch = Batch.of(text, np.arange(step * size, (step + 1) * size) % len(text), device)
        inputs = torch.randn(len(batch.words), embedding, device=device, requires_grad=True)
        for layout in (packed, padded):
            began = now(device)
            layout(gru, batch, inputs).sum().backward()
            times[layout.__name__].append(now(device) - began)
    return {name: 1000 * float(np.median(seconds)) for name, seconds in times.items()}
