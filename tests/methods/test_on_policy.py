"""GRPO, expert iteration, DPO and optimal completion, against TRL, enumeration and closed forms."""

import itertools
import json
import math
from dataclasses import replace

import nltk
import pytest
import torch
import trl_cases
from pair_corpora import jsonl
from reference import random_sentences
from reference_pairs import KINDS, assert_same, log_p, pair_model, pair_step
from stand_in import DEVICE, stand_in

import exposure_bias
from exposure_bias.data.vocabulary import END, Vocabulary
from exposure_bias.modeling.methods.dpo import DPO
from exposure_bias.modeling.methods.expert_iteration import ExpertIteration
from exposure_bias.modeling.methods.grpo import GRPO
from exposure_bias.modeling.methods.ocd import OCD, nearest
from exposure_bias.modeling.methods.step import Step
from exposure_bias.modeling.models import transformer
from exposure_bias.project.params import load_settings
from exposure_bias.project.trainers import task_of
from exposure_bias.stages.questions import Study

INPUTS, GOLDS = [[3], [2, 3, 1]], [[2, 3], [4, 5, 2]]
TRL = json.loads(trl_cases.RECORDED.read_text())
each_kind = pytest.mark.parametrize("kind", KINDS)


def fix_draws(monkeypatch, draws, rewards=None):
    """`draws` are texts, or ids without the end symbol."""

    def sample(step, *_, k=1, **__):
        origin = [at // k for at in range(len(draws))]
        if isinstance(draws[0], str):
            return step.with_texts(draws, origin)
        return step.with_ids([[*ids, END] for ids in draws], origin)

    monkeypatch.setattr(Step, "sample", sample)
    if rewards:
        monkeypatch.setattr(Step, "rewards", lambda *_: list(rewards))


@pytest.fixture
def of_trl(scratch):
    """Its model, and a step on its prompts."""
    sides = zip(trl_cases.PROMPTS, trl_cases.CHOSEN, trl_cases.REJECTED, strict=True)
    records = [dict(zip(("prompt", "chosen", "rejected"), each, strict=True)) for each in sides]
    others = [{"prompt": "a" * n, "chosen": "b", "rejected": "c"} for n in range(1, 7)]
    source = {
        "train": jsonl("train", records * 7),
        "valid": jsonl("valid", others[:3]),
        "test": jsonl("test", others[3:]),
    }
    scratch.set(corpus={"task": "pairs", "source": source, "deduplicate": False}, rows={"dpo": {"method": "dpo"}})
    scratch.set(model={"pretrained": str(trl_cases.save(scratch / "model")), "prompt": "{input}"})
    model = exposure_bias.load("dpo", trained=False)
    return model.module.train().decoder._whole[0], model._task.step_of(torch.arange(3).numpy(), 0, 0)


@pytest.mark.parametrize("case", trl_cases.GRPO)
def test_grpo_has_trls_loss_and_gradient_over_two_updates(of_trl, case, monkeypatch):
    (model, step), settings = of_trl, trl_cases.GRPO[case][0]
    fix_draws(monkeypatch, trl_cases.DRAWS, list(map(trl_cases.reward, trl_cases.DRAWS)))
    trl_cases.move(model, 0)
    losses = GRPO("exact", trl_cases.SAMPLES, updates=2, max_tokens=trl_cases.LIMIT, **settings).losses(step)
    for turn, (loss, expected) in enumerate(zip(losses, TRL[case], strict=True), 1):
        assert trl_cases.values(model, loss.total / 3) == pytest.approx(expected, rel=1e-3, abs=1e-5)
        trl_cases.move(model, turn)


def test_dpo_has_trls_loss_and_gradient(of_trl):
    model, step = of_trl
    assert TRL["dpo"][0][0] == pytest.approx(math.log(2))
    for turn, expected in enumerate(TRL["dpo"]):
        assert trl_cases.values(model, DPO(0.5).loss(step).total / 3) == pytest.approx(expected, rel=1e-3, abs=1e-5)
        trl_cases.move(model, turn)


def step_with(kind, **settings):
    model, words = pair_model(kind, **settings), Vocabulary(list("abcd"))
    run = {"vocabulary": words, "input_vocabulary": words, "max_tokens": 4}
    return model, pair_step(model, INPUTS, GOLDS, initial=lambda: pair_model(kind, **settings).eval().decoder, **run)


@each_kind
def test_rloo_is_reinforce_with_the_others_mean_whatever_the_dropout_and_equal_rewards_add_nothing(kind, monkeypatch):
    monkeypatch.setitem(transformer.UNITS_AT_ONCE, "cpu", 300)
    model, step = step_with(kind, dropout=0.5)
    fix_draws(monkeypatch, draws := [[2], [3, 4], [], [5], [2, 2], [3]], [0.1, 0.1, 0.1, 1.5, 0, 0])
    first, second = GRPO("exact", 3, 2, kl=1, scale=False, leave_one_out=True, average="none").losses(step)
    assert [float(each.counters["kl"][0].detach()) for each in (first, second)] == pytest.approx([0, 0], abs=1e-12)
    assert (first.counters["no_signal"], first.counters["length"]) == ((1, 2), (13, 6))
    assert model.decoder.drops_out
    model.eval()
    plain = (
        -sum(a * log_p(model, INPUTS[1], [*ids, END]) for a, ids in zip((1.5, -0.75, -0.75), draws[3:], strict=True))
        / 3
    )
    assert_same(model, second.total - second.total.detach(), plain - plain.detach())


@pytest.mark.parametrize("method", [GRPO("exact", 3), ExpertIteration("exact", 3)], ids=["grpo", "expert"])
def test_no_reward_gives_no_gradient(method, monkeypatch):
    model, step = step_with("transformer")
    fix_draws(monkeypatch, [[2], [3, 4], []] * 2, [0, 0, 0, -0.7, -0.7, -0.7])
    method.loss(step).total.backward()
    assert not any(weight.grad is not None and weight.grad.any() for weight in model.parameters())


@each_kind
def test_expert_iteration_is_likelihood_of_the_best_distinct_draws(kind, monkeypatch):
    model, step = step_with(kind)
    fix_draws(monkeypatch, [GOLDS[0], [2], GOLDS[0], [3], [], GOLDS[1]])
    assert_same(model, ExpertIteration("exact", 3).loss(step).total, step.loss(step.gold, step.gold).total)
    fix_draws(monkeypatch, [[2], [2], [3], [4], [5], []], [1, 1, 1, 0, 0, 0])
    plain = -sum(log_p(model, INPUTS[0], [word, END]) for word in (2, 3)) / 2
    assert_same(model, ExpertIteration("exact", 3).loss(step).total, plain)


def best_next(prefix, reference):
    """By enumeration of every way to go on."""
    endings = [ending for size in range(len(reference) + 1) for ending in itertools.product((1, 2, 3), repeat=size)]
    distances = {ending: nltk.edit_distance([*prefix, *ending], reference) for ending in endings}
    return {(*ending, END)[0] for ending, distance in distances.items() if distance == min(distances.values())}


def test_the_targets_of_ocd_are_those_of_enumeration():
    draws, references = (
        [[1 + word % 3 for word in ids][:most] for ids in random_sentences(40, seed=most)] for most in (5, 3)
    )
    drawn, wanted = (
        torch.nn.utils.rnn.pad_sequence([torch.tensor([*ids, END]) for ids in side], True)
        for side in (draws, references)
    )
    found = nearest(drawn, wanted, torch.tensor([len(ids) + 1 for ids in references]))
    for row, (draw, reference) in enumerate(zip(draws, references, strict=True)):
        for length in range(len(draw) + 1):
            assert set(wanted[row][found[row, length]].tolist()) == best_next(draw[:length], reference)


@each_kind
def test_ocd_is_likelihood_on_the_gold_prefix_and_weights_each_best_token_alike(kind, monkeypatch):
    model = pair_model(kind)
    step = pair_step(model, INPUTS, GOLDS, label_smoothing=0.1)
    fix_draws(monkeypatch, GOLDS)
    assert_same(model, OCD().loss(step).total, step.loss(step.gold, step.gold).total)
    fix_draws(monkeypatch, [draw := [1, 3, 3]])
    plain = 0
    for length in range(4):
        best, before = best_next(draw[:length], [2, 2, 3]), log_p(model, INPUTS[0], draw[:length])
        plain -= sum(log_p(model, INPUTS[0], [*draw[:length], word]) - before for word in best) / len(best)
    assert_same(model, OCD().loss(pair_step(model, INPUTS[:1], [[2, 2, 3]])).total, plain)


@each_kind
def test_a_frozen_model_scores_and_searches_and_a_snapshot_lags(kind):
    model, step = step_with(kind)
    before, found = step.log_probs(step.gold, step.gold).detach(), step.beam(2)
    step.snapshot("copy")
    weight = model.decoder.output.bias.data
    weight[2] += 4
    for frozen in (step.by(None), step.by("copy")):
        torch.testing.assert_close(frozen.log_probs(step.gold, step.gold), before)
        assert not frozen.logits(step.gold).requires_grad
        assert (own := frozen.beam(2)).gold.equal(found.gold) and own.logits(own.gold).requires_grad
    later = replace(step, number=1)
    for _ in range(2):  # as for the parts of one step
        later.snapshot("copy", share=0.25)
    weight[2] -= 3
    torch.testing.assert_close(later.by("copy").logits(step.gold), later.logits(step.gold).detach())


@each_kind
def test_a_beam_of_the_same_length(kind):
    own = step_with(kind)[1].beam(2, same_length=True)
    assert [len(ids) for ids in own.ids(own.gold)] == [3, 3, 4, 4]


@pytest.mark.parametrize("method", [OCD(0), DPO()], ids=["ocd", "dpo"])
def test_the_methods_for_pairs_give_the_same_loss_on_the_stand_in_for_a_gpu(method, scratch):
    source = jsonl("sums", ({"prompt": f"{n} + 1", "chosen": f"{n + 1}", "rejected": f"{n}"} for n in range(40)))
    scratch.set(corpus={"task": "pairs", "source": source, "characters": True}, model={"hidden": 16, "heads": 2})
    scratch.rows(lm={"method": "likelihood"})

    def loss_on(device):
        task = task_of(study := Study(load_settings()), study.train(study.settings.rows["lm"], 1), device)
        return method.loss(task.step_of(torch.arange(8).numpy(), 0, 0)).total.item()

    expected = loss_on(torch.device("cpu"))
    with stand_in():
        assert loss_on(DEVICE) == pytest.approx(expected, rel=1e-4)
