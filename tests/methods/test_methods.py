from collections import Counter

import pytest
import torch
from reference import (
    batch_of,
    enumerate_draws,
    equation_12,
    fit,
    next_word,
    random_model,
    random_reward,
    random_sentences,
    step_of,
)

from exposure_bias.base.errors import UserError
from exposure_bias.data.vocabulary import END, UNKNOWN
from exposure_bias.modeling.kernels import categorical
from exposure_bias.modeling.methods.erpo import ERPO
from exposure_bias.modeling.methods.likelihood import Likelihood
from exposure_bias.modeling.methods.raml import RAML
from exposure_bias.modeling.methods.scheduled_sampling import ScheduledSampling
from exposure_bias.modeling.methods.step import Step
from exposure_bias.modeling.methods.word_dropout import WordDropout
from exposure_bias.modeling.models.decoder import Given
from exposure_bias.modeling.search.guided import GuidedSampler

GOLD, OTHER, COPIES = [2, 4, 1], [3, 3], 20_000


@pytest.fixture
def chosen(monkeypatch):
    """Run a method, and return the contexts and the targets that it chose, a row for each sentence."""

    def run(method, model, sentences, z=None, reward=None):
        batch, step = step_of(model, sentences, z, reward)
        monkeypatch.setattr(Step, "loss", lambda _, context, targets: (context, targets))
        torch.manual_seed(1)
        return [batch.padded(words) for words in method.loss(step)]

    return run


def frequencies(rows, length):
    return Counter(map(tuple, rows[:, :length].tolist()))


# Sampling by rejection with few and with many failures, then from full rows; then all of Figure 4's sweep.
@pytest.mark.parametrize(
    ("alpha", "beta", "scale"),
    [(0, 0.5, 4), (0.1, 0.5, 2), (0.12, 0.4, 12), (0.5, 0.4, 4)]
    + [(alpha, 0.065, 8) for alpha in (0.001, 0.003, 0.01, 0.03, 0.1, 0.3, 1, 3, 10)],
)
def test_erpo_draws_follow_equation_12(chosen, alpha, beta, scale):
    model, reward, z = random_model(5, scale=scale), random_reward(5), torch.tensor([1.0, -2, 0.5])
    context, targets = chosen(ERPO(alpha, beta), model, [OTHER, GOLD] * COPIES, z, reward)
    assert context.equal(targets)
    for rows, gold in ((targets[::2], OTHER), (targets[1::2], GOLD)):
        assert (rows[:, len(gold)] == END).all()
        assert fit(frequencies(rows, len(gold)), equation_12(model, reward.vectors, gold, z, alpha, beta)) > 1e-3


@pytest.mark.parametrize("alpha", [0.1, 2])  # by rejection, and from full rows
def test_erpo_with_a_vocabulary_wide_enough_for_the_fast_products(chosen, alpha):
    model, reward, z = random_model(22_000, scale=6), random_reward(), torch.tensor([1.0, -2, 0.5])
    reward.vectors = torch.nn.functional.normalize(torch.randn(22_000, 3), dim=1)
    scores = (alpha * next_word(model, [], z).detach() + reward.vectors @ reward.vectors[5]) / (alpha + 0.4)
    scores[END] = -torch.inf
    reward._log_odds[alpha + 0.4] = odds = torch.zeros(22_000)  # only the gold word's is needed, and all take seconds
    odds[5] = ((reward.vectors[1:] @ reward.vectors[5] - 1) / (alpha + 0.4)).exp().sum().sub(1).log()
    groups = scores.argsort().argsort() // 2200  # tenths of the vocabulary, by probability
    expected = torch.zeros(10).index_add_(0, groups, scores.softmax(0))
    drawn = chosen(ERPO(alpha, 0.4), model, [[5]] * 1500, z, reward)[1][:, 0]
    assert fit(Counter(groups[drawn].tolist()), dict(enumerate(expected.tolist()))) > 1e-3


def test_erpo_draws_the_same_words_whenever_it_draws_their_rivals(monkeypatch):
    _, step = step_of(random_model(), random_sentences(200))
    draw = GuidedSampler._draw_rivals

    def drawn():
        torch.manual_seed(0)
        return step.draw_from_reward(0.3, 0.06)

    def at_every_position(sampler, start, slack):
        draw(sampler, start, slack)
        sampler.has_rivals[:] = False

    as_needed = drawn()
    assert not as_needed.equal(step.gold)
    for instead in (lambda sampler, start, _: draw(sampler, start, -torch.inf), at_every_position):
        monkeypatch.setattr(GuidedSampler, "_draw_rivals", instead)
        assert drawn().equal(as_needed)


def test_the_frequency_test_notices_a_sampler_that_ignores_the_model(chosen):
    model, reward, z = random_model(5, scale=2), random_reward(5), torch.tensor([1.0, -2, 0.5])
    _, targets = chosen(RAML(0.6), model, [GOLD] * COPIES, z, reward)
    assert fit(frequencies(targets, 3), equation_12(model, reward.vectors, GOLD, z, 0.1, 0.5)) < 1e-6


