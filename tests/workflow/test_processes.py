"""One run in two processes, through the real torchrun and gloo."""

import json
import os
import signal
from pathlib import Path

import pytest
from pair_corpora import jsonl
from projects import LM, wait_for
from scratch import Failed
from texts import ROOT

from exposure_bias.base.errors import UserError
from exposure_bias.store import gpus

GRPO = {"method": "grpo", "reward": "chrf", "samples": 3, "updates": 2, "kl": 0.1}
ROWS = {"likelihood": LM, "scheduled_sampling": {"method": "scheduled_sampling", "keep": 0.5}, "grpo": GRPO}

# While the link `stop` exists, the last process dies or waits at the fourth step, as that link says.
STOPPED = """
import dataclasses, os, signal, time
from exposure_bias.modeling.methods.grpo import GRPO

@dataclasses.dataclass(frozen=True)
class Stopped(GRPO):
    def losses(self, step):
        if step.number == 3 and os.path.islink("stop") and os.environ.get("RANK", "1") == "1":
            if os.readlink("stop") == "die":
                os.kill(os.getpid(), signal.SIGKILL)
            os.symlink(str(os.getpid()), "waiting")
            time.sleep(300)
        yield from super().losses(step)
"""


@pytest.fixture
def study(scratch):
    """An epoch's last step has one pair, and so leaves a process with none."""
    records = [{"input": f"{n} + 1", "output": f"is {n + 1}"} for n in range(37)]
    source = {"train": records[:33], "valid": records[33:35], "test": records[35:]}
    scratch.set(
        corpus={
            "task": "pairs",
            "source": {name: jsonl(name, each) for name, each in source.items()},
            "characters": True,
        },
        model={"kind": "transformer", "hidden": 16, "heads": 2, "layers": 1, "dropout": 0.1},
        decoding={"strategies": ["greedy"]},
        training={"batch_size": 4, "accumulate": 2, "max_epochs": 2, "checkpoint_seconds": 1e-9},
    )
    (scratch / "vectors.txt").write_text("1 1 0 0\n2 0 1 0\n3 0 0 1\n")
    return scratch


def alone_and_then_two(study, row):
    study.rows(row=row)
    study.make()
    run = study.model_of("").parent
    alone = (run / "model.pt").read_bytes(), json.loads((run / "training.json").read_bytes())
    study.remove("runs", ".exposure-bias/spare")
    study.set(training={"processes": 2})
    return run, alone


@pytest.mark.slow
@pytest.mark.parametrize("name", ROWS)
def test_two_processes_give_the_run_that_accumulating_gives(study, name):
    run, (model, summary) = alone_and_then_two(study, ROWS[name])
    study.make()
    assert (run / "model.pt").read_bytes() == model
    found = json.loads((run / "training.json").read_bytes())
    assert found == summary | {"curve": [pytest.approx(point, rel=1e-5) for point in summary["curve"]]}
    manifest = json.loads((run / "job.json").read_bytes())
    assert (manifest["processes"], set(manifest["files"])) == (2, {"model.pt", "training.json"})


@pytest.mark.slow
def test_a_killed_process_fails_the_job_which_then_resumes_to_the_same_bytes(study, caplog):
    (study / "stopped.py").write_text(STOPPED)
    run, (model, _) = alone_and_then_two(study, GRPO | {"method": "stopped.py"})
    (study / "stop").symlink_to("die")
    with pytest.raises(Failed, match="One of its processes failed or was killed"):
        study.make()
    (study / "stop").unlink()
    study.make()
    assert "resuming from step 3" in caplog.text
    assert (run / "model.pt").read_bytes() == model


@pytest.mark.slow
@pytest.mark.longest
@pytest.mark.parametrize("processes", [1, 2])
def test_no_process_outlives_kill_9_of_the_workflow_which_then_resumes_to_the_same_bytes(study, caplog, processes):
    (study / "stopped.py").write_text(STOPPED)
    run, (model, _) = alone_and_then_two(study, GRPO | {"method": "stopped.py"})
    study.set(training={"processes": processes})
    (study / "stop").symlink_to("wait")
    workflow = study.start(f"snakemake --snakefile {ROOT}/Snakefile --profile {ROOT}/profiles/default table1")
    wait_for((study / "waiting").is_symlink, workflow)
    os.killpg(workflow.pid, signal.SIGKILL)
    workflow.communicate()
    status = Path("/proc", (study / "waiting").readlink(), "cmdline")
    wait_for(lambda: not status.exists() or not status.read_bytes(), _Running)
    (study / "stop").unlink()
    study.make()
    assert "resuming from step 3" in caplog.text
    assert (run / "model.pt").read_bytes() == model


class _Running:
    poll = staticmethod(lambda: None)


@pytest.mark.slow
@pytest.mark.parametrize(
    "state", ["{'n': 0}", pytest.param("collections.defaultdict(lambda: 0)", marks=pytest.mark.longest)]
)
def test_state_that_the_processes_could_not_share_is_refused(study, state):
    body = "SEEN['n'] += 1\nreturn step.loss(step.gold, step.gold)"
    study.method("own.py", body, imports=f"import collections\nSEEN = {state}")
    study.set(rows={"own": {"method": "own.py"}}, training={"processes": 2})
    with pytest.raises(Failed, match="keeps state from step to step"):
        study.make()


def test_more_processes_than_parts_are_refused(study):
    study.set(rows={"lm": LM}, training={"processes": 3})
    with pytest.raises(UserError, match="Set `accumulate` to 3"):
        study.make()


def test_a_job_claims_a_gpu_for_each_process(scratch, monkeypatch):
    monkeypatch.setenv(gpus.VISIBLE, "")
    with gpus.claim(["a", "b", "c"], 2), gpus.claim(["a", "b", "c"], 2, count=3):
        assert os.environ[gpus.VISIBLE] == "b,c,a"
