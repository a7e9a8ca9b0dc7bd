"""Whether a pretrained model can be trained in bfloat16. Some, such as Pythia, then get a gradient that is noise."""

import logging

import numpy as np
import torch
from torch import Tensor

from exposure_bias.data.corpus import Sentences
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.models.decoder import Given, training_loss
from exposure_bias.modeling.models.sentence import SentenceModel

LEAST_COSINE = 0.98
SENTENCES = 4

log = logging.getLogger(__name__)


def keep_float32_if_needed(model: SentenceModel, train: Sentences) -> None:
    """Compare the gradients of the two precisions on one batch, with the same dropout."""
    if (output := model.decoder.output).precision == torch.float32:
        return
    batch = Batch.of(train, np.arange(min(SENTENCES, len(train))), model.device)
    given = Given(output.weight.new_zeros(len(batch), 0), batch.inputs)
    weights = [weight for weight in model.train().parameters() if weight.requires_grad]

    def gradient(precision: torch.dtype) -> tuple[Tensor, ...]:
        output.precision = precision
        model.decoder.seed_dropout(0)
        loss = training_loss(model.decoder, batch, batch.words, batch.words, given)
        return torch.autograd.grad(loss, weights, materialize_grads=True)

    exact, reduced = gradient(torch.float32), gradient(torch.bfloat16)
    product = sum(float((one * other).sum()) for one, other in zip(exact, reduced, strict=True))
    norms = torch.nn.utils.get_total_norm(exact) * torch.nn.utils.get_total_norm(reduced)
    if not (cosine := product / float(norms)) >= LEAST_COSINE:
        output.precision = torch.float32
        log.warning(
            "training in float32, since in bfloat16 the gradient has a cosine of only %.2f with the true one", cosine
        )
