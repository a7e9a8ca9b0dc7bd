"""Beyond the bound: a tighter estimate of a latent model's NLL, and how much it uses its code."""

import math

import torch
from torch import Tensor

from exposure_bias.data.corpus import Sentences
from exposure_bias.modeling.kernels import randomness
from exposure_bias.modeling.kernels.batches import in_order
from exposure_bias.modeling.measures.nll import BATCH_SIZE, bound
from exposure_bias.modeling.models.decoder import sentence_nll
from exposure_bias.modeling.models.sentence import Gaussian, SentenceModel

ACTIVE = 0.01  # the least variance of an active unit's posterior mean (Burda et al. 2016)


@torch.no_grad()
def importance_nll(
    model: SentenceModel,
    sentences: Sentences,
    samples: int,
    seed: int,
    batch_size: int = BATCH_SIZE,
    shared_noise: bool = False,
    part: int = 0,
) -> Tensor:
    """[sentences] -log of the mean of p(x, z) / q(z | x) over draws from q. Exact for a deterministic model.

    With `shared_noise` a sentence's estimate does not depend on where it stands among the others. Each `part` of
    a larger set has noise of its own.
    """
    if not model.latent:
        return bound(model, sentences, seed, batch_size).nll
    generator, estimates = randomness.stream(seed, "importance", part), []
    noises = randomness.normal(generator, (1, samples, model.z_size), model.device)
    for _, batch in in_order(sentences, batch_size, model.device):
        if not shared_noise:
            noises = randomness.normal(generator, (len(batch), samples, model.z_size), model.device)
        q, log_weights = model.posterior(batch), []
        for noise in noises.unbind(1):
            z = q.draw(noise)
            prior_over_posterior = (noise.square() + q.log_variance - z.square()).sum(1) / 2
            log_weights.append(prior_over_posterior - sentence_nll(model.decoder, batch, z))
        estimates.append(math.log(samples) - torch.stack(log_weights).cpu().double().logsumexp(0))
    return torch.cat(estimates)


@torch.no_grad()
def posteriors(model: SentenceModel, sentences: Sentences) -> Gaussian:
    parts = [model.posterior(batch) for _, batch in in_order(sentences, BATCH_SIZE, model.device)]
    return Gaussian(*(torch.cat(tensors) for tensors in zip(*parts, strict=True)))


def mutual_information(q: Gaussian, seed: int) -> float:
    """E[log q(z | x) - log q(z)], where q(z) mixes the posteriors of all the sentences. At most log of their number."""
    q = Gaussian(q.mean.cpu().double(), q.log_variance.cpu().double())
    z = q.draw(randomness.normal(randomness.stream(seed, "information"), tuple(q.mean.shape), q.mean.device))
    precision = (-q.log_variance).exp()
    constant = (q.mean.square() * precision + q.log_variance).sum(1)
    total = 0.0
    for start in range(0, len(z), 1024):
        block = z[start : start + 1024]
        log_q = block @ (q.mean * precision).T - (block.square() @ precision.T + constant) / 2  # [codes, sentences]
        total += (log_q.diagonal(start) - log_q.logsumexp(1)).sum().item()
    return total / len(z) + math.log(len(z))


def active_units(q: Gaussian) -> int:
    return int((q.mean.var(0) >= ACTIVE).sum())
