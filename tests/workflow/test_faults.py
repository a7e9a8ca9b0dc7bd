import json
import os
import signal

import pandas as pd
import pytest
from projects import DROP, HELD_ROW, LM, TABLE1, trained, wait_for

pytestmark = pytest.mark.workflow

DIVERGES = """
import dataclasses
from exposure_bias import Loss, Method

@dataclasses.dataclass(frozen=True)
class Diverges(Method):
    def loss(self, step):
        return Loss(step.loss(step.gold, step.gold).total * float("nan"))
"""


def start_held(project, checkpoint_seconds=1000):
    project.hold_at_step_4(checkpoint_seconds)
    return project.start_and_wait(f"exec {TABLE1}")


def record(project):
    """Of the last row's run."""
    folder = pd.read_csv(project / "results/runs.csv")["folder"].iloc[-1]
    return json.loads((project / folder / "job.json").read_text())


@pytest.mark.parametrize(("number", "seconds", "lost"), [(signal.SIGKILL, 1e-9, 1), (signal.SIGTERM, 1000, 0)])
def test_a_stopped_run_resumes_and_ends_where_an_unbroken_one_does(project, number, seconds, lost):
    unbroken = record(project)["files"]
    process = start_held(project, seconds)
    os.killpg(process.pid, number)
    (project / "hold").unlink()
    process.communicate()
    assert not (project / "results/table1.md").exists()
    assert f"resuming from step {4 - lost}" in project.run(TABLE1)
    assert record(project)["files"] == unbroken
    assert project.steps() == pd.read_csv(project / "results/curves.csv")["step"].max() + lost


def test_a_second_workflow_is_refused_and_an_edit_does_not_reach_the_first(project):
    first = project.table()
    process = start_held(project)
    project.rows(held=HELD_ROW | {"keep": 0.5})
    assert "Another workflow is already running" in project.run(TABLE1, fails=True)
    (project / "hold").unlink()
    assert trained(process.communicate()[0]) == ["HELD, seed 1"]
    assert project.table() == {"HELD": first["DROP"]}
    made = record(project)
    assert (made["settings"]["method"], made["device"][:3]) == ({"keep": 0.9}, "cpu")
    assert made["libraries"]["torch"] and made["seconds"] > 0 and len(made["code_digest"]) == 64

    assert project.trains() == ["HELD, seed 1"]
    assert project.table()["HELD"] != first["DROP"]


def test_a_job_that_outlives_its_workflow_is_not_run_twice(project):
    first = project.table()
    process = start_held(project)
    process.kill()
    process.wait()
    again = project.start(TABLE1)
    wait_for(lambda: any("waiting" in log.read_text() for log in project.folder.glob("logs/runs/held*")), again)
    (project / "hold").unlink()
    assert trained(again.communicate()[0]) == []
    process.communicate()
    assert project.table() == {"HELD": first["DROP"]}


def test_nan_stops_one_run_and_the_others_finish(project):
    (project / "diverges.py").write_text(DIVERGES)
    project.rows(bad={"label": "BAD", "method": "diverges.py"}, drop=DROP | {"keep": 0.5})
    output = project.run("snakemake --cores 1 table1", fails=True)
    assert "[BAD, seed 1] error: the loss became NaN at step 1" in output
    assert trained(output) == ["DROP, seed 1"]
    assert not list(project.folder.glob("results/[a-z]*"))
    project.rows(drop=DROP | {"keep": 0.5})
    assert project.trains() == []


def test_a_damaged_checkpoint_and_a_full_disk(project):
    first = project.table()
    [model] = project.folder.glob("runs/likelihood*/model.pt")
    model.write_bytes(model.read_bytes()[:-1])
    project.rows(lm=LM)
    output = project.run(f"rm -r .exposure-bias/spare && {TABLE1}", fails=True)
    assert f"{model.relative_to(project.folder)} is missing or damaged" in output
    assert f"delete the folder {model.parent.relative_to(project.folder)}" in output

    project.run(f"rm -r {model.parent}")
    output = project.run(f"ulimit -f 1000; {TABLE1}", fails=True)
    assert "model.pt: File too large. Free some disk space" in output
    assert not model.exists()
    assert project.trains() == ["LM, seed 1"]
    assert project.table() == {"LM": first["LM"]}


def test_bad_settings_and_bad_text_stop_before_any_training(project, serve):
    project.environment["CUDA_VISIBLE_DEVICES"] = ""
    project.set(training={"device": "cuda"}, corpus={"source": serve("text.txt", b"Cut off", missing=99)})
    assert "this machine has no GPU" in project.run(TABLE1, fails=True)
    project.set(training={"device": "auto"})
    output = project.run(TABLE1, fails=True)
    assert "error: Could not fetch http" in output
    assert trained(output) == []


def test_a_gpu_that_pytorch_cannot_use_stops_the_run(project):
    project.environment["CUDA_VISIBLE_DEVICES"] = "41,42"
    project.rows(drop=LM | {"method": "word_dropout", "keep": 0.5})
    output = project.run(TABLE1, fails=True)
    assert "This job has a GPU, but PyTorch" in output
    assert trained(output) == []


def test_a_corpus_that_comes_back_different_is_refused(project, serve):
    text = (project / "text.txt").read_bytes()
    project.set(corpus={"source": serve("text.txt", text)})
    project.rows(lm=LM)
    project.run("snakemake --cores 2 --until train -- table1")
    serve("text.txt", text.replace(b"lantern", b"lamp post"))
    assert "is not the text that runs/likelihood" in project.run(f"rm -r data && {TABLE1}", fails=True)
