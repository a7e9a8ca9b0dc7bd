"""The settings that make a strong baseline, each against a plain computation."""

import math
import os
import signal

import numpy as np
import pytest
import torch
from reference import CPU, batch_of, random_model, random_sentences, sentence_nll, step_of
from tasks import SCHEDULE, Meddling, task_of, train

from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.splits import SPLITS
from exposure_bias.data.vocabulary import END, Vocabulary
from exposure_bias.modeling.measures.nll import bound
from exposure_bias.modeling.methods.erpo import ERPO
from exposure_bias.modeling.methods.likelihood import Likelihood
from exposure_bias.modeling.methods.word_dropout import WordDropout
from exposure_bias.modeling.models.sentence import Gaussian
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.models.trained import Trained
from exposure_bias.modeling.training.averaging import WeightAverage
from exposure_bias.modeling.training.schedules import rate_factor
from exposure_bias.modeling.training.settings import RunSettings, TrainingSettings
from exposure_bias.modeling.training.update import update
from exposure_bias.stages.training import Materials, build_task


@pytest.mark.parametrize("tied", [False, True])
def test_the_fast_loss_is_exact_under_dropout(tied):
    """With z = 0 and few words, many sentences begin alike. Their masks differ, so they may not share states."""
    model, sentences = random_model(3, dropout=0.4, tied=tied).double(), random_sentences(25, symbols=3)
    decoder, z = model.decoder, torch.zeros(3).double()
    batch, step = step_of(model, sentences, z)
    decoder.seed_dropout(5)
    fast = step.loss(batch.words, batch.words).total

    decoder.seed_dropout(5)
    masks = [batch.padded(decoder.dropout(torch.ones(len(batch.words), size).double())) for size in (4, 5)]
    assert (decoder.dropout(torch.ones(100_000)) == 0).double().mean() == pytest.approx(0.4, abs=0.01)
    plain = 0
    for words, before, after in zip(sentences, *masks, strict=True):
        inputs = decoder.embedding(torch.tensor([END, *words])) * before[: len(words) + 1]
        outputs = decoder.gru(inputs, decoder.start(z)[None])[0] * after[: len(words) + 1]
        weight = decoder.embedding.weight if tied else decoder.output.weight
        logits = decoder.projection(outputs) @ weight.T + decoder.output.bias
        plain += torch.nn.functional.cross_entropy(logits, torch.tensor([*words, END]), reduction="sum")
    torch.testing.assert_close(fast, plain)
    parameters = list(model.parameters())
    torch.testing.assert_close(torch.autograd.grad(fast, parameters), torch.autograd.grad(plain, parameters))


def test_a_saved_model_keeps_its_tie_and_is_scored_without_dropout(tmp_path):
    model = random_model(dropout=0.5, tied=True)
    Trained(model, Vocabulary(list("abcde")), {}, 1).save(tmp_path)
    loaded = Trained.load(tmp_path, CPU).model
    assert loaded.decoder.output.weight is loaded.decoder.embedding.weight
    expected = sentence_nll(model, [2, 3], torch.zeros(3)).item()
    assert bound(loaded, Sentences.of([[2, 3]]), 0).nll.item() == pytest.approx(expected)


def test_samplers_and_a_methods_coins_leave_the_dropout_masks_alone(tmp_path):
    curves = [
        train(task_of(method, shape={"dropout": 0.3}), tmp_path).curve for method in (Likelihood(), WordDropout(1))
    ]
    assert curves[0] == curves[1] != train(task_of(Likelihood()), tmp_path).curve

    def drawn(dropout):
        _, step = step_of(random_model(dropout=dropout, scale=9), random_sentences(40))
        return torch.stack([step.draw_from_model(0.5), step.draw_from_reward(0.5, 0.4)])

    assert drawn(0.5).equal(drawn(0))


def test_the_embeddings_start_at_their_scale():
    vectors = torch.nn.functional.normalize(torch.randn(500, 4), dim=1)
    for start in ("center", "random"):
        model = random_model(500, embeddings=start, embedding_scale=0.3)
        model.initialize(vectors, torch.ones(500))
        weight = model.decoder.embedding.weight.detach()
        assert weight.std() == pytest.approx(0.3, rel=0.05)
        assert torch.allclose(weight, 0.6 * vectors) == (start == "center")


def after_each_step(task, act):
    step = task.optimizer.step
    task.optimizer.step = lambda *arguments: (step(*arguments), act())[0]


@pytest.mark.parametrize(("steps", "lag"), [(1, 0), (100, 4.7), (500, 23.8), (20_000, 332.3)])
def test_the_default_average_lags_by_a_twentieth_of_the_run_at_most(steps, lag):
    """A weight that equals the step's number shows the lag. It is (steps - 1) / 21, and in the end 0.997 / 0.003."""
    model = random_model().double()
    average = WeightAverage(model, TrainingSettings())
    average.weights, average.values = average.weights[:1], average.values[:1]
    for step in range(1, steps + 1):
        average.weights[0].data.fill_(step)
        average.update(step)
    assert steps - average.values[0].mean().item() == pytest.approx(lag, abs=0.1)


