"""Slow, obvious versions of the fast code: one sentence and one word at a time, in plain PyTorch."""

import itertools

import numpy as np
import torch
from scipy import stats

from exposure_bias.data.corpus import Sentences
from exposure_bias.data.gold_share import GoldShare
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.methods.frozen import FrozenModels
from exposure_bias.modeling.methods.step import Step
from exposure_bias.modeling.methods.step_batch import RunContext
from exposure_bias.modeling.models.build import build_model
from exposure_bias.modeling.models.decoder import Given
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.search.reward import WordReward

CPU = torch.device("cpu")


def random_model(symbols=7, latent=False, seed=0, code=3, scale=1.0, **settings):
    torch.manual_seed(seed)
    model = build_model(
        symbols, 4, ModelSettings(**{"hidden": 5, "code": code, "embedding_scale": 1, **settings}), latent
    )
    with torch.no_grad():
        model.decoder.output.weight.mul_(scale)
    return model


def random_sentences(count, symbols=7, longest=6, seed=0):
    generator = np.random.default_rng(seed)
    return [generator.integers(1, symbols, generator.integers(0, longest + 1)).tolist() for _ in range(count)]


def random_reward(symbols=7, seed=0):
    vectors = torch.randn(symbols, 3, generator=torch.Generator().manual_seed(seed))
    vectors = torch.nn.functional.normalize(vectors, dim=1)
    return WordReward(vectors, GoldShare.measure(vectors[1:].numpy(), np.ones(symbols - 1)))


def batch_of(sentences, device=CPU):
    return Batch.of(Sentences.of(sentences), np.arange(len(sentences)), device)


def context_of(teacher=None, initial=None, **run):
    return RunContext(frozen=FrozenModels({"teacher": teacher} if teacher else {}, initial), **run)


def step_of(model, sentences, z=None, reward=None, **run):
    z = torch.zeros(model.z_size) if z is None else z
    batch = batch_of(sentences, model.device)
    return batch, Step(
        batch, model.decoder, Given(z.expand(len(sentences), -1)), reward or random_reward(), _run=context_of(**run)
    )


def next_word(model, prefix, z):
    """log p(. | prefix, z), by torch's own GRU or one whole pass of another network."""
    decoder = model.decoder
    if hasattr(decoder, "body"):
        states = decoder.body(input_ids=torch.tensor([[decoder.start, *prefix]])).last_hidden_state
        return decoder.output(states[0, -1]).log_softmax(0)
    if hasattr(decoder, "network"):
        return decoder.output(decoder.network(torch.tensor([[END, *prefix]]))[0, -1]).log_softmax(0)
    states, _ = decoder.gru(decoder.embedding(torch.tensor([END, *prefix])), decoder.start(z)[None])
    return decoder.output(decoder.projection(states[-1])).log_softmax(0)


def sentence_nll(model, words, z, context=None):
    context = words if context is None else context
    return -sum(next_word(model, context[:t], z)[word] for t, word in enumerate([*words, END]))


def posterior(model, words):
    _, state = model.encoder.gru(model.decoder.embedding(torch.tensor([*words, END])))
    mean, log_variance = model.encoder.posterior(state[0]).chunk(2)
    return torch.distributions.Normal(mean, (log_variance / 2).exp())


@torch.no_grad()
def enumerate_draws(length, symbols, conditional):
    """The probability of every sequence without an end symbol, from `conditional(prefix)` over words 1 and up."""
    return {
        words: float(np.prod([conditional(list(words[:t]))[word - 1] for t, word in enumerate(words)]))
        for words in itertools.product(range(1, symbols), repeat=length)
    }


def equation_12(model, vectors, gold, z, alpha, beta):
    def conditional(prefix):
        scores = (alpha * next_word(model, prefix, z) + vectors @ vectors[gold[len(prefix)]]) / (alpha + beta)
        return scores[1:].softmax(0)

    return enumerate_draws(len(gold), len(vectors), conditional)


def fit(counts, probabilities):
    """The p-value of a chi-squared test, with the rare outcomes pooled."""
    assert set(counts) <= set(probabilities)
    observed = np.array([counts.get(key, 0) for key in probabilities], float)
    expected = np.array(list(probabilities.values()))
    expected *= observed.sum() / expected.sum()
    rare = expected < 5
    if rare.any():
        observed = np.append(observed[~rare], observed[rare].sum())
        expected = np.append(expected[~rare], expected[rare].sum() + 1e-9)
    return stats.chisquare(observed, expected).pvalue
