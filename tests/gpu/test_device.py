"""Training on a device against the CPU, under the settings of a real job."""

import copy
from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from reference import CPU, enumerate_draws, equation_12, fit, next_word, random_model, random_reward, step_of

from exposure_bias.commands.bench import rows, workload
from exposure_bias.modeling.kernels import products
from exposure_bias.modeling.kernels.projection import Projection
from exposure_bias.modeling.search import gumbel
from exposure_bias.modeling.search.reward import WordReward
from exposure_bias.modeling.training.update import update

WORDS, HIDDEN = 1000, 32  # with the two symbols, no multiple of 8
DATA = workload.synthetic(WORDS)
BATCHES = np.flatnonzero(DATA[0].splits["train"].lengths < 12)[:48].reshape(3, 16)  # the stand-in is slow on long ones
GOLD, OTHER, COPIES = [2, 4, 1], [3], 6000


def losses(task):
    return [update(task, indices, step, 0, 1, 5).total.item() for step, indices in enumerate(BATCHES)]


@pytest.mark.parametrize(
    ("label", "precision", "tolerance"),
    [("LM", "float32", 1e-4), ("VAE", "float32", 1e-4), *((label, "bfloat16", 3e-3) for label in ("LM", *rows.LATER))],
)
def test_losses_and_gradients_equal_the_cpus(device, label, precision, tolerance):
    task, twin = (rows.task_of(label, *DATA, *place, HIDDEN) for place in ((device, precision), (CPU, "float32")))
    assert losses(task) == pytest.approx(losses(twin), rel=tolerance, abs=0.05)
    for ours, theirs in zip(task.model.parameters(), twin.model.parameters(), strict=True):
        ours, theirs = ours.grad.cpu(), theirs.grad
        assert (ours - theirs).norm() <= 30 * tolerance * theirs.norm()


@pytest.mark.parametrize("label", ["WDROP-0.9", "SS-0.90", "RAML", "OURS"])
def test_methods_that_draw_words_have_about_the_cpus_loss_and_repeat_themselves(device, label):
    first, again, twin = (
        losses(rows.task_of(label, *DATA, place, "bfloat16", HIDDEN)) for place in (device, device, CPU)
    )
    assert first == again
    assert sum(first) == pytest.approx(sum(twin), rel=0.02)


@pytest.mark.parametrize("label", rows.SYSTEMS)
def test_the_systems_of_table_2_equal_the_cpus(device, label):
    task, twin = (rows.system_task(label, DATA[0], HIDDEN, place, dropout=0) for place in (device, CPU))
    ours, theirs = (update(each, BATCHES[0], 0, 0, 1, 5).total.item() for each in (task, twin))
    assert ours == pytest.approx(theirs, rel=1e-3)
    for ours, theirs in zip(
        task.model.decoder.encoder.parameters(), twin.model.decoder.encoder.parameters(), strict=True
    ):
        assert (ours.grad.cpu() - theirs.grad).norm() <= 0.02 * theirs.grad.norm()


@pytest.mark.parametrize(("precision", "tolerance"), [("float32", 1e-4), ("bfloat16", 5e-3)])
@pytest.mark.parametrize("label", ["TRANSFORMER", "LORA", "PAIRS"])
def test_a_transformer_equals_the_cpus_with_and_without_autocast(device, monkeypatch, label, precision, tolerance):
    places = (device, precision), (CPU, "float32")
    task, twin = (rows.transformer_task(label, *DATA, *place, HIDDEN) for place in places)
    types, project = set(), Projection.__call__

    def noted(output):
        if output.requires_grad and not output.is_cpu:
            types.add(output.dtype)
        return output

    monkeypatch.setattr(Projection, "__call__", lambda *given, **options: noted(project(*given, **options)))
    for layer in task.model.modules():
        if type(layer) in (torch.nn.Linear, products.Linear):
            layer.register_forward_hook(lambda _, inputs, output: noted(output))
    ours, theirs = (update(each, BATCHES[0], 0, 0, 1, 5).total.item() for each in (task, twin))
    assert ours == pytest.approx(theirs, rel=tolerance)
    assert types == {getattr(torch, precision)}
    ours, theirs = (
        torch.cat([weight.grad.cpu().flatten() for weight in each.model.parameters() if weight.grad is not None])
        for each in (task, twin)
    )
    assert (ours - theirs).norm() <= 20 * tolerance * theirs.norm()