def test_the_average_of_the_weights_is_what_is_kept(tmp_path):
    task, seen = task_of(Likelihood()), []
    after_each_step(task, lambda: seen.append(task.model.decoder.output.bias.detach().clone()))
    history = train(task, tmp_path, SCHEDULE.overridden({"average": 0.8}))
    steps = history.curve[history.best]["step"]
    weights = 0.8 ** torch.arange(steps - 1, -1, -1)
    torch.testing.assert_close(
        task.model.decoder.output.bias.detach(), weights @ torch.stack(seen[:steps]) / weights.sum()
    )
    assert task.evaluate()["valid_nll"] == history.curve[history.best]["valid_nll"]

    plain = train(task_of(Likelihood()), tmp_path)  # training itself never sees the average
    assert [point["loss"] for point in plain.curve[:4]] == [point["loss"] for point in history.curve[:4]]


def test_all_of_them_together_resume_bit_for_bit(tmp_path):
    schedule = SCHEDULE.overridden({"average": 0.9, "schedule": "plateau", "warmup_steps": 12})
    settings = {"shape": {"dropout": 0.2, "tied": True}, "weight_decay": 0.1, "kl_warmup": 2, "free_bits": 1}
    whole, method = task_of(ERPO(0.05, 0.3), **settings), ERPO(0.05, 0.3)
    expected = train(whole, tmp_path, schedule)
    stopped = task_of(Meddling(method, 9, lambda _: os.kill(os.getpid(), signal.SIGTERM)), **settings)
    with pytest.raises(SystemExit):
        train(stopped, tmp_path, schedule)
    resumed = task_of(method, **settings)
    assert train(resumed, tmp_path, schedule).curve == expected.curve
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


def test_schedules():
    def factor(step, validation=(), **settings):
        return rate_factor(SCHEDULE.overridden(settings), step, 25, list(validation))

    assert [factor(step, warmup_steps=4) for step in (0, 2, 3, 50)] == [0.25, 0.75, 1, 1]
    assert [factor(step, schedule="cosine") for step in (0, 50, 100)] == pytest.approx([1, 0.5, 0])
    assert factor(9, [5, 4, 4.5, 4.2, 3], schedule="plateau") == 0.25
    assert factor(9, [5, 6]) == 1


def test_the_schedule_reaches_the_optimiser(tmp_path):
    task, rates = task_of(Likelihood()), []
    after_each_step(task, lambda: rates.append(task.optimizer.rate_factor))
    train(task, tmp_path, SCHEDULE.overridden({"warmup_steps": 4}))
    assert rates[:5] == pytest.approx([0.25, 0.5, 0.75, 1, 1])


def test_weight_decay_shrinks_a_weight_that_has_no_gradient():
    task = task_of(Likelihood(), weight_decay=0.5)
    task.train = Sentences.of([[2, 3]])
    before = task.model.decoder.embedding.weight[6].detach().clone()
    update(task, np.arange(1), 0, 0, seed=1, clip=5)
    torch.testing.assert_close(task.model.decoder.embedding.weight[6].detach(), before * (1 - 0.02 * 0.5))


def test_free_bits_spare_the_dimensions_below_their_share():
    mean = torch.tensor([[0.5, 3.0]], requires_grad=True)  # KLs of 0.125 and 4.5
    kl = Gaussian(mean, torch.zeros(1, 2)).kl(free_bits=2)
    assert kl.item() == 1 + 4.5
    assert torch.autograd.grad(kl, mean)[0].tolist() == [[0, 3]]


def test_the_kl_weight_rises_linearly_and_the_reported_nll_stays_the_bound():
    def loss(epoch, **settings):
        return next(task_of(Likelihood(), **settings).losses(np.arange(8), 0, epoch)).total.item()

    task = task_of(Likelihood())
    kl = task.model.posterior(batch_of(list(task.train)[:8])).kl().sum().item()
    assert [loss(0) - loss(epoch, kl_warmup=2) for epoch in (0, 0.5, 2, 3)] == pytest.approx(
        [kl, 0.75 * kl, 0, 0], abs=1e-4
    )
    assert task_of(Likelihood(), kl_warmup=2, free_bits=9).evaluate() == task.evaluate()


@pytest.mark.parametrize("fresh", [False, True])
def test_bso_as_its_authors_trained_it(fresh):
    text, words = Sentences.of(random_sentences(8)), Vocabulary(list("abcde"))
    corpus = Corpus(words, dict.fromkeys(SPLITS, Sentences(text.ids, text)), {"text": {"max_tokens": 6}}, words)
    settings = RunSettings(
        model=ModelSettings(kind="lstm", hidden=16, dropout=0.2, initialization="uniform"),
        training=TrainingSettings(optimizer="adagrad", learning_rate=0.02, output_learning_rate=0.2),
        method_name="bso",
        method={"last_beam": 3, "epochs_per_beam": 2, "bso_adagrad": "fresh" if fresh else "continued"},
        latent=False,
        seed=1,
    )
    task = build_task(settings, Materials(corpus), CPU)
    weights = torch.cat([weight.detach().flatten() for weight in task.model.parameters()])
    assert weights.abs().max() <= 0.1
    assert weights.std() == pytest.approx(0.1 / math.sqrt(3), rel=0.05)

    def summed_squares(epoch):
        update(task, np.arange(8), 0, epoch, seed=1, clip=0.01)
        return sum(state["sum"].sum().item() for state in task.optimizer.state.values()) / 0.01**2

    # Every step is clipped, and so adds 1. The beam grows at epoch 2, and not again.
    expected = [1, 2, 1, 2, 3] if fresh else [1, 2, 3, 4, 5]
    assert [summed_squares(epoch) for epoch in (0, 1, 2, 2.5, 4)] == pytest.approx(expected, rel=1e-3)
    assert task.method.clips_summed_gradient == fresh
