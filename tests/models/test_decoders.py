"""Every kind of decoder under the same samplers, methods and loop."""

import itertools
import os
import signal
from collections import Counter

import pytest
import torch
from pretrained_models import fetched, save_model
from reference import (
    batch_of,
    enumerate_draws,
    equation_12,
    fit,
    next_word,
    random_model,
    random_reward,
    random_sentences,
    sentence_nll,
    step_of,
)
from tasks import Meddling, task_of, train
from texts import ROOT

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.decoding.base import Prompts
from exposure_bias.modeling.decoding.registry import strategy_of
from exposure_bias.modeling.methods.distillation import Distillation
from exposure_bias.modeling.methods.erpo import ERPO
from exposure_bias.modeling.models.build import build_model
from exposure_bias.modeling.models.decoder import Given
from exposure_bias.modeling.models.settings import ModelSettings

GOLD, OTHER, COPIES = [2, 4, 1], [3], 4000


@pytest.fixture(scope="module")
def folders(tmp_path_factory):
    root = tmp_path_factory.mktemp("models")
    return {
        family: fetched(save_model(root / family, family, symbols=7), root / f"{family}-fetched")
        for family in ("gpt2", "llama")
    }


@pytest.fixture(params=["gru", "transformer", pytest.param("gpt2", marks=pytest.mark.slow), "llama", "own"])
def make(request, folders):
    def model_of(dropout=0.0):
        if request.param == "gru":
            return random_model(scale=4, dropout=dropout)
        torch.manual_seed(0)
        settings = ModelSettings(kind="transformer", hidden=16, heads=2, layers=2, dropout=dropout)
        if request.param == "own":
            settings = ModelSettings(kind=str(ROOT / "examples/convolution.py"), hidden=16, layers=2, dropout=dropout)
        return build_model(7, 0, settings, latent=False, pretrained=folders.get(request.param))

    return model_of


def zero(model):
    return torch.zeros(model.z_size)


def test_the_loss_and_its_gradients_equal_the_plain_computation(make):
    model, sentences = make().double(), random_sentences(12)
    contexts, z = [words[::-1] for words in sentences], zero(model).double()
    batch, step = step_of(model, sentences, z)
    fast = step.loss(batch_of(contexts).words, batch.words).total
    plain = sum(sentence_nll(model, words, z, read) for words, read in zip(sentences, contexts, strict=True))
    parameters = [value for value in model.parameters() if value.requires_grad]
    torch.testing.assert_close(fast, plain, rtol=1e-6, atol=1e-6)
    gradients = (torch.autograd.grad(loss, parameters) for loss in (fast, plain))
    torch.testing.assert_close(*gradients, rtol=1e-4, atol=1e-4)  # Llama normalises in float32


@pytest.mark.parametrize(("alpha", "beta"), [(0.1, 0.5), (0.5, 0.4)])  # by rejection, and from full rows
def test_erpo_is_exact(make, alpha, beta):
    model, reward = make(dropout=0.3), random_reward()
    batch, step = step_of(model, [OTHER, GOLD] * COPIES, reward=reward)
    drawn = batch.padded(step.draw_from_reward(alpha + beta, alpha))
    expected = equation_12(model.eval(), reward.vectors, GOLD, zero(model), alpha, beta)
    assert fit(Counter(map(tuple, drawn[1::2, :3].tolist())), expected) > 1e-3


def test_scheduled_sampling_is_exact(make):
    model = make()
    batch, step = step_of(model, [OTHER, GOLD] * COPIES)
    drawn = batch.padded(step.draw_from_model(0.4))

    def conditional(prefix):
        return 0.4 * next_word(model, prefix, zero(model))[1:].softmax(0) + 0.6 * torch.eye(7)[GOLD[len(prefix)], 1:]

    assert fit(Counter(map(tuple, drawn[1::2, :3].tolist())), enumerate_draws(3, 7, conditional)) > 1e-3
    assert (drawn[::2, 1] == END).all()


@torch.no_grad()
def test_free_running_samples_are_exact_and_have_their_own_length(make, monkeypatch):
    model = make()
    monkeypatch.setattr(type(model.decoder), "sentences_at_once", 1500)
    own = step_of(model, [GOLD] * COPIES)[1].sample(max_tokens=2)
    lengths = own.by_sentence(torch.ones_like(own.gold)).tolist()
    drawn = Counter(tuple(line[:length]) for line, length in zip(own.padded(own.gold).tolist(), lengths, strict=True))
    first = next_word(model, [], zero(model)).exp()
    expected = {(END,): first[END].item()}
    for word in range(1, 7):
        second = next_word(model, [word], zero(model)).exp()
        expected |= {(word, following): (first[word] * second[following]).item() for following in range(7)}
    assert fit(drawn, expected) > 1e-3


@torch.no_grad()
def test_a_wide_beam_equals_enumeration_and_a_beam_of_one_is_greedy(make):
    model, prompts = make(), torch.tensor([[2, 3], [5, 1], [4, 4]])
    z = torch.zeros(3, model.z_size)

    def best(prompt):
        def log_p(words):
            return sum(next_word(model, [*prompt, *words[:t]], z[0])[word] for t, word in enumerate(words))

        return list(max(itertools.product(range(1, 7), repeat=2), key=log_p))

    def continued(length, **strategy):
        return strategy_of(strategy).outputs(
            Prompts(model.decoder, Given(z), torch.full((len(z),), length), [[0]] * len(z), str, prompts, False)
        )

    assert continued(2, beam=99) == list(map(best, prompts.tolist()))
    greedy = continued(9, temperature=0)
    assert continued(9, beam=1) == greedy
    assert END not in torch.tensor(greedy)


@pytest.mark.parametrize("method", [ERPO(0.05, 0.3), Distillation("any", 0.5, 0.3)])
def test_a_run_with_dropout_resumes_bit_for_bit(tmp_path, make, method):
    whole = task_of(method, model=make(0.2))
    expected = train(whole, tmp_path)
    with pytest.raises(SystemExit):
        train(task_of(Meddling(method, 5, lambda _: os.kill(os.getpid(), signal.SIGTERM)), model=make(0.2)), tmp_path)
    resumed = task_of(method, model=make(0.2))
    assert train(resumed, tmp_path).curve == expected.curve
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


def test_dropout_is_on_in_training_alone(make):
    model = make(0.5)
    batch, step = step_of(model, random_sentences(5))
    assert not step.states(batch.words).equal(step.states(batch.words))
    model.eval()
    assert step.states(batch.words).equal(step.states(batch.words))