@pytest.mark.parametrize("label", ["TRANSFORMER", "PAIRS-SS", "PAIRS-MRT", "PAIRS-BSO"])
def test_a_transformers_step_repeats_itself_and_has_about_the_cpus_loss(device, label):
    def step(place):
        task = rows.transformer_task(label, *DATA, place, "bfloat16" if place is device else "float32", HIDDEN)
        task.context = replace(task.context, max_tokens=5)
        loss = update(task, BATCHES[0], 0, 0, 1, 5).total.item()
        return loss, torch.cat([weight.detach().cpu().flatten() for weight in task.model.parameters()])

    first, again, twin = map(step, (device, device, CPU))
    assert first[1].equal(again[1])
    assert first[0] == pytest.approx(twin[0], rel=0.1)


def test_a_beam_finds_what_it_finds_on_the_cpu(device):
    def found(place):
        task = rows.transformer_task("PAIRS", *DATA, place, "float32", HIDDEN)
        step = task.step_of(BATCHES[0][:4], 0, 0).beam(3, 5)
        return step.ids(step.gold)

    assert found(device) == found(CPU)


@pytest.mark.parametrize(("precision", "share"), [("float32", 1), ("bfloat16", 0.75)])
def test_a_llama_draws_what_it_draws_on_the_cpu(device, precision, share):
    def drawn(place, precision):
        step = rows.transformer_task("LORA", *DATA, place, precision, HIDDEN).step_of(BATCHES[0], 0, 0)
        step = step.sample(temperature=0, max_tokens=5, prefix=2)
        return step.ids(step.gold)

    ours, theirs = drawn(device, precision), drawn(CPU, "float32")
    assert np.mean([one == other for one, other in zip(ours, theirs, strict=True)]) >= share


def test_the_encoder_has_dropout_between_its_layers(device):
    model = rows.system_task("seq2seq", DATA[0], HIDDEN, device, dropout=0.5).model.decoder
    inputs = torch.randn(2, 3, HIDDEN).to(device)
    assert not model._layer_by_layer(inputs).equal(model._layer_by_layer(inputs))
    assert model.eval()._layer_by_layer(inputs).equal(model._layer_by_layer(inputs))


def drawn_by(draw, model, reward, device):
    torch.manual_seed(1)
    there = copy.deepcopy(model).to(device), WordReward(reward.vectors.to(device), reward.share)
    batch, step = step_of(there[0], [OTHER, GOLD] * COPIES, torch.zeros(3, device=device), there[1])
    return Counter(map(tuple, batch.padded(draw(step))[1::2, :3].tolist()))


@pytest.mark.parametrize(("scores_at_once", "precision"), [(20_000, torch.float32), (1 << 26, torch.bfloat16)])
@pytest.mark.parametrize(("alpha", "beta"), [(0, 0.5), (0.1, 0.5), (0.5, 0.4)])
def test_raml_and_erpo_are_exact(device, monkeypatch, alpha, beta, scores_at_once, precision):
    monkeypatch.setattr(gumbel, "SCORES_AT_ONCE", scores_at_once)
    model, reward = random_model(5, scale=4), random_reward(5)
    model.decoder.output.precision = precision
    drawn = drawn_by(lambda step: step.draw_from_reward(alpha + beta, alpha), model, reward, device)
    assert fit(drawn, equation_12(model, reward.vectors, GOLD, torch.zeros(3), alpha, beta)) > 1e-3


def test_scheduled_sampling_is_exact(device):
    model = random_model(5, scale=4)

    def conditional(prefix):
        return 0.4 * next_word(model, prefix, torch.zeros(3))[1:].softmax(0) + 0.6 * torch.eye(5)[GOLD[len(prefix)], 1:]

    drawn = drawn_by(lambda step: step.draw_from_model(0.4), model, random_reward(5), device)
    assert fit(drawn, enumerate_draws(3, 5, conditional)) > 1e-3
