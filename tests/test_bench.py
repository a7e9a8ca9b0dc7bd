import json

import numpy as np
import pytest
import torch
from reference import CPU
from texts import prose, sentences, write_pairs

from exposure_bias.base.errors import UserError
from exposure_bias.commands.bench import (
    command,
    measure,
    pairs,
    translators,
    trial,
    trl,
    workload,
    yardsticks,
)
from exposure_bias.data.corpus import Sentences
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.stages.schmidt2019.published import TABLE_1
from exposure_bias.store.manifests import Manifest

SETTING = {"device": "cpu", "threads": 1, "corpus": "synthetic", "precision": "float32", "words": 50}


def test_every_entry_is_timed_and_the_ratios_follow_from_the_rates(monkeypatch):
    result = measure.measure(*workload.synthetic(50), CPU, "float32", rounds=1, warm_up=1, hidden=8, compiled=False)
    rates = json.loads(json.dumps(result))["tokens_per_second"]
    assert set(rates) >= {"limit", "plain", "seq2seq", "BSO", "ConBSO", *TABLE_1}
    assert result["time_over_likelihood"]["OURS"] == rates["VAE"] / rates["OURS"]
    assert result["time_over_likelihood"]["BSO"] == rates["seq2seq"] / rates["BSO"]
    assert result["tokens_per_sentence"] == pytest.approx(13, abs=0.3)
    assert "OURS-DET" in command.table(result | SETTING)


def test_the_peers_compute_the_same_loss():
    tensors = torch.randn(9, 4), torch.randn(30, 4), torch.randn(30), torch.arange(9)
    for loss in yardsticks.linear_cross_entropies(torch.float32).values():
        torch.testing.assert_close(loss(*tensors), yardsticks.cross_entropy(torch.float32, *tensors))


def test_a_trial_trains_every_method_from_the_start():
    data = workload.synthetic(50)
    result = trial.trial(*data, CPU, "float32", steps=4, hidden=8)
    for run in result["runs"].values():
        assert list(run["valid_nll"]) == ["0", "2", "4"]
        assert run["valid_nll"]["4"] < run["valid_nll"]["0"]
    assert result["runs"]["WDROP-0.9"]["gold_share"] == pytest.approx(0.9, abs=0.03)
    assert "NLL at 4" in command.table(result | SETTING)
    with pytest.raises(UserError, match="312 steps at most"):
        trial.trial(*data, CPU, "float32", steps=313)


@pytest.mark.parametrize(("longest", "mean"), [(50, 13), (10, 5.5)])
def test_batches_of_longer_text_are_brought_to_the_papers_length(longest, mean):
    text = Sentences.of([2] * length for length in range(longest))
    assert text.lengths[workload.batches(text, 200, 64)].mean() == pytest.approx(mean, abs=0.4)


def test_the_synthetic_vectors_have_the_stated_gold_share():
    _, vectors = workload.synthetic()
    shares = 1 / np.exp((vectors[2:202] @ vectors[1:].T - 1) / 0.073).sum(1)
    assert shares.mean() == pytest.approx(0.87, abs=0.01)


@pytest.mark.slow
def test_real_text_is_prepared_or_taken_from_a_project(tmp_path):
    (tmp_path / "book.txt").write_text(prose(sentences(400)))
    corpus, vectors = workload.real(str(tmp_path / "book.txt"))
    assert vectors.shape == (len(corpus.vocabulary), 100)

    corpus.save(tmp_path / "data/corpus-1")
    Manifest("data/vectors-2", "normalize", {}, {"corpus": "data/corpus-1"}, "").write(tmp_path / "data/vectors-2")
    np.save(tmp_path / "data/vectors-2/vectors.npy", vectors)
    again, same = workload.real(str(tmp_path / "data/vectors-2"))
    assert again.vocabulary.words == corpus.vocabulary.words
    assert (same == vectors).all()


@pytest.mark.slow
@pytest.mark.longest
def test_the_peers_on_pairs_are_our_model(scratch):
    """With our weights they have our loss and our outputs, so their times are those of the same work."""
    scratch.set(corpus={"task": "pairs", "source": write_pairs(scratch.folder, train=200, valid=2, test=6)})
    scratch.set(
        model={"kind": "transformer", "hidden": 32, "layers": 1, "tied": True}, training={"learning_rate": 0.01}
    )
    scratch.set(vectors={"source": "word2vec", "dimensions": 8, "epochs": 1})
    result = pairs.measure(scratch.folder, None, CPU, "float32", rounds=1, warm_up=60)
    assert set(result["tokens_per_second"]) == {*pairs.METHODS, "limit", "plain", "transformers"}
    for each in result["decoding"].values():
        assert each["tokens_per_output"] > 3
        assert each["same_as_ours"] >= 5 / 6  # their rules for when a search stops differ
    assert "A beam of 5" in command.table(result | SETTING)

    task = pairs.Ours(CPU, "float32").task
    batch = Batch.of(task.train, np.arange(5), CPU)
    expected, read = task.step_on(batch, None, 0, 0).logits(batch.words), batch.padded(batch.shifted(batch.words))
    for peer in (translators.Plain(task), translators.Library(task)):
        logits = peer.logits(batch.inputs.padded(batch.inputs.words), batch.inputs.padding(), read, batch)
        torch.testing.assert_close(logits, expected, rtol=1e-4, atol=1e-4)


def test_a_toolkit_that_does_not_run_is_refused_before_any_training(tmp_path):
    python = tmp_path / "python"
    with pytest.raises(UserError, match="there is no"):
        pairs.measure(tmp_path, python, CPU, "float32", rounds=1)
    python.write_text("#!/bin/sh\necho No module named aiohttp; exit 1\n")
    python.chmod(0o700)
    with pytest.raises(UserError, match=r"pip install eole aiohttp`\. It printed:\nNo module named aiohttp"):
        pairs.measure(tmp_path, python, CPU, "float32", rounds=1)


def test_each_way_of_trl_takes_a_step_of_our_size_and_the_table_gives_medians():
    for row, size in {"lora": 8, "grpo": 16, "dpo": 4}.items():
        for way in trl.ways_of_trl(row, CPU, "float32", 2).values():
            assert way["per_device_train_batch_size"] * way.get("gradient_accumulation_steps", 1) == size
    seconds, peaks = {"ours": [1, 2, 4], "TRL": [9, 4, 12]}, {"ours": 1e9, "TRL": 2e9}
    line = trl.table({"against_trl": {"dpo": {"seconds": seconds, "peak_bytes": peaks, "way_of_trl": "padded"}}})[1]
    assert " ".join(line.split()) == "dpo 9.00 (4.00 to 12.00) 2.00 (1.00 to 4.00) 3.00 (2.00 to 9.00) 2.00 1.00 padded"
