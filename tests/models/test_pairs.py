"""Every model of pairs, under the same losses, samplers and steps."""

from collections import Counter

import pytest
import torch
from reference import enumerate_draws, fit, random_model, random_reward, random_sentences, step_of
from reference_pairs import KINDS, assert_same, log_p, next_logits, pair_model, pair_step, score_of
from torch.nn.functional import cross_entropy

from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.kernels import attention
from exposure_bias.modeling.methods.unlikelihood import Unlikelihood
from exposure_bias.modeling.models.dropout import QuickDropout

INPUTS, GOLD, COPIES = [[3], [2, 3, 3, 1]], [2, 4, 1], 3000
each_kind = pytest.mark.parametrize("kind", KINDS)


def sentences_of(step):
    lengths = step.by_sentence(torch.ones_like(step.gold)).tolist()
    return [line[:length] for line, length in zip(step.padded(step.gold).tolist(), lengths, strict=True)]


@pytest.mark.parametrize(("kind", "short"), [("lstm", 128), ("transformer", 128), ("transformer", 0), ("causal", 0)])
def test_only_each_output_and_its_one_end_symbol_carry_loss_whatever_the_batch(kind, short, monkeypatch):
    """Some outputs are alike, which on plain text would let them share their states."""
    monkeypatch.setattr(attention, "SHORT", short)
    model, inputs, outputs = pair_model(kind, tied=True), random_sentences(8, 6, seed=1), random_sentences(4, 6) * 2
    step = pair_step(model, inputs, outputs)
    plain = [-log_p(model, source, [*words, END]) for source, words in zip(inputs, outputs, strict=True)]
    assert plain[0] != plain[4]
    assert_same(model, step.loss(step.gold, step.gold).total, sum(plain))


@each_kind
@pytest.mark.parametrize(
    ("alpha", "beta"), [(0.1, 0.5), (0.5, 0.4), (None, None)], ids=["rejection", "rows", "sampling"]
)
def test_erpo_and_scheduled_sampling_are_exact_given_each_input(kind, alpha, beta):
    model, reward = pair_model(kind, 5, scale=4, dropout=0.3, layers=1).float(), random_reward(5)
    step = pair_step(model, INPUTS * COPIES, [[3], GOLD] * COPIES, reward)
    drawn = step.draw_from_reward(alpha + beta, alpha) if alpha else step.draw_from_model(0.4)
    model.double()

    def conditional(prefix):
        logits, gold = next_logits(model, INPUTS[1], prefix), GOLD[len(prefix)]
        if alpha:
            return ((alpha * logits + reward.vectors @ reward.vectors[gold]) / (alpha + beta))[1:].softmax(0)
        return 0.4 * logits[1:].softmax(0) + 0.6 * torch.eye(5)[gold, 1:]

    assert fit(Counter(map(tuple, step.padded(drawn)[1::2, :3].tolist())), enumerate_draws(3, 5, conditional)) > 1e-3


@each_kind
@torch.no_grad()
def test_k_samples_are_exact_for_the_input_that_each_was_made_for(kind):
    model = pair_model(kind, 4, scale=4)
    own = pair_step(model, INPUTS, [[3], [2]]).sample(max_tokens=2, k=COPIES)
    assert own.origin.tolist() == [0] * COPIES + [1] * COPIES
    outputs = [(END,), *((first, second) for first in (1, 2, 3) for second in range(4))]
    for number, source in enumerate(INPUTS):
        drawn = Counter(map(tuple, sentences_of(own)[number * COPIES :][:COPIES]))
        assert fit(drawn, {words: log_p(model, source, words).exp().item() for words in outputs}) > 1e-3


@each_kind
def test_the_loss_of_a_beam_or_of_samples_is_that_of_their_own_pairs(kind):
    model = pair_model(kind, scale=4)
    step = pair_step(model, INPUTS, [[3], GOLD], max_tokens=3)
    beam = step.beam(3, length_penalty=0)
    assert beam.origin.tolist() == [0, 0, 0, 1, 1, 1]
    scores = [score_of(model, INPUTS[1], words) for words in sentences_of(beam)[3:]]
    assert scores == sorted(set(scores), reverse=True)
    again = beam.sample(k=2)
    for own, origin in ((beam, beam.origin), (again, beam.origin[again.origin])):
        plain = -sum(log_p(model, INPUTS[at], words) for at, words in zip(origin, sentences_of(own), strict=True))
        assert_same(model, own.loss(own.gold, own.gold).total, plain)


@pytest.mark.parametrize("weights", [None, "fixed", "learnt", "of p"])
def test_label_smoothing_equals_torchs(weights):
    model = random_model().double()
    step = step_of(model, random_sentences(120), torch.zeros(3).double(), label_smoothing=0.2)[1]
    logits, gold = step.logits(step.gold), step.gold
    p = logits.softmax(1).gather(1, gold[:, None])[:, 0].detach()
    given = {"fixed": p + 1, "learnt": (p + 1).requires_grad_(), "of p": lambda p: p + 1}.get(weights)
    plain = (cross_entropy(logits, gold, reduction="none", label_smoothing=0.2) * (p + 1 if weights else 1)).sum()
    if weights is None:
        torch.testing.assert_close(Unlikelihood(0).loss(step).total, plain)
    assert_same(model, step.loss(gold, gold, given).total, plain)


def test_quick_dropout_drops_its_share_in_every_column_and_keeps_the_mean():
    dropout = QuickDropout(0.1)
    dropout.seed(0, torch.device("cpu"))
    values = dropout(torch.ones(50_001, 4))
    assert (values == 0).double().mean(0).tolist() == pytest.approx([0.1] * 4, abs=0.005)
    assert values.mean().item() == pytest.approx(1, abs=0.003)
