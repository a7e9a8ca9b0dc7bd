"""Methods that train on whole outputs, and what `Step` offers them."""

import itertools
import math
from collections import Counter
from dataclasses import replace

import pytest
import torch
from reference import enumerate_draws, fit, next_word, random_model, random_reward, step_of
from reference_pairs import KINDS, assert_same, log_p, pair_model, pair_step
from sacrebleu import sentence_bleu, sentence_chrf
from texts import ROOT

from exposure_bias.data.vocabulary import END, Vocabulary
from exposure_bias.modeling.methods.base import Loss
from exposure_bias.modeling.methods.likelihood import Likelihood
from exposure_bias.modeling.methods.mrt import MRT
from exposure_bias.modeling.methods.registry import method_class
from exposure_bias.modeling.methods.step import Step
from exposure_bias.modeling.methods.tailr import TaiLr
from exposure_bias.modeling.methods.unlikelihood import Unlikelihood

WORDS = Vocabulary(["ab", "cd"])
INPUTS, GOLDS = [[3], [2, 3, 1]], [[2, 3], [3, 1]]
OUTPUTS = [[*words, END] for size in range(3) for words in itertools.product([1, 2, 3], repeat=size)]
MEASURE = """
from exposure_bias import Measure
class Long(Measure):
    better = "lower"
    def value(self, generated):
        return len(generated.tokens) * len(generated.prompt) / len(generated.reference)
"""


def example(name, **settings):
    return method_class(str(ROOT / f"examples/{name}.py"))(**settings)


class Case:
    """A tiny model of any kind, its step, and the plain log-probability of any output."""

    def __init__(self, kind, golds=GOLDS, seed=0, **run):
        self.kind, run = kind, {"vocabulary": WORDS, "input_vocabulary": WORDS, "max_tokens": 4, **run}
        if kind in KINDS:
            self.model = pair_model(kind, 4, seed, scale=2)
            self.step = pair_step(self.model, INPUTS, golds, random_reward(4), **run)
        else:
            shape = {"kind": "transformer", "hidden": 16, "heads": 2} if kind == "causal" else {}
            self.model = random_model(4, seed=seed, scale=2, **shape).double()
            self.z = torch.zeros(self.model.z_size).double()
            self.step = step_of(self.model, golds, self.z, random_reward(4), **run)[1]

    def log_p(self, sentence, words):
        if self.kind in KINDS:
            return log_p(self.model, INPUTS[sentence], words)
        return sum(next_word(self.model, words[:t], self.z)[word] for t, word in enumerate(words))

    def p(self, sentence, words):
        """Of the last word."""
        return (self.log_p(sentence, words) - self.log_p(sentence, words[:-1])).exp()


each_kind = pytest.mark.parametrize("kind", ["gru", "causal", *KINDS])


def drawing(monkeypatch, outputs):
    """Every input's samples are these."""
    origin = [at for at in (0, 1) for _ in outputs]
    monkeypatch.setattr(Step, "sample", lambda step, k: step.with_ids(outputs * 2, origin))


@pytest.mark.parametrize(
    ("kind", "reward"), [("gru", "bleu"), ("causal", "chrf"), ("lstm", "own"), ("transformer", "bleu")]
)
@pytest.mark.parametrize("alpha", [1, 0.2])
def test_mrt_has_the_gradient_of_the_risk_over_the_distinct_draws(monkeypatch, tmp_path, kind, reward, alpha):
    """With alpha 1 that is the exact expected risk of a model that is held to these outputs."""

    def reward_of(sentence, words):
        text, gold = WORDS.text(words[:-1]), WORDS.text(GOLDS[sentence])
        if reward == "own":
            return -len(words[:-1]) * len(WORDS.text(INPUTS[sentence])) / len(gold)
        score = sentence_chrf if reward == "chrf" else lambda *texts: sentence_bleu(*texts, "add-k", tokenize="none")
        return score(text, [gold.replace("<unk>", "?")]).score / 100

    (tmp_path / "long.py").write_text(MEASURE)
    drawing(monkeypatch, OUTPUTS + OUTPUTS[:3])
    case, plain = Case(kind), 0
    for sentence in (0, 1):
        weights = torch.stack([case.log_p(sentence, words).exp() ** alpha for words in OUTPUTS])
        plain += (
            sum(weight * (1 - reward_of(sentence, y)) for weight, y in zip(weights, OUTPUTS, strict=True))
            / weights.sum()
        )
    method = MRT(len(OUTPUTS) + 3, alpha, f"{tmp_path}/long.py" if reward == "own" else reward)
    assert_same(case.model, method.loss(case.step).total, plain)


def test_mrt_has_no_gradient_when_all_rewards_are_equal(monkeypatch):
    drawing(monkeypatch, [[2, END], [3, END], [2, END]])
    case = Case("transformer", [[2, 3], [3, 2]])
    total = MRT(3).loss(case.step).total
    assert 0 < total < 2
    assert not any(gradient.any() for gradient in torch.autograd.grad(total, case.model.parameters()))


