"""What a user hears when a job fails, and what is left afterwards."""

import base64
import resource

import pytest
from projects import DROP, LM
from scratch import Failed

from exposure_bias.base.errors import UserError
from exposure_bias.store import locks

PLAIN = "step.loss(step.gold, step.gold)"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (f"return Loss({PLAIN}.total * float('nan'))", "the loss became NaN at step 1"),
        ("return step.los()", r"no attribute 'los'\n  own\.py, line 8: return step\.los\(\)"),
        (f"return Loss({PLAIN}.total, {{'epoch': (1, 1)}})", "A counter cannot be named epoch"),
        ("torch.empty(10**15)", "ran out of memory. Lower `training.batch_size`"),
        ("raise torch.OutOfMemoryError('CUDA out of memory.')", "ran out of memory. Lower `training.jobs_per_gpu`"),
    ],
    ids=["NaN", "typo", "counter", "memory", "memory of a GPU"],
)
def test_one_run_fails_and_the_others_finish(scratch, body, message):
    scratch.rows(lm=LM)
    scratch.make()
    scratch.method("own.py", body)
    scratch.rows(own={"method": "own.py"}, drop=DROP)
    with pytest.raises(Failed, match=message):
        scratch.make()
    assert not list(scratch.folder.glob("results/[a-z]*"))
    scratch.rows(drop=DROP)
    assert scratch.make() == []


def test_a_stopped_run_resumes_from_its_spare_checkpoint(scratch):
    stop = "if step.number == 2 and pathlib.Path('stop').exists(): signal.raise_signal(signal.SIGTERM)"
    scratch.method("own.py", f"{stop}\nopen('steps', 'a').write('.')\nreturn {PLAIN}", imports="import signal")
    scratch.rows(lm=LM, own={"method": "own.py"})
    (scratch / "stop").touch()
    with pytest.raises(Failed):
        scratch.make()
    assert "own, seed 1 (will resume)" in scratch.command("status")
    scratch.remove("runs/*.partial")
    assert scratch.make() == ["own, seed 1"]
    assert scratch.steps() == scratch.csv("curves.csv")["step"].max()
    assert scratch.table()["own"] == scratch.table()["LM"]


def test_a_second_workflow_is_refused(scratch):
    with locks.workflow(), pytest.raises(UserError, match="Another workflow is already running"):
        scratch.make()


def test_the_advice_after_an_edit_works(scratch):
    scratch.method("own.py", "return step.los()")
    scratch.rows(own={"method": "own.py"})
    with pytest.raises(Failed):
        scratch.make()
    scratch.method("own.py", f"return {PLAIN}")
    [partial] = scratch.folder.glob("runs/*.partial")
    with pytest.raises(Failed):
        scratch.command(f"job runs/{partial.stem}")
    assert "exposure-bias run" in (scratch / ".exposure-bias/failed/runs" / partial.stem).read_text()
    assert scratch.make() == ["own, seed 1"]


def test_a_method_may_change_what_it_is_given(scratch):
    changes = "step.position.zero_(), step.sentence.zero_(), step.kl.add_(1), step.vectors.zero_()"
    scratch.method(
        "own.py", f"{changes}\nread = step.gold\nread[~step.coins(0.9)] = 1\nreturn step.loss(read, step.gold)"
    )
    scratch.rows(drop=DROP, own={"method": "own.py"})
    scratch.make()
    runs = scratch.csv("runs.csv")
    assert runs["test_nll"].nunique() == runs["gold_share"].nunique() == 1


def test_a_full_disk(scratch):
    scratch.set(rows={"lm": LM}, model={"hidden": 200})
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, limits[1]))
    try:
        with pytest.raises(Failed, match=r"model\.pt: File too large\. Free some disk space"):
            scratch.make()
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert not list(scratch.folder.glob("runs/*/model.pt"))
    assert scratch.make() == ["LM, seed 1"]


def test_a_gpu_that_is_absent_or_that_pytorch_cannot_use(scratch, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    scratch.set(training={"device": "cuda"})
    with pytest.raises(UserError, match="this machine has no GPU"):
        scratch.make()
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "41,42")
    scratch.set(training={"device": "auto"})
    with pytest.raises(Failed, match="This job has a GPU, but PyTorch"):
        scratch.make()


@pytest.mark.parametrize(
    ("address", "remedy"),
    [
        ("http://ann:hunter2@127.0.0.1/x.txt", r"~/\.netrc"),
        ("http://127.0.0.1/x.txt?v=1&token=hunter2", "EXPOSURE_BIAS_"),
    ],
)
def test_a_secret_in_an_address_is_refused_and_not_repeated(scratch, address, remedy):
    with pytest.raises(Failed, match=remedy) as by_preview:
        scratch.command(f"preview {address}")
    scratch.set(corpus={"source": address})
    with pytest.raises(UserError, match=rf"corpus\.source.*{remedy}") as by_workflow:
        scratch.make()
    assert "hunter2" not in f"{by_preview.value} {by_workflow.value} {by_workflow.value.__cause__}"


def test_secrets_reach_the_server_and_no_file(scratch, serve, monkeypatch, tmp_path, caplog):
    monkeypatch.setattr("time.sleep", lambda _: None)
    (tmp_path / "netrc").write_text("machine 127.0.0.1 login ann password hunter2")
    monkeypatch.setenv("NETRC", str(tmp_path / "netrc"))
    address = serve("x.txt?token=hunter2", (scratch / "text.txt").read_bytes())
    scratch.set(corpus={"source": address.replace("hunter2", "$EXPOSURE_BIAS_TOKEN")}, rows={"lm": LM})
    with pytest.raises(Failed, match="needs the environment variable EXPOSURE_BIAS_TOKEN"):
        scratch.make()
    monkeypatch.setenv("EXPOSURE_BIAS_TOKEN", "hunter2-expired")
    with pytest.raises(Failed, match="the server answered 404"):
        scratch.make()
    printed = scratch.command("status")
    monkeypatch.setenv("EXPOSURE_BIAS_TOKEN", "hunter2")
    assert scratch.make() == ["LM, seed 1"]
    assert serve.requests[-1] == ("/x.txt?token=hunter2", f"Basic {base64.b64encode(b'ann:hunter2').decode()}")
    assert "hunter2" not in printed + caplog.text
    assert not [path for path in scratch.files() if b"hunter2" in path.read_bytes()]
