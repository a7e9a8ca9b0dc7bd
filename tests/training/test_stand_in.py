"""The GPU's branches, on a device that stands in for one. tests/gpu has the tests that a real GPU runs too."""

import os
import subprocess
import sys

import numpy as np
import pytest
import torch
from stand_in import DEVICE, stand_in
from texts import ROOT

from exposure_bias.base.errors import UserError
from exposure_bias.commands.bench import gpu_check, rows, workload
from exposure_bias.modeling.kernels import output, runtime
from exposure_bias.modeling.methods import step
from exposure_bias.modeling.training import devices
from exposure_bias.modeling.training.optimizers import Optimizer
from exposure_bias.modeling.training.update import update

DATA = workload.synthetic(100)


def test_it_counts_reads_and_writes():
    with stand_in() as counts:
        values = torch.arange(4.0, device=DEVICE)
        assert ((values[1:] * 2).sum().item(), counts.host_reads, counts.host_writes) == (12, 1, 0)
        values[torch.tensor([0, 2])] = values[:2].clone()
        assert (values.tolist(), counts.host_reads, counts.host_writes) == ([0, 1, 1, 3], 2, 1)


def test_it_catches_a_planted_read_in_a_replayed_step(monkeypatch):
    monkeypatch.setattr(step.Step, "coins", lambda self, keep: self.gold > self.gold.min().item())
    with stand_in(), pytest.raises(RuntimeError, match="A CUDA graph can neither"):
        update(rows.task_of("WDROP-0.9", *DATA, DEVICE, "float32", 8), np.arange(64), 0, 0, 1, 5)


def test_it_catches_a_planted_mix_of_devices(monkeypatch):
    monkeypatch.setattr(step.Step, "coins", lambda self, keep: torch.rand(self.gold.shape) < keep)
    with stand_in(), pytest.raises(RuntimeError, match="same device"):
        update(rows.task_of("WDROP-0.9", *DATA, DEVICE, "float32", 8), np.arange(8), 0, 0, 1, 5)


@pytest.mark.parametrize("label", [*rows.REPRESENTATIVE, *rows.SYSTEMS, "TRANSFORMER", "PAIRS", "PAIRS-SS"])
def test_no_step_waits_for_the_device(label):
    short = np.flatnonzero(DATA[0].splits["train"].lengths < 7)[:16]
    with stand_in() as counts:
        if label in rows.SYSTEMS:
            task = rows.system_task(label, DATA[0], 16, DEVICE)
        else:
            make = rows.task_of if label in rows.REPRESENTATIVE else rows.transformer_task
            task = make(label, *DATA, DEVICE, "bfloat16", 16)
        for number in range(2):  # a run's first step may
            counts.host_reads = 0
            update(task, short, number, 0, 1, 5)
    assert counts.host_reads == 0


def test_only_attentions_backward_pass_is_strictly_deterministic():
    modes, values = [], torch.ones(1, 1, 2, 8, requires_grad=True)
    attended = torch.nn.functional.scaled_dot_product_attention(values, values, values)
    loss = attended.sum()
    try:
        devices.make_deterministic()
        runtime.make_attention_deterministic(loss)
        for node in (loss.grad_fn, attended.grad_fn):
            node.register_prehook(lambda _: modes.append(torch.get_deterministic_debug_mode()))
        loss.backward()
        assert [*modes, torch.get_deterministic_debug_mode()] == [1, 2, 1]
    finally:
        torch.set_deterministic_debug_mode("default")


def test_bfloat16_products_have_a_width_that_suits_cublas(monkeypatch):
    widths, linear = [], output.linear
    monkeypatch.setattr(output, "linear", lambda *tensors: widths.extend(tensors[1].shape) or linear(*tensors))
    with stand_in():
        update(rows.task_of("SS-0.90", *DATA, DEVICE, "bfloat16", 8), np.arange(8), 0, 0, 1, 5)
    assert set(widths) == {8, 128}


@pytest.mark.parametrize(("cuda", "cause"), [(None, "built without CUDA"), ("13.0", "CUDA 13.0, which the driver")])
def test_auto_never_falls_to_the_cpu_beside_a_gpu(monkeypatch, cuda, cause):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setattr(torch.version, "cuda", cuda)
    with pytest.raises(UserError, match=f"{cause}.*training.device: cpu"):
        devices.choose("auto")
    assert devices.choose("cpu").type == "cpu"


def test_gpu_check_compares_each_method_with_the_cpu():
    check = gpu_check.Check("cpu", steps=20, compared=2, words=50, hidden=8)
    losses, learnt = gpu_check._against_the_cpu(check, "LM", torch.device("cpu"))
    assert learnt
    assert losses[::2] == pytest.approx(losses[1::2], rel=gpu_check.ROUNDING)


@pytest.mark.slow
@pytest.mark.longest
def test_the_cpu_form_of_gpu_check_needs_none_of_the_workflows_libraries(tmp_path):
    for name in ("snakemake", "dvc", "gensim", "nltk", "chardet", "smart_open", "sentencex", "ruamel"):
        (tmp_path / f"{name}.py").write_text("raise ImportError")
    program = """
import gpu.test_device
from exposure_bias.commands import cli
from exposure_bias.commands.bench import gpu_check
print(*gpu_check.report(gpu_check.Check("cpu", steps=20, jobs=2, compared=2, timed=2, words=50, hidden=8)), sep="\\n")
"""
    environment = os.environ | {"PYTHONPATH": f"{tmp_path}:{ROOT}/src:{ROOT}/tests", "OMP_NUM_THREADS": "1"}
    text = subprocess.check_output([sys.executable, "-c", program], env=environment, text=True)
    assert text.count("| passed |") == len(gpu_check.LABELS)
    assert "killed and resumed, bit for bit" in text
    assert "Hours of training" in text


@pytest.mark.parametrize("label", ["LM", "DISTILLATION"])
def test_gpu_check_notices_a_model_that_does_not_learn(monkeypatch, label):
    monkeypatch.setattr(Optimizer, "step", lambda *_: 0)
    check = gpu_check.Check("cpu", steps=4, compared=2, words=50, hidden=8)
    assert not gpu_check._against_the_cpu(check, label, torch.device("cpu"))[1]


@pytest.mark.slow
def test_gpu_check_allows_for_other_draws_of_mrt(monkeypatch):
    losses = []
    for seed in (1, 2, 3):
        monkeypatch.setattr(gpu_check, "SEED", seed)
        losses.append(gpu_check._train(gpu_check.Check().task("PAIRS-MRT", torch.device("cpu"), "float32"), range(5)))
    assert 0 < max(losses) / min(losses) - 1 < gpu_check.DRAWING["PAIRS-MRT"]


def test_the_estimate_of_hours():
    assert gpu_check.hours({"a": 880_000 / 360, "b": 880_000 / 720}) == pytest.approx(3 + 6)
