"""Unlikelihood, MixCE, TaiLr and distillation against their formulas; and what a user's method can reach."""

import logging
import os
import signal
from dataclasses import dataclass, field, replace

import numpy as np
import pytest
import torch
from reference import next_word, random_model, random_sentences, step_of
from tasks import SCHEDULE, Meddling, task_of, train
from texts import ROOT

from exposure_bias import Loss, Method
from exposure_bias.data.vocabulary import END, Vocabulary
from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.methods.distillation import Distillation
from exposure_bias.modeling.methods.likelihood import Likelihood
from exposure_bias.modeling.methods.mixce import MixCE
from exposure_bias.modeling.methods.registry import method_class
from exposure_bias.modeling.methods.scheduled_sampling import ScheduledSampling
from exposure_bias.modeling.methods.tailr import TaiLr
from exposure_bias.modeling.methods.unlikelihood import Unlikelihood
from exposure_bias.study.rows import Row

SENTENCES, Z = random_sentences(12, longest=9), torch.zeros(3).double()


@pytest.fixture
def model():
    return random_model(scale=3).double()


def loss_of(method, model, teacher=None):
    return method.loss(step_of(model, SENTENCES, Z, teacher=teacher and teacher.decoder)[1]).total


def plain(model, of_token):
    """The sum over all tokens of a function of log p(. | earlier words), the gold word and those words."""
    return sum(
        of_token(next_word(model, words[:t], Z), gold, words[:t])
        for words in SENTENCES
        for t, gold in enumerate([*words, END])
    )


def gradients(model, loss):
    return torch.autograd.grad(loss, list(model.parameters()))


def assert_same(model, loss, other, **tolerance):
    torch.testing.assert_close(loss, other, **tolerance)
    torch.testing.assert_close(gradients(model, loss), gradients(model, other), **tolerance)


@pytest.mark.parametrize("method", [Unlikelihood(weight=0), MixCE(eta=1), TaiLr(gamma=0, floor=0), TaiLr(0.5, floor=1)])
def test_limits_that_are_likelihood(model, method):
    assert_same(model, loss_of(method, model), loss_of(Likelihood(), model))


def test_unlikelihood_counts_each_earlier_word_of_the_same_sentence_once(model):
    def of_token(log_p, gold, earlier):
        return -log_p[gold] - 0.7 * sum((1 - log_p[word].exp()).log() for word in set(earlier) - {gold})

    assert_same(model, loss_of(Unlikelihood(0.7), model), plain(model, of_token))


def test_mixce(model):
    expected = plain(model, lambda log_p, gold, _: -(0.3 + 0.7 * log_p[gold].exp().detach()) * log_p[gold])
    assert_same(model, loss_of(MixCE(0.3), model), expected)
    missed = plain(model, lambda log_p, gold, _: 1 - log_p[gold].exp())
    torch.testing.assert_close(gradients(model, loss_of(MixCE(0), model)), gradients(model, missed))


def test_tailr(model):
    def of_token(log_p, gold, _):
        p = log_p[gold].exp().item()
        return -max(0.3, p / (0.4 + 0.6 * p)) * log_p[gold]

    assert_same(model, loss_of(TaiLr(0.4, 0.3), model), plain(model, of_token))
    assert_same(model, loss_of(TaiLr(1, 0), model), loss_of(MixCE(0), model))


@pytest.mark.parametrize("beta", [0, 0.3, 1])
def test_distillation(model, beta):
    teacher = random_model(seed=1, scale=3).double()

    def of_token(log_p, _, earlier):
        student, truth = log_p.exp(), next_word(teacher, earlier, Z).exp().detach()
        mixture = beta * truth + (1 - beta) * student

        def kl(p, q):
            return (p * (p / q).log()).sum()

        return {0: kl(truth, student), 1: kl(student, truth)}.get(
            beta, beta * kl(truth, mixture) + (1 - beta) * kl(student, mixture)
        )

    assert_same(model, loss_of(Distillation("t", 0, beta), model, teacher), plain(model, of_token))
    for on_policy in (0, 1):
        itself = loss_of(Distillation("t", on_policy, beta), model, model)
        assert max(value.abs().max() for value in (itself, *gradients(model, itself))) < 1e-12


def test_distillation_over_a_small_beta_tends_to_the_forward_kl(model):
    teacher = random_model(seed=1, scale=3).double()
    small, forward = (loss_of(Distillation("t", 0, beta), model, teacher) for beta in (1e-6, 0))
    assert_same(model, small / 1e-6, forward, rtol=1e-3, atol=1e-4)


def test_on_policy_is_the_chance_of_the_students_own_text(model):
    step = step_of(model, SENTENCES[:1], Z, teacher=random_model(seed=1).double().decoder, max_tokens=2)[1]
    off_policy = Distillation("t", 0).loss(step).total
    own = [not Distillation("t", 0.3).loss(step).total.equal(off_policy) for _ in range(400)]
    assert np.mean(own) == pytest.approx(0.3, abs=0.07)


def test_scheduled_sampling_decays_to_its_keep(monkeypatch, model):
    step, chances = step_of(model, SENTENCES, Z)[1], []
    monkeypatch.setattr(type(step), "draw_from_model", lambda self, chance: chances.append(chance) or self.gold)
    for epoch in (0, 1, 4, 9):
        ScheduledSampling(0.6, decay=4).loss(replace(step, epoch=epoch))
    assert chances == pytest.approx([0, 0.1, 0.4, 0.4])


