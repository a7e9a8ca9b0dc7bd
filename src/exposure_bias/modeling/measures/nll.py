"""The reported NLL: on gold text, in float32, and for a latent model the negative ELBO."""

from typing import NamedTuple

import torch
from torch import Tensor

from exposure_bias.base.effort import with_progress
from exposure_bias.data.corpus import Sentences
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.kernels.batches import in_order
from exposure_bias.modeling.models.decoder import sentence_nll
from exposure_bias.modeling.models.sentence import SentenceModel

BATCH_SIZE = 256


class Bound(NamedTuple):
    nll: Tensor  # [sentences] in nats, the end symbol and the KL term included
    kl: Tensor  # [sentences]


@torch.no_grad()
def bound(model: SentenceModel, sentences: Sentences, seed: int, batch_size: int = BATCH_SIZE, name: str = "") -> Bound:
    """One draw of z for each sentence. Its noise depends on the seed and the sentence's index alone.

    `name` is that of their split, for the lines of progress.
    """
    generator = randomness.stream(seed, "bound")
    nlls, kls = [], []
    batches = (batch for _, batch in in_order(sentences, batch_size, model.device))
    for batch in with_progress(batches, f"{name} sentences scored".lstrip(), len(sentences), size=len):
        z, kl = model.infer(batch, randomness.normal(generator, (len(batch), model.z_size), model.device))
        nlls.append(sentence_nll(model.decoder, batch, z) + kl)
        kls.append(kl)
    return Bound(torch.cat(nlls).cpu().double(), torch.cat(kls).cpu().double())
