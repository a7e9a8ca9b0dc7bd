"""Runs that are damaged, deleted, copied in or versioned by DVC: none is lost, and none leaves stale numbers."""

import json
import os
import shutil
import signal

import pandas as pd
import pytest
from projects import DROP, HELD_ROW, LM, TABLE1, Project, trained

pytestmark = pytest.mark.workflow

# Its weights depend on a file that no digest covers, as they may on the hardware.
UNSTEADY = """
import dataclasses, pathlib
from exposure_bias import Method

@dataclasses.dataclass(frozen=True)
class Unsteady(Method):
    def loss(self, step):
        return step.loss(step.gold.where(step.coins(float(pathlib.Path("chance").read_text())), 1), step.gold)
"""


def model_of(project, name="likelihood"):
    [model] = project.folder.glob(f"runs/{name}*/model.pt")
    return model


def test_a_run_that_is_trained_again_takes_its_numbers_with_it(project):
    (project / "unsteady.py").write_text(UNSTEADY)
    (project / "chance").write_text("1")
    project.rows(own={"method": "unsteady.py"})
    project.run(TABLE1)
    first, folder = project.table(), model_of(project, "unsteady-det-seed1").parent
    (project / "chance").write_text("0.5")
    project.run(f"rm -r {folder} .exposure-bias/spare/runs/{folder.name}")
    assert project.trains("snakemake results/table1.md") == ["own, seed 1"]
    assert project.table() != first
    curve = json.loads((folder / "training.json").read_text())["curve"]
    assert pd.read_csv(project / "results/runs.csv")["valid_nll"].item() == pytest.approx(curve[0]["valid_nll"])


def test_a_damaged_model_comes_back_from_its_spare_copy(project):
    first, model, other = project.table(), model_of(project), model_of(project, "word_dropout")
    whole = model.read_bytes(), other.read_bytes()
    os.truncate(model, 1000)
    other.unlink()
    assert project.trains(f"{TABLE1} -F") == []
    assert (model.read_bytes(), other.read_bytes(), project.table()) == (*whole, first)

    def change_one_byte(path):
        with path.open("r+b") as file:
            file.seek(5000)
            file.write(bytes([whole[path == other][5000] ^ 1]))

    change_one_byte(model)
    assert "restored from its spare copy" in project.run(TABLE1)
    assert model.read_bytes() == whole[0]

    change_one_byte(other)  # of a row that is no longer in the table, but that DVC would version
    project.rows(lm=LM)
    assert "model.pt is missing or damaged" in project.run("rm -r .exposure-bias && dvc repro", fails=True)
    assert not (project / "dvc.lock").exists()


def test_runs_from_another_machine_outlive_dvc(project, tmp_path):
    other = Project.smallest(tmp_path / "other")
    shutil.copytree(project / "runs", other / "runs")
    other.run("git add -A && git commit -qm start")
    assert other.trains() == []
    assert other.trains("dvc exp run") == []
    assert other.table() == project.table()


@pytest.mark.parametrize("command", ["dvc exp run", "dvc exp run --temp"])
def test_a_checkpoint_outlives_a_killed_experiment(project, command):
    project.hold_at_step_4(checkpoint_seconds=1e-9)
    project.run("git add -A && git commit -qm start")
    process = project.start_and_wait(f"exec {command}")
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    (project / "hold").unlink()
    assert f"[{HELD_ROW['label']}, seed 1] resuming from step 3" in project.run(command)


@pytest.mark.parametrize("cache", ["copy", "hardlink"])
def test_dvc_makes_no_third_copy_and_its_links_do_not_block_the_workflow(project, cache):
    project.run(f"dvc config cache.type {cache} && dvc repro")
    content = model_of(project).read_bytes()
    files = (path for path in project.folder.rglob("*") if path.is_file() and path.stat().st_size == len(content))
    assert len({path.stat().st_ino for path in files if path.read_bytes() == content}) <= 2
    assert "changed outs" not in project.run("dvc status")
    if cache == "hardlink":
        project.rows(lm=LM)
        project.set(seeds=[1, 2])
        # Root may write to any file, and so would not meet the read-only ones.
        as_a_user = "setpriv --bounding-set=-dac_override " if os.geteuid() == 0 else ""
        assert project.trains(as_a_user + TABLE1) == ["LM, seed 2"]


