"""The sentence model: a decoder started from a code z, and for latent rows an encoder that infers z."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.kernels.recurrence import GRU
from exposure_bias.modeling.models.decoder import Decoder
from exposure_bias.modeling.models.gru import GRUDecoder
from exposure_bias.modeling.models.settings import ModelSettings


class Gaussian(NamedTuple):
    """Diagonal Gaussians, one for each sentence."""

    mean: Tensor  # [B, Z]
    log_variance: Tensor  # [B, Z]

    def draw(self, noise: Tensor) -> Tensor:
        return self.mean + noise * (self.log_variance / 2).exp()

    def kl(self, free_bits: float = 0) -> Tensor:
        """[B] KL(q || N(0, I)), summed over dimensions. Each counts as at least its share of `free_bits`."""
        doubled = self.mean.square() + self.log_variance.expm1() - self.log_variance
        if free_bits:
            doubled = doubled.clamp_min(2 * free_bits / doubled.shape[-1])
        return doubled.sum(-1) / 2


class Encoder(nn.Module):
    def __init__(self, embedding: int, hidden: int, z_size: int):
        super().__init__()
        self.gru = GRU(embedding, hidden)
        self.posterior = nn.Linear(hidden, 2 * z_size)

    def forward(self, batch: Batch, embedding: nn.Embedding) -> Gaussian:
        first = embedding.weight.new_zeros(len(batch), self.gru.hidden_size)
        states = self.gru.over(batch, embedding, batch.words, first)
        return Gaussian(*self.posterior(states.index_select(0, batch.last)).chunk(2, 1))


class SentenceModel(nn.Module):
    """With `latent` a sentence VAE; without, the same decoder with z = 0, which is a language model."""

    def __init__(self, decoder: Decoder, embedding: int, settings: ModelSettings, latent: bool):
        """The decoder is made first, so that a seed gives all rows the same one. Only a GRU can be latent."""
        super().__init__()
        self.embedding_size, self.settings, self.latent, self.z_size = embedding, settings, latent, decoder.z_size
        self.decoder = decoder
        self.encoder = Encoder(embedding, settings.hidden, self.z_size) if latent else None
        self.own: nn.Module | None = None  # the method's parameters, which are trained and saved with the rest

    @property
    def device(self) -> torch.device:
        return self.decoder.output.weight.device

    def to_store(self) -> dict[str, Tensor]:
        """Its state, without the weights that LoRA has frozen."""
        parameters = self.named_parameters(remove_duplicate=False)
        frozen = {name for name, value in parameters if self.settings.lora and not value.requires_grad}
        return {name: value for name, value in self.state_dict().items() if name not in frozen}

    @torch.no_grad()
    def initialize(self, vectors: Tensor, counts: Tensor) -> None:
        """Start the embeddings from unit vectors, or from their own noise, and the output from word frequencies."""
        if isinstance(self.decoder, GRUDecoder):  # a Transformer's embeddings have its own size and scale
            weight = self.decoder.embedding.weight
            if self.settings.embeddings != "random":
                weight.copy_(vectors * vectors.shape[1] ** 0.5)  # which has unit variance
            weight *= self.settings.embedding_scale
        if self.settings.of_kind.starts_from_frequencies:
            self.decoder.output.bias.copy_(((counts + 1) / (counts + 1).sum()).log())

    def posterior(self, batch: Batch) -> Gaussian:
        if self.encoder is None or not isinstance(self.decoder, GRUDecoder):
            raise ValueError("A deterministic model has no posterior.")
        return self.encoder(batch, self.decoder.embedding)

    def infer(self, batch: Batch, noise: Tensor, free_bits: float = 0) -> tuple[Tensor, Tensor]:
        """Standard normal noise [B, Z] to z [B, Z] and its KL term [B]. Both are zero without an encoder."""
        if not self.latent:
            return torch.zeros_like(noise), noise.new_zeros(len(noise))
        posterior = self.posterior(batch)
        return posterior.draw(noise), posterior.kl(free_bits)
