"""Every kind of job, on the stand-in device and on a GPU where there is one."""

import json
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from pretrained_models import save_model
from projects import ORDERING
from stand_in import DEVICE, stand_in
from texts import ROOT, prose, sentences

from exposure_bias.modeling.kernels.output import Output
from exposure_bias.modeling.methods import step
from exposure_bias.modeling.search.gumbel import GumbelSampler
from exposure_bias.modeling.search.reward import WordReward
from exposure_bias.modeling.training import devices, replay
from exposure_bias.stages.questions import Settings, Study
from exposure_bias.store import runner
from exposure_bias.store.plan import Hardware, Work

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


def by_gumbel_noise(reward, batch, temperature):
    with torch.random.fork_rng():
        output = Output(1, len(reward.vectors))
    return GumbelSampler(reward, output, batch, temperature, 0).by_reward_alone()


def results_of(job, work):
    """Every number and text in the job's JSON files."""
    runner.call(job, work)
    return leaves([json.loads(file.read_bytes()) for file in sorted(work.folder.glob("*.json"))])


def leaves(value):
    if isinstance(value, dict | list):
        return [leaf for part in (value.values() if isinstance(value, dict) else value) for leaf in leaves(part)]
    return [value]


@pytest.mark.parametrize(
    "decoder",
    [
        "transformer",
        *(
            pytest.param(kind, marks=[pytest.mark.slow, pytest.mark.longest])
            for kind in ("gru", "gpt2", "qwen3", "own")
        ),
    ],
)
@pytest.mark.parametrize("place", ["stand-in", "cuda"])
def test_every_method_and_measure_gives_the_cpus_results(tmp_path, monkeypatch, decoder, place):
    """The stand-in draws from the CPU's generator, so with the same samplers and batches it draws the same words.

    A GPU draws others. So what it draws is compared with a second run there, bit for bit.
    """
    if place == "cuda" and not torch.cuda.is_available():
        pytest.skip("no GPU")
    if place == "stand-in":
        monkeypatch.setattr(step, "GuidedSampler", GumbelSampler)
        monkeypatch.setattr(WordReward, "draw", by_gumbel_noise)
        monkeypatch.setattr(replay, "is_possible", lambda *_: False)
    (tmp_path / "text").write_text(prose(sentences(40)))
    shape = {"kind": decoder, "hidden": 16, "dropout": 0.1, "tied": True}
    own = {"kind": str(ROOT / "examples/convolution.py"), "hidden": 16}
    model = {"gru": shape, "transformer": shape | {"layers": 1, "heads": 2}, "own": own}.get(decoder)
    content = {
        "corpus": {"source": f"{tmp_path}/text", "valid": 3, "test": 4, "max_tokens": 16},
        "vectors": {"dimensions": 8, "epochs": 1},
        "model": model or {"pretrained": str(save_model(tmp_path / "model", decoder))},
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
        theirs = results_of(job, Work(tmp_path / job.folder, inputs, Hardware(device="cpu")))
        if job.uses_device and job.kind not in ("reference", "groups"):
            work = Work(tmp_path / "device" / job.folder, inputs, Hardware(device="cuda"))
            if place == "cuda":
                ours = results_of(job, work)
                assert ours == results_of(job, replace(work, folder=tmp_path / "again" / job.folder)), job.title
            else:
                with stand_in() as counts, monkeypatch.context() as patch:
                    patch.setattr(devices, "choose", lambda _: DEVICE)
                    ours = results_of(job, work)
                assert counts.operations, job.title
            if place == "stand-in" or job.kind in ("evaluate", "marginal", "decode"):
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
