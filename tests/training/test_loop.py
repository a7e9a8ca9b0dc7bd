import logging
import os
import resource
import signal

import numpy as np
import pytest
import torch
from tasks import SCHEDULE, Meddling, task_of, train

from exposure_bias.base.errors import UserError
from exposure_bias.modeling.methods.base import Loss
from exposure_bias.modeling.methods.erpo import ERPO
from exposure_bias.modeling.methods.likelihood import Likelihood
from exposure_bias.modeling.methods.mixce import MixCE
from exposure_bias.modeling.methods.raml import RAML
from exposure_bias.modeling.methods.scheduled_sampling import ScheduledSampling
from exposure_bias.modeling.methods.tailr import TaiLr
from exposure_bias.modeling.methods.unlikelihood import Unlikelihood
from exposure_bias.modeling.methods.word_dropout import WordDropout
from exposure_bias.modeling.models import checkpoints
from exposure_bias.modeling.training import devices
from exposure_bias.modeling.training.update import update

METHODS = [Likelihood(), WordDropout(0.8), ScheduledSampling(0.8), RAML(0.3), ERPO(0.05, 0.3), ERPO(1, 0.3)]
METHODS += [ScheduledSampling(0.5, decay=2), Unlikelihood(), MixCE(), TaiLr()]


@pytest.mark.parametrize("method", METHODS)
def test_sigterm_saves_and_the_run_resumes_bit_for_bit(tmp_path, method):
    whole = task_of(method)
    expected = train(whole, tmp_path)
    with pytest.raises(SystemExit, match="143"):
        train(task_of(Meddling(method, 9, lambda _: os.kill(os.getpid(), signal.SIGTERM))), tmp_path)
    assert checkpoints.load(tmp_path / "resume.pt")["history"]["step"] == 9
    resumed = task_of(method)
    assert train(resumed, tmp_path).curve == expected.curve
    torch.testing.assert_close(resumed.model.state_dict(), whole.model.state_dict(), rtol=0, atol=0)


def test_validation_alone_stops_the_run_and_picks_the_weights(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    task, schedule = task_of(Likelihood()), SCHEDULE.model_copy(update={"max_epochs": 99})
    history = train(task, tmp_path, schedule)
    valid = [point["valid_nll"] for point in history.curve]
    assert np.argmin(valid) == history.best == len(valid) - 4
    assert task.evaluate()["valid_nll"] == min(valid)
    assert [point["step"] for point in history.curve[:4]] == [4, 7, 11, 14]
    assert [p["valid_nll"] for p in train(task_of(Likelihood(), test_seed=9), tmp_path, schedule).curve] == valid
    assert all(word in caplog.messages[0] for word in ("epoch", "valid_nll", "tokens/s", "left"))


def test_rows_with_one_seed_are_paired(tmp_path):
    """A method that draws random numbers but changes no word must leave batches and z as they were."""
    assert train(task_of(WordDropout(1)), tmp_path).curve == train(task_of(Likelihood()), tmp_path).curve


def test_evaluation_ignores_the_method():
    assert len({str(task_of(method).evaluate()) for method in METHODS}) == 1


@pytest.mark.parametrize("method", METHODS)
def test_nan_stops_the_run_with_its_row_seed_and_step(tmp_path, method):
    with pytest.raises(UserError, match="ROW, seed 1: the loss became NaN at step 5"):
        train(task_of(Meddling(method, 5, lambda loss: Loss(loss.total * torch.nan))), tmp_path)


@pytest.mark.parametrize("method", METHODS)
def test_no_tensor_is_made_without_a_device(method):
    task = task_of(method)
    with torch.device("meta"):
        loss = update(task, np.arange(8), 0, 0, seed=1, clip=5)
        values = task.evaluate()
    assert np.isfinite([loss.total.item(), *values.values()]).all()


def test_an_absent_device_is_an_error(monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert devices.choose("auto").type == "cpu"
    with pytest.raises(UserError, match="finds no GPU"):
        devices.choose("cuda")


@pytest.mark.parametrize(
    ("vendor", "flags", "expected"),
    [
        ("AuthenticAMD", "avx2", torch.float32),
        ("AuthenticAMD", "avx2 avx512_bf16", torch.bfloat16),
        ("GenuineIntel", "avx2 avx512_bf16", torch.float32),
        ("GenuineIntel", "avx2 avx512_bf16 amx_bf16", torch.bfloat16),
    ],
)
def test_precision_follows_the_hardware_unless_forced(monkeypatch, vendor, flags, expected):
    monkeypatch.setattr(devices, "_cpu_info", lambda: f"vendor_id : {vendor}\nflags : {flags}\n")
    assert devices.precision_for("auto", torch.device("cpu")) == expected
    assert devices.precision_for("float32", torch.device("cpu")) == torch.float32


@pytest.mark.parametrize("damage", [lambda data: data[:-99], lambda data: data[:3000] + b"x" + data[3001:]])
def test_a_damaged_checkpoint_is_named_with_its_remedy(tmp_path, damage):
    checkpoints.save(tmp_path / "a.pt", {"weights": torch.zeros(2000)})
    (tmp_path / "a.pt").write_bytes(damage((tmp_path / "a.pt").read_bytes()))
    with pytest.raises(UserError, match=r"a\.pt is missing or damaged.*delete the folder"):
        checkpoints.load(tmp_path / "a.pt")


def test_a_checkpoint_from_a_later_version_is_refused(tmp_path):
    checkpoints.save(tmp_path / "a.pt", {"format": 5})
    with pytest.raises(UserError, match=r"has format 5.*Upgrade"):
        checkpoints.load(tmp_path / "a.pt")


def test_a_failed_write_keeps_the_last_checkpoint(tmp_path):
    checkpoints.save(tmp_path / "a.pt", {"step": 1})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (5000, limits[1]))
    try:
        with pytest.raises(UserError, match=r"Cannot write .*a\.pt.*disk space"):
            checkpoints.save(tmp_path / "a.pt", {"step": 2, "weights": torch.zeros(9000)})
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert checkpoints.load(tmp_path / "a.pt")["step"] == 1
    assert [path.name for path in tmp_path.iterdir()] == ["a.pt"]