def test_tokens_know_their_sentence_and_position(model):
    sentences = [[2], [3, 4, 5], [], [6, 2]]
    _, step = step_of(model, sentences, Z, vocabulary=Vocabulary(list("abcde")))
    places = zip(step.sentence.tolist(), step.position.tolist(), strict=True)
    assert step.gold.tolist() == [[*sentences[sentence], END][position] for sentence, position in places]
    assert step.by_sentence(step.gold).tolist() == [2, 12, 0, 8]
    assert step.words(step.gold) == [["a"], ["b", "c", "d"], [], ["e", "a"]]
    expected = next_word(model, [3, 4], Z)[5]
    torch.testing.assert_close(step.padded(step.log_probs(step.gold, step.gold))[1, 2], expected)
    assert step.kl.tolist() == [0] * 4


@pytest.mark.parametrize("learned", [False, True])
def test_weights_by_the_fast_path(model, learned):
    _, step = step_of(model, SENTENCES, Z)
    weights = torch.randn(len(step.gold), dtype=torch.float64, requires_grad=learned)
    fast = step.loss(step.gold, step.gold, weights).total
    if learned:
        torch.testing.assert_close(
            torch.autograd.grad(fast, weights, retain_graph=True)[0], -step.log_probs(step.gold, step.gold)
        )
    assert_same(model, fast, -(weights * step.log_probs(step.gold, step.gold)).sum())


@pytest.mark.parametrize(("precision", "tolerance"), [(torch.float32, 1e-5), (torch.bfloat16, 1e-2)])
def test_weights_over_several_blocks(precision, tolerance):
    torch.manual_seed(0)
    output, states, targets, weights = Output(8, 50), torch.randn(701, 8), torch.randint(50, (701,)), torch.randn(701)
    output.precision = precision
    each = torch.nn.functional.cross_entropy(output(states), targets, reduction="none")
    losses = output.loss(states, targets, weights=weights), (weights * each).sum()
    got, wanted = (torch.autograd.grad(loss, output.weight)[0] for loss in losses)
    assert (got - wanted).norm() < tolerance * wanted.norm()


@dataclass(frozen=True)
class Annealed(Method):
    """It follows the run's progress, reweighs the KL term, and has a parameter as a plain attribute."""

    seen: list = field(default_factory=list, init=False)
    scale: torch.nn.Parameter = field(default_factory=lambda: torch.nn.Parameter(torch.ones(())), init=False)

    def loss(self, step):
        self.seen.append((step.number, step.epoch))
        logits = step.logits(step.gold) * self.scale
        nll = torch.nn.functional.cross_entropy(logits, step.gold, reduction="sum")
        return Loss(nll + step.kl.sum() / (1 + step.epoch))


def example(name):
    path = ROOT / "examples" / f"{name}.py"
    assert len(path.read_text().splitlines()) <= 30
    assert "._" not in path.read_text()
    return method_class(str(path))()


@pytest.mark.parametrize("name", ["mixer", "look_ahead"])
def test_the_examples_train_and_resume_bit_for_bit(tmp_path, name):
    whole, schedule = task_of(example(name)), SCHEDULE.overridden({"average": 0.5})
    before = {key: value.clone() for key, value in whole.model.state_dict().items() if key.startswith("own.")}
    expected = train(whole, tmp_path, schedule)
    assert {"mixer": "reward", "look_ahead": "ahead_nll"}[name] in expected.curve[-1]
    assert [whole.model.state_dict()[key].equal(value) for key, value in before.items()] == [False] * 2 * (
        name != "mixer"
    )

    with pytest.raises(SystemExit):
        train(task_of(Meddling(example(name), 9, lambda _: os.kill(os.getpid(), signal.SIGTERM))), tmp_path, schedule)
    resumed = task_of(example(name))
    assert train(resumed, tmp_path, schedule).curve == expected.curve
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


def test_a_parameter_that_is_an_attribute_is_trained(tmp_path, caplog):
    method = Annealed()
    task = task_of(method)
    train(task, tmp_path)
    assert method.seen[:8] == [(number, number / 7) for number in range(8)]
    assert task.model.state_dict()["own.attribute_scale"] == method.scale != 1
    assert "neither trained nor saved" not in caplog.text

    with caplog.at_level(logging.WARNING):  # here the loop cannot find it
        next(task_of(Meddling(Annealed(), 0, None)).losses(np.arange(4), 0, 0))
    assert "a parameter of shape [] that is neither trained nor saved" in caplog.text


def test_a_field_that_the_method_sets_itself_is_no_setting(tmp_path):
    (tmp_path / "own.py").write_text(
        "import dataclasses, torch, exposure_bias\n@dataclasses.dataclass(frozen=True)\nclass "
        "Own(exposure_bias.Method):\n"
        "    rate: float\n    scale: torch.nn.Parameter = "
        "dataclasses.field(default_factory=torch.nn.Parameter, init=False)\n"
        "    def loss(self, step): pass\n"
    )
    assert Row(label="a", method=str(tmp_path / "own.py"), rate=2).method_settings == {"rate": 2}
