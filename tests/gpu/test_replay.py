"""Steps that are replayed from a CUDA graph, against the CPU's ordinary ones."""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pytest
import torch
from reference import CPU

from exposure_bias.commands.bench import rows, workload
from exposure_bias.data.corpus import Corpus, Sentences
from exposure_bias.data.splits import SPLITS
from exposure_bias.data.vocabulary import END
from exposure_bias.modeling.methods.likelihood import Likelihood
from exposure_bias.modeling.methods.raml import RAML
from exposure_bias.modeling.models.settings import ModelSettings
from exposure_bias.modeling.training import devices, replay
from exposure_bias.modeling.training.settings import RunSettings
from exposure_bias.modeling.training.update import update
from exposure_bias.stages import training

SIZE = 8
_WHOLE, VECTORS = workload.synthetic(50)
TEXT = Sentences.of([*(words for words in _WHOLE.splits["train"] if len(words) < 6), [5] * 9])
CORPUS = Corpus(_WHOLE.vocabulary, dict.fromkeys(SPLITS, TEXT), _WHOLE.facts)
METHODS = {
    "likelihood": {},
    "word_dropout": {"keep": 0.7},
    "scheduled_sampling": {"keep": 0.7},
    "raml": {"temperature": 0.2},
    "erpo": {"alpha": 0.05, "beta": 0.15},
}


def task_on(device, method="likelihood", latent=True, model=None, **more):
    settings = RunSettings(
        model=ModelSettings(hidden=16, **{"dropout": 0} | (model or {})),
        training=rows.TRAINING.overridden({"batch_size": SIZE, "precision": "float32", **more}),
        method_name=method,
        method=METHODS[method],
        latent=latent,
        seed=1,
    )
    return training.build_task(settings, training.Materials(CORPUS, VECTORS), device)


@pytest.fixture
def replayed(monkeypatch):
    """The sentences of each batch that was."""
    found, original = [], replay.Replay.gradient

    def gradient(self, indices, *others):
        found.append(indices)
        return original(self, indices, *others)

    monkeypatch.setattr(replay.Replay, "gradient", gradient)
    return found


@pytest.mark.parametrize(
    "settings",
    [
        {"latent": False},
        {"kl_warmup": 1, "free_bits": 0.5},
        {"model": {"tied": True}, "label_smoothing": 0.1},
    ],
)
def test_losses_gradients_and_counts_equal_the_cpus(device, replayed, settings):
    task, twin = (task_on(place, **settings) for place in (device, CPU))
    batches = np.split(np.arange(4 * SIZE - 3), [SIZE, 2 * SIZE - 3, 3 * SIZE - 3])  # the second is too small
    for step, indices in enumerate(batches):
        ours, theirs = (update(each, indices, step, step / 3, 1, 5) for each in (task, twin))
        assert ours.total.item() == pytest.approx(theirs.total.item(), rel=1e-4)
        assert list(map(float, ours.counters["gold_share"])) == list(map(float, theirs.counters["gold_share"]))
        for one, other in zip(task.model.parameters(), twin.model.parameters(), strict=True):
            assert (one.grad.cpu() - other.grad).norm() <= 1e-3 * other.grad.norm()
    assert len(replayed) == 3
    assert task.context.operations.total == twin.context.operations.total


def test_a_batch_that_does_not_fit_is_not_cut(device, replayed):
    indices = np.full(SIZE, len(TEXT) - 1)
    ours, theirs = (update(task_on(place), indices, 0, 0, 1, 5).total.item() for place in (device, CPU))
    assert (ours, replayed) == (pytest.approx(theirs, rel=1e-4), [])


@pytest.mark.parametrize("method", METHODS)
def test_a_step_depends_on_its_number_and_not_on_the_steps_before(device, replayed, method):
    """So a run that resumes, and records its graph anew, goes on as an unbroken one does."""

    def losses(steps):
        task = task_on(device, method, latent=False, model={"dropout": 0.3})
        task.optimizer.rate_factor = 0
        return [update(task, np.arange(SIZE), step, 0, 1, 5).total.item() for step in steps]

    first, second = losses([0, 1])
    assert losses([1]) == [second] != [first]
    assert len(replayed) == 3


@pytest.mark.parametrize("precision", ["float32", "bfloat16"])
@pytest.mark.parametrize("method", list(METHODS)[1:])
def test_draws_have_the_cpus_gold_share_and_loss(device, replayed, method, precision):
    def means(place):
        task, sums = task_on(place, method, latent=False, batch_size=1024, precision=precision), Counter()
        for step in range(3):
            loss = update(task, np.arange(1024), step, 0, 1, 5)
            same, read = map(float, loss.counters["gold_share"])
            sums.update(loss=loss.total.item(), same=same, read=read)
        return sums

    ours, theirs = means(device), means(CPU)
    assert len(replayed) == 3
    assert ours["read"] == theirs["read"]
    assert ours["same"] < 0.95 * ours["read"]
    assert ours["same"] == pytest.approx(theirs["same"], abs=3 * theirs["read"] ** 0.5)  # over four deviations
    assert ours["loss"] == pytest.approx(theirs["loss"], rel=0.01)


def test_a_users_subclass_and_a_decaying_rate_run_their_code_at_every_step(device, replayed):
    @dataclass(frozen=True)
    class Mine(Likelihood):
        pass

    task = task_on(device, "scheduled_sampling")
    for method in (replace(task.method, decay=1), Mine()):
        task.method = method
        update(task, np.arange(SIZE), 0, 0, 1, 5)
    assert replayed == []


def test_nearly_every_batch_fits_and_less_than_a_rectangle_is_filled():
    lengths = _WHOLE.splits["train"].lengths
    room, batches = replay.room_for(lengths, 64), np.random.default_rng(1).choice(lengths, (2000, 64))
    assert (np.sort(batches)[:, ::-1] <= room).all(1).mean() > 0.97
    assert room.sum() < 64 * room[0] / 2


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("temperature", [0.055, 0.068])
def test_the_noise_is_fine_enough_for_forty_thousand_unlikely_words(temperature):
    """Each of them wins about one draw in a million, which is near the resolution of float32."""
    (corpus, vectors), device = workload.synthetic(), devices.set_up("cuda", 1)
    task, text = rows.task_of("LM", corpus, vectors, device, "bfloat16", 16), corpus.splits["train"]
    task.method, indices, steps = RAML(temperature), np.arange(64), 2000
    counts = [update(task, indices, step, 0, 1, 5).counters["gold_share"] for step in range(steps)]
    drawn = sum(float(read - same) for same, read in counts)
    words = torch.tensor([word for sentence in text.first(64) for word in sentence])
    weights = (torch.from_numpy(vectors[words] @ vectors.T).double() / temperature).exp()
    weights[:, END] = 0
    expected = steps * float((1 - weights.gather(1, words[:, None])[:, 0] / weights.sum(1)).sum())
    assert drawn == pytest.approx(expected, abs=4 * expected**0.5 + 0.01 * expected)