def test_erpo_at_alpha_zero_is_raml(chosen):
    model, sentences = random_model(), random_sentences(200)
    erpo, raml = (chosen(method, model, sentences)[1] for method in (ERPO(0, 0.4), RAML(0.4)))
    assert erpo.equal(raml)
    assert not erpo.equal(chosen(Likelihood(), model, sentences)[1])


def test_scheduled_sampling_draws_from_the_model_given_its_own_inputs(chosen):
    model, z = random_model(5, scale=6), torch.tensor([1.0, -2, 0.5])
    context, targets = chosen(ScheduledSampling(0.6), model, [OTHER, GOLD] * COPIES, z)

    def conditional(prefix):
        return 0.4 * next_word(model, prefix, z)[1:].softmax(0) + 0.6 * torch.eye(5)[GOLD[len(prefix)], 1:]

    assert fit(frequencies(context[1::2], 3), enumerate_draws(3, 5, conditional)) > 1e-3
    assert (targets[1::2] == torch.tensor([*GOLD, END])).all()


@pytest.mark.parametrize("share", [0, 0.1, 0.5, 1])
def test_drawing_in_rounds_equals_decoding_each_sentence_alone(monkeypatch, share):
    monkeypatch.setattr(categorical, "draw", lambda weights, _: weights.argmax(1))
    model, sentences, z = random_model(scale=20), random_sentences(30, longest=25), torch.randn(30, 3)
    batch = batch_of(sentences)
    marked = torch.rand(len(batch.words)) < share
    drawn = batch.padded(Step(batch, model.decoder, Given(z), None).draw_from_model(marked))
    for words, code, marks, row in zip(sentences, z, batch.padded(marked), drawn.tolist(), strict=True):
        read = []
        for word, mark in zip(words, marks, strict=False):
            read.append(1 + next_word(model, read, code)[1:].argmax().item() if mark else word)
        assert row[: len(words) + 1] == [*read, END]


def test_word_dropout_tosses_a_coin_for_each_word(chosen):
    gold = [2, 4, 3]
    context, targets = chosen(WordDropout(0.7), random_model(5), [gold] * COPIES)
    expected = enumerate_draws(
        3, 5, lambda prefix: (0.7 * torch.eye(5)[gold[len(prefix)]] + 0.3 * torch.eye(5)[UNKNOWN])[1:]
    )
    assert fit(frequencies(context, 3), expected) > 1e-3
    assert (targets == torch.tensor([*gold, END])).all()


@pytest.mark.parametrize("method", [WordDropout(1), ScheduledSampling(1), RAML(1e-4), ERPO(1e-6, 1e-4)])
def test_keeping_every_word_is_plain_likelihood(method):
    _, step = step_of(random_model(), random_sentences(30))
    assert method.loss(step).total.equal(Likelihood().loss(step).total)


def test_gold_share_counts_the_words_that_the_decoder_reads():
    _, step = step_of(random_model(), [[1, 2, 3], [1], []])
    assert WordDropout(0).loss(step).counters["gold_share"] == (2, 4)  # the unknown words stay as they are


@pytest.mark.parametrize("method", [RAML(gold_share=0.7), ERPO(1e-4, gold_share=0.7)])
def test_a_target_share_is_met(method):
    _, step = step_of(random_model(), [[1, 2, 3, 4, 5, 6]] * 5000)
    torch.manual_seed(0)
    same, read = method.loss(step).counters["gold_share"]
    assert same / read == pytest.approx(0.7, abs=0.01)


def test_a_target_share_that_alpha_alone_rules_out_is_refused():
    with pytest.raises(UserError, match="needs an alpha below"):
        ERPO(3, gold_share=0.9).loss(step_of(random_model(), [[1]])[1])


@pytest.mark.parametrize("width", [5, 512, 777])
def test_a_draw_is_the_inverse_of_the_distribution_function(width, monkeypatch):
    torch.manual_seed(width)
    weights = torch.randint(1, 9, (3000, width)) * (torch.rand(3000, width) < torch.rand(3000, 1) ** 4)
    weights[:, -2] += weights.sum(1) == 0
    totals = weights.cumsum(1)
    wanted = (torch.rand(3000, 1) * totals[:, -1:]).floor() + 0.5  # between two whole totals, so rounding is no matter
    levels = wanted / totals[:, -1:]
    wanted[:500], levels[:500] = totals[:500, -1:], 1
    monkeypatch.setattr(torch, "rand_like", lambda _: 1 - levels)
    assert categorical.draw(weights.float()).equal((totals < wanted).sum(1))


@pytest.mark.parametrize("width", [1, 2, 7, 16])
def test_draws_from_rows_follow_their_weights(width):
    torch.manual_seed(width)
    weights = torch.rand(3, width) * (torch.arange(width) % 3 != 1)
    drawn = categorical.draw_from_rows(weights.clone(), torch.tensor([[2], [0]]), torch.rand(2, 50_000))
    for draws, row in zip(drawn, weights[[2, 0]], strict=True):
        seen = draws.bincount(minlength=width) / len(draws)
        assert (seen[row == 0] == 0).all()
        torch.testing.assert_close(seen, row / row.sum(), atol=0.01, rtol=0)