def test_a_higher_limit_on_epochs_leaves_a_converged_run_alone(project):
    project.rows(lm=LM)
    project.set(corpus={"sentences": 60}, training={"max_epochs": 50, "learning_rate": 0.2})
    assert project.trains() == ["LM, seed 1"]
    first, [epochs] = project.table(), pd.read_csv(project / "results/runs.csv")["epochs"]
    assert 1 < epochs < 50
    project.set(training={"max_epochs": 500})
    assert (project.trains(), project.table()) == ([], first)

    project.set(training={"curve_sentences": 3})
    assert "`training.curve_sentences` has changed, so these runs will be trained" in project.run("snakemake -n table1")
    project.set(training={"curve_sentences": 100, "max_epochs": int(epochs) - 1})
    assert project.trains("snakemake table1 --until train") == ["LM, seed 1"]


def test_prune_deletes_only_folders_with_our_record(project):
    run = model_of(project, "word_dropout").parent
    shutil.copytree(run, project / "runs/backup-202612251200")
    (project / "data/notes-0123456789ab").mkdir()
    project.rows(lm=LM)
    project.set(oracle=None, tune=None)
    project.run("exposure-bias prune --delete")
    assert not run.exists()
    assert (project / "runs/backup-202612251200/model.pt").exists()
    assert (project / "data/notes-0123456789ab").exists()


def test_keep_accepts_runs_of_other_code_but_not_of_other_data(project):
    first, source = project.table(), "src/exposure_bias"
    project.set(oracle=None, tune=None)
    project.replace(f"{source}/data/vocabulary.py", "END = 0", "END = 1 - 1")  # in the data's code and the runs'
    notice = project.run("snakemake -n table1")
    assert "will be trained again: LM, seed 1; DROP, seed 1" in notice
    assert "`exposure-bias keep`" in notice
    assert "exposure-bias keep" in project.own("sample LM", fails=True)
    project.own("prune --delete")  # it must leave what `keep` can use
    assert "Kept 1 runs" in project.own("keep LM")
    assert project.trains() == ["DROP, seed 1"]
    assert project.table() == first
    assert "1 of these runs were made by other code" in project.read("table1.md")
    assert pd.read_csv(project / "results/runs.csv")["kept"].tolist() == [True, False]

    project.replace(f"{source}/data/vocabulary.py", "[:size]", "[: size - 300]")
    assert "No run differs only in its code" in project.own("keep")


def test_status_during_a_run_and_after_a_failure(project):
    first = project.table()
    (project / "raises.py").write_text(UNSTEADY)  # the file that it reads is absent
    project.hold_at_step_4()
    project.rows(lm=LM, drop=DROP, held=HELD_ROW, bad={"label": "BAD", "method": "raises.py"})
    process = project.start_and_wait(TABLE1)
    during = project.run("exposure-bias status")
    (project / "hold").unlink()
    assert trained(process.communicate()[0]) == ["HELD, seed 1"]
    assert "Running:\n  HELD, seed 1" in during
    assert "Time left: about 0:0" in during
    assert "PARTIAL: 2 of 4 runs" in during

    after = project.run("exposure-bias status")
    assert "Failed:\n  BAD, seed 1: chance: No such file" in after
    assert "PARTIAL: 3 of 4 runs" in after
    lines = {line.split()[0]: line.split() for line in after.split("PARTIAL")[1].splitlines()}
    assert (lines["LM"][5], lines["HELD"][5]) == (f"{first['LM']:.2f}", f"{first['DROP']:.2f}")
    assert lines["BAD"][1:] == ["0", "of", "1"]
