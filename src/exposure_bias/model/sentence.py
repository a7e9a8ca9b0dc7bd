"""The sentence model: a GRU decoder started from a code z, and for latent rows an encoder that infers z."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from exposure_bias.data.batches import Batch
from exposure_bias.data.vocabulary import END
from exposure_bias.model.gru import GRU
from exposure_bias.model.output import Output


class Gaussian(NamedTuple):
    """Diagonal Gaussians, one for each sentence."""

    mean: Tensor  # [B, Z]
    log_variance: Tensor  # [B, Z]

    def draw(self, noise: Tensor) -> Tensor:
        return self.mean + noise * (self.log_variance / 2).exp()

    def kl(self) -> Tensor:
        """[B] KL(q || N(0, I)), summed over dimensions."""
        return (self.mean.square() + self.log_variance.expm1() - self.log_variance).sum(-1) / 2


class Decoder(nn.Module):
    def __init__(self, symbols: int, embedding: int, hidden: int, code: int):
        super().__init__()
        self.embedding = nn.Embedding(symbols, embedding)
        self.start = nn.Linear(code, hidden)
        self.gru = GRU(embedding, hidden)
        self.output = Output(hidden, symbols)

    def states(self, batch: Batch, context: Tensor, z: Tensor) -> Tensor:
        """[N, H] the state that predicts each token, having read the earlier ones from `context` [N]."""
        inputs = torch.cat([context.new_full((len(batch),), END), context.index_select(0, batch.previous)])
        return self.gru.over(batch, self.embedding, inputs, self.start(z))

    def loss(self, batch: Batch, context: Tensor, targets: Tensor, z: Tensor) -> Tensor:
        """The sum of -log p(target | the context's earlier words, z), for training.

        With one fixed z, sentences that begin alike have the same states, and each of those is scored once. That
        spares an eighth of the rows, which is not worth making a GPU hand the context back.
        """
        states = self.states(batch, context, z)
        if z.requires_grad or not z.is_cpu or not (z == z[0]).all():
            return self.output.loss(states, targets)
        prefixes, order = batch.prefixes(context).sort(stable=True)
        distinct, repeats = prefixes.unique_consecutive(return_counts=True)
        return self.output.loss(states.index_select(0, distinct), targets[order], repeats)

    def step(self, words: Tensor, state: Tensor) -> Tensor:
        """Read one word. A sentence begins by reading END in the state `start(z)`."""
        return self.gru.step(self.embedding(words), state)

    def nll(self, batch: Batch, z: Tensor) -> Tensor:
        """[B] -log p(sentence | z), without a gradient."""
        return batch.padded(self.output.nll(self.states(batch, batch.words, z), batch.words)).sum(1)


class Encoder(nn.Module):
    def __init__(self, embedding: int, hidden: int, code: int):
        super().__init__()
        self.gru = GRU(embedding, hidden)
        self.posterior = nn.Linear(hidden, 2 * code)

    def forward(self, batch: Batch, embedding: nn.Embedding) -> Gaussian:
        first = embedding.weight.new_zeros(len(batch), self.gru.hidden_size)
        states = self.gru.over(batch, embedding, batch.words, first)
        return Gaussian(*self.posterior(states.index_select(0, batch.last)).chunk(2, 1))


class SentenceModel(nn.Module):
    """With `latent` a sentence VAE; without, the same decoder with z = 0, which is a language model."""

    def __init__(self, symbols: int, embedding: int, hidden: int, code: int, latent: bool):
        super().__init__()
        self.shape = {
            "symbols": symbols,
            "embedding": embedding,
            "hidden": hidden,
            "code": code,
            "latent": latent,
        }
        self.code, self.latent = code, latent
        self.decoder = Decoder(symbols, embedding, hidden, code)  # first, so that a seed gives all rows the same one
        self.encoder = Encoder(embedding, hidden, code) if latent else None

    @property
    def device(self) -> torch.device:
        return self.decoder.output.weight.device

    @torch.no_grad()
    def start_from(self, vectors: Tensor, counts: Tensor) -> None:
        """Start the embeddings from unit vectors, scaled to unit variance, and the output from word frequencies."""
        self.decoder.embedding.weight.copy_(vectors * vectors.shape[1] ** 0.5)
        self.decoder.output.bias.copy_(((counts + 1) / (counts + 1).sum()).log())

    def posterior(self, batch: Batch) -> Gaussian:
        if self.encoder is None:
            raise ValueError("A deterministic model has no posterior.")
        return self.encoder(batch, self.decoder.embedding)

    def infer(self, batch: Batch, noise: Tensor) -> tuple[Tensor, Tensor]:
        """Standard normal noise [B, Z] to z [B, Z] and its KL term [B]. Both are zero without an encoder."""
        if not self.latent:
            return torch.zeros_like(noise), noise.new_zeros(len(noise))
        posterior = self.posterior(batch)
        return posterior.draw(noise), posterior.kl()
