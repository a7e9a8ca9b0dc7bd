"""The GPU's branches, on a device that stands in for one. tests/gpu has the tests that a real GPU runs too."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from pretrained_models import save_model
from projects import ORDERING
from texts import ROOT, prose, sentences

from exposure_bias.base.errors import UserError
from exposure_bias.commands.bench import gpu_check, launches, packing, rows, workload
from exposure_bias.commands.bench.stand_in import DEVICE, SORT, stand_in
from exposure_bias.modeling.kernels import output, runtime
from exposure_bias.modeling.kernels.batches import Batch
from exposure_bias.modeling.methods import step
from exposure_bias.modeling.search.gumbel import GumbelSampler
from exposure_bias.modeling.training import devices
from exposure_bias.modeling.training.optimizers import Optimizer
from exposure_bias.modeling.training.update import update
from exposure_bias.stages.questions import Settings, Study
from exposure_bias.store import runner
from exposure_bias.store.plan import Work

DATA = workload.synthetic(100)
SAMPLING = ("likelihood", "scheduled_sampling", "erpo", "distillation")  # these take a decoder through all its calls
METHODS = {
    "likelihood": {},
    "word_dropout": {"keep": 0.8},
    "scheduled_sampling": {"keep": 0.8},
    "raml": {"temperature": 0.2},
    "erpo": {"alpha": 0.1, "beta": 0.2},
    "unlikelihood": {},
    "mixce": {},
    "tailr": {},
    "distillation": {"teacher": "likelihood", "on_policy": 1},
    "grpo": {"reward": "chrf", "samples": 2, "updates": 2, "kl": 0.1},
    "expert_iteration": {"reward": "chrf", "samples": 2},
    str(ROOT / "examples/gold.py"): {},
    str(ROOT / "examples/mixer.py"): {"warmup_epochs": 0},
    str(ROOT / "examples/look_ahead.py"): {},
}


def test_it_counts_kernels_and_waits():
    with stand_in() as counts:
        values = torch.arange(4.0, device=DEVICE)
        assert ((values[1:] * 2).sum().item(), counts.operations, counts.host_reads) == (12, 4, 1)
        values[torch.tensor([0, 2])] = values[:2].clone()
        assert counts.operations >= 4 + SORT
        assert (values.tolist(), counts.host_reads) == ([0, 1, 1, 3], 2)


def test_it_catches_a_planted_mix_of_devices(monkeypatch):
    monkeypatch.setattr(step.Step, "coins", lambda self, keep: torch.rand(self.gold.shape) < keep)
    with stand_in(), pytest.raises(RuntimeError, match="same device"):
        update(rows.task_of("WDROP-0.9", *DATA, DEVICE, "float32", 8), np.arange(8), 0, 0, 1, 5)


def test_no_step_waits_and_erpo_takes_at_most_twice_the_operations_of_a_vae(monkeypatch):
    monkeypatch.setattr(workload, "LONGEST", 6)  # a typical batch would take half a minute
    monkeypatch.setattr(workload, "synthetic", workload.synthetic.__wrapped__)
    counts = launches.launches()
    assert [label for label, count in counts.items() if count["host_reads"]] == []
    assert counts["OURS"]["operations"] <= 2 * counts["VAE"]["operations"]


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


def results(folder):
    """Every number and text in a job's JSON files."""
    return leaves([json.loads(file.read_bytes()) for file in sorted(folder.glob("*.json"))])


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in leaves(part)]
    return [value]


