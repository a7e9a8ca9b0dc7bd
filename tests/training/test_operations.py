"""The count of operations, against PyTorch's own counter."""

import pytest
import torch
from pretrained_models import fetched, save_encoder_decoder, save_model
from reference import step_of
from reference_pairs import pair_model, pair_step
from tasks import SCHEDULE, task_of, train
from torch.utils.flop_counter import FlopCounterMode

from exposure_bias.modeling.methods.likelihood import Likelihood
from exposure_bias.modeling.models.build import build_model
from exposure_bias.modeling.models.settings import ModelSettings

INPUTS, OUTPUTS = ([[1 + (at + row) % 5 for at in range(length)] for row in range(32)] for length in (9, 5))


def both_counts(step, work):
    with FlopCounterMode(display=False) as counter:
        work(step)
    return step._run.operations.total, counter.get_total_flops()


def learn(step):
    step.loss(step.gold, step.gold).total.backward()


def model_of(kind, folder):
    if kind in ("lstm", "transformer", "causal"):
        return pair_model(kind, 200, hidden=64)
    saved = (
        save_model(folder / "model", "llama", hidden_size=64, num_hidden_layers=6)
        if kind == "lora"
        else save_encoder_decoder(folder / "model", kind)
    )
    settings = ModelSettings(kind="transformer", pretrained="model", lora={"rank": 2} if kind == "lora" else None)
    return build_model(0, 0, settings, False, fetched(saved, folder / "fetched", for_pairs=True)).double()


@pytest.mark.parametrize("kind", ["lstm", "transformer", "causal", "lora", "t5", "bart"])
def test_a_training_step_on_pairs(kind, tmp_path):
    # A pretrained causal model computes only once what its prompts begin with, and the count makes no such allowance.
    inputs = [[2 + row, *ids[1:]] for row, ids in enumerate(INPUTS)] if kind == "lora" else INPUTS
    ours, theirs = both_counts(pair_step(model_of(kind, tmp_path), inputs, OUTPUTS), learn)
    # At 16 units the products of attention tell, and with LoRA it does that the first layer's input needs no gradient.
    assert ours == pytest.approx(theirs, rel=0.2 if kind in ("t5", "bart", "lora") else 0.05)


def test_a_training_step_of_the_gru():
    model = build_model(200, 64, ModelSettings(hidden=64, code=2, dropout=0.1), False).double()
    ours, theirs = both_counts(step_of(model, INPUTS, torch.zeros(2).double())[1], learn)
    assert ours == pytest.approx(theirs, rel=0.2)  # it need not multiply a repeated word's embedding again


@pytest.mark.parametrize("kind", ["transformer", "causal"])
def test_draws_and_teachers_count(kind):
    model, teacher = (pair_model(kind, 200, hidden=hidden) for hidden in (64, 128))
    for work in (lambda step: step.sample(max_tokens=6, k=4), lambda step: step.teacher_logits(step.gold)):
        ours, theirs = both_counts(pair_step(model, INPUTS, OUTPUTS, teacher=teacher.decoder), work)
        assert ours == pytest.approx(theirs, rel=0.05)


def test_a_budget_of_operations_stops_the_run_at_the_first_step_that_reaches_it(tmp_path):
    schedule = SCHEDULE.overridden({"patience": None})
    whole, three = (train(task_of(Likelihood()), tmp_path, schedule.overridden({"max_steps": n})) for n in (9, 3))
    for budget, steps in ((three.operations, 3), (three.operations + 1, 4)):
        history = train(task_of(Likelihood()), tmp_path, schedule.overridden({"max_operations": budget}))
        assert history.step == history.curve[-1]["step"] == steps
    assert 2 < whole.operations / three.operations < 4