@each_kind
def test_sequence_level_unlikelihood_penalises_the_repeats_of_a_greedy_continuation(kind):
    golds = [[2, 3, 3, 1, 2, 2, 3], [3, 1, 2]]
    case, plain, counted = Case(kind, golds), 0, 0
    case.model.decoder.output.bias.data[END] = -20
    for sentence, start in enumerate([2, 1]):  # at most half of the sentence
        words = golds[sentence][:start]
        for _ in range(9):
            words.append(max(range(4), key=lambda word: case.p(sentence, [*words, word])))
        grams = {at: words[at : at + 4] for at in range(start, len(words) - 3)}
        repeats = [at for at in grams if any(grams[before] == grams[at] for before in range(start, at))]
        for place in {at + offset for at in repeats for offset in range(4)}:
            plain, counted = plain - (1 - case.p(sentence, words[: place + 1])).log(), counted + 1
    loss = Unlikelihood(sequences=1, prefix_tokens=2, continuation_tokens=9).loss(case.step)
    assert loss.counters["repeated"] == (counted, 18)
    assert_same(case.model, loss.total, plain)

    case.model.decoder.output.bias.data[END] = 20  # it now ends at once
    assert Unlikelihood(sequences=1).loss(case.step).total == 0


@pytest.mark.parametrize("kind", ["gru", "transformer"])
@torch.no_grad()
def test_samples_continue_a_prefix_and_come_from_the_teacher_or_a_mixture(kind):
    teacher = Case(kind, seed=1)
    case = Case(kind, teacher=teacher.model.decoder)

    def mixed(turn):
        return torch.multinomial(turn.logits.softmax(1) + turn.teacher_logits.softmax(1), 1)[:, 0]

    own = case.step.sample(max_tokens=2, k=2000, prefix=torch.tensor([9, 1]), teacher=True)
    drawn = list(map(tuple, own.ids(own.gold)))
    assert set(drawn[:2000]) == {(2, 3)}
    assert fit(Counter(drawn[2000:]), {(3, word): teacher.p(1, [3, word]).item() for word in range(4)}) > 1e-3
    own = case.step.roll_out(mixed, 1, k=2000)
    expected = {word: (case.p(1, [word]) + teacher.p(1, [word])).item() for word in range(4)}
    assert fit(Counter(ids[0] for ids in own.ids(own.gold)[2000:]), expected) > 1e-3


def test_the_output_weights_and_bad_ids():
    step = Case("gru").step
    logits = step.states(step.gold) @ step.output_weights.T
    torch.testing.assert_close(
        (step.logits(step.gold) - logits).std(0), torch.zeros(4).double()
    )  # only the bias is left
    for ids, origin in [([[1], []], None), ([[4]], [0]), ([[1]], [2]), ([[1]], None)]:
        with pytest.raises(ValueError, match=r"origin must|every id"):
            step.with_ids(ids, origin)


@each_kind
def test_spin(kind):
    frozen, spin = Case(kind, seed=1), example("spin", opponent="any", beta=0.3)
    same = Case(kind, seed=1, teacher=frozen.model.decoder)
    assert spin.loss(same.step).total.item() == pytest.approx(2 * math.log(2))

    case = Case(kind, teacher=frozen.model.decoder)
    torch.manual_seed(0)
    own = frozen.step.sample()

    def ratio(sentence, words):
        return case.log_p(sentence, words) - frozen.log_p(sentence, words).detach()

    margins = [ratio(at, [*GOLDS[at], END]) - ratio(at, drawn) for at, drawn in enumerate(own.ids(own.gold))]
    torch.manual_seed(0)
    assert_same(case.model, spin.loss(case.step).total, -sum((0.3 * margin).sigmoid().log() for margin in margins))


@each_kind
def test_ditto(kind):
    case, ditto, plain = Case(kind), example("ditto"), 0
    assert ditto.loss(case.step).total == Likelihood().loss(case.step).total
    for sentence, gold in enumerate(GOLDS):
        for end in range(len(gold) + 1, 3 * len(gold) + 1):
            p, q = (case.p(sentence, (gold * 3)[:stop]) for stop in (end, end - len(gold)))
            plain = plain - (1 - (p - 0.5 * q.detach()).abs()).log()
    step = replace(case.step, number=1)
    assert_same(case.model, ditto.loss(step).total, plain)
    case.model.decoder.output.weight.data.zero_()  # every copy now has the same probabilities
    assert example("ditto", decay=1).loss(step).total == 0


@each_kind
def test_interpolation_is_likelihood_while_all_words_are_gold(kind):
    case = Case(kind)
    assert_same(case.model, example("interpolation").loss(case.step).total, Likelihood().loss(case.step).total)


def test_interpolation_draws_each_word_from_its_mixture_given_the_words_so_far(monkeypatch):
    case, gold, drawn = Case("gru", [[2, 3]] * 4000), [2, 3], []
    monkeypatch.setattr(Step, "loss", lambda step, **_: drawn.extend(step.ids(step.gold)) or Loss(torch.zeros(())))
    example("interpolation", model_share=0.4, reward_share=0.4, temperature=0.7).loss(replace(case.step, epoch=1.5))
    vectors = case.step.vectors

    def conditional(prefix):
        model, wanted = next_word(case.model, prefix, case.z)[1:].softmax(0), gold[len(prefix)]
        return 0.3 * model + 0.3 * (vectors[1:] @ vectors[wanted] / 0.7).softmax(0) + 0.4 * torch.eye(4)[wanted, 1:]

    assert fit(Counter(tuple(ids[:-1]) for ids in drawn), enumerate_draws(2, 4, conditional)) > 1e-3


@pytest.mark.parametrize(("kind", "gamma", "floor"), [("gru", 1e-7, 0.2), ("lstm", 0.1, 0.3)])
def test_tailr_takes_its_authors_settings_for_the_task(kind, gamma, floor):
    step = (case := Case(kind)).step
    case.model.decoder.output.bias.data[END] = 30  # so that the words' weights fall to the floor
    assert TaiLr().loss(step).total == TaiLr(gamma, floor).loss(step).total != TaiLr(0.1, 0.1).loss(step).total