@pytest.mark.parametrize(
    "decoder",
    [
        "transformer",
        *(pytest.param(kind, marks=[pytest.mark.slow, pytest.mark.longest]) for kind in ("gru", "pretrained", "own")),
    ],
)
def test_every_method_and_measure_gives_the_cpus_results(tmp_path, monkeypatch, decoder):
    """Both sides draw from the CPU's generator, so with one sampler for ERPO they draw the same words."""
    monkeypatch.setattr(step, "GuidedSampler", GumbelSampler)
    (tmp_path / "text").write_text(prose(sentences(40)))
    shape = {"kind": decoder, "hidden": 16, "dropout": 0.1, "tied": True}
    own = {"kind": str(ROOT / "examples/convolution.py"), "hidden": 16}
    model = {"gru": shape, "transformer": shape | {"layers": 1, "heads": 2}, "own": own}.get(decoder)
    content = {
        "corpus": {"source": f"{tmp_path}/text", "valid": 3, "test": 4, "max_tokens": 16},
        "vectors": {"dimensions": 8, "epochs": 1},
        "model": model or {"pretrained": str(save_model(tmp_path / "model"))},
        "training": {"max_epochs": 1, "batch_size": 20, "evaluations_per_epoch": 1, "precision": "float32"},
        "evaluation": {"importance_samples": 2},
        "seeds": [1],
        "rows": {
            Path(name).stem: {"method": name, **own}
            for name, own in METHODS.items()
            if decoder == "gru" or name in (*SAMPLING, "grpo")
        },
        "generation": {"temperatures": [1], "samples": 3},
        "continuations": {"oracle": "erpo", "prompts": 2, "prompt_tokens": 2, "tokens": 4, "particles": 2},
        "oracle": {"rows": ["likelihood"], "prefixes": 4, "particles": 2},
    }
    content["training"]["learning_rate"] = 0.01  # so that a student differs from its oracle by more than rounding
    content["continuations"]["decoders"] = ["greedy", "beam", "ancestral", "top_k", "top_p"]
    measured = ["likelihood"]
    if decoder == "gru":
        content["rows"]["vae"] = {"method": "likelihood", "latent": True, "training": {"free_bits": 1}}
        content["oracle"]["rows"] = measured = ["likelihood", "vae"]
        content["rows"] |= ORDERING
    if decoder in ("transformer", "own"):
        first = {"method": "scheduled_sampling", "keep": 0.8, "corpus": {"task": "ordering"}}
        content["rows"]["first"] = first | {"training": {"label_smoothing": 0.1}}
        content["rows"]["bso"] = {"method": "bso", "start_from": "first"}
    content["continuations"]["rows"], content["decoding"] = measured, {"beams": [2]}
    study = Study(Settings.model_validate(content))
    assert study.plan_everything() == {}

    compared = set()
    for job in study.plan.jobs.values():
        if job.is_report or (
            job.kind in ("evaluate", "marginal", "generate") and "likelihood" not in job.inputs["run"]
        ):
            continue
        inputs = {role: tmp_path / folder for role, folder in job.inputs.items()}
        runner.call(job, Work(tmp_path / job.folder, inputs))
        if job.uses_device and job.kind not in ("reference", "groups"):
            with stand_in() as counts, monkeypatch.context() as patch:
                patch.setattr(devices, "choose", lambda _: DEVICE)
                runner.call(job, Work(tmp_path / "device" / job.folder, inputs))
            assert counts.operations, job.title
            ours, theirs = (results(root / job.folder) for root in (tmp_path / "device", tmp_path))
            close = [pytest.approx(value, 1e-3, 1e-3) if isinstance(value, float) else value for value in theirs]
            assert ours == close, job.title
            compared.add(job.kind)
    assert compared >= {
        "train",
        "evaluate",
        *(["marginal"] if any(row.latent for row in study.settings.rows.values()) else []),
        "generate",
        "prompts",
        "continued",
        "oracle_corpus",
        "exposure",
    }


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
    assert "ms on a padded one" in text


@pytest.mark.parametrize("label", ["LM", "DISTILLATION"])
def test_gpu_check_notices_a_model_that_does_not_learn(monkeypatch, label):
    monkeypatch.setattr(Optimizer, "step", lambda *_: 0)
    check = gpu_check.Check("cpu", steps=4, compared=2, words=50, hidden=8)
    assert not gpu_check._against_the_cpu(check, label, torch.device("cpu"))[1]


def test_the_two_layouts_that_gpu_check_times_give_the_same_states():
    batch = Batch.of(workload.synthetic(50)[0].splits["train"], np.arange(9), torch.device("cpu"))
    gru, inputs = torch.nn.GRU(3, 4), torch.randn(len(batch.words), 3)
    torch.testing.assert_close(packing.padded(gru, batch, inputs), packing.packed(gru, batch, inputs))


def test_the_estimate_of_hours():
    assert gpu_check.hours({"a": 880_000 / 360, "b": 880_000 / 720}) == pytest.approx(3 + 6)
