"""The real DVC: it versions everything, uploads no sentence, and deletes no file of the user's."""

import json
import os
import signal

import pytest
from projects import DROP, LM, Project
from scratch import Scratch
from texts import ROOT

from exposure_bias.errors import UserError
from exposure_bias.project.init import init
from exposure_bias.store import dvc
from exposure_bias.version import VERSION

MINE = ("data/corpus.txt", "data/books/train.txt", "results/notes.md", "runs/notes.txt")


def put_own_files(project):
    for name in (*MINE, f"{next(project.folder.glob('runs/likelihood*/'))}/samples.txt"):
        (project / name).parent.mkdir(exist_ok=True)
        (project / name).write_text("mine")
    return lambda: sum(path.read_bytes() == b"mine" for path in project.files()) == len(MINE) + 1


def holds_text(remote):
    return any(b"sold her old map" in path.read_bytes() for path in remote.rglob("*") if path.is_file())


def test_a_first_experiment_deletes_no_file_of_the_users(project):
    project.run("git add -A && git commit -qm start")
    are_there = put_own_files(project)
    assert "Move such files out of data/" in project.run("dvc exp run", fails=True)
    assert are_there()


def test_a_push_holds_the_runs_and_no_sentence_until_that_is_asked_for(project, tmp_path):
    remote = tmp_path / "remote"
    assert project.trains(f"dvc repro && dvc remote add -d local {remote} && dvc push") == []
    assert not holds_text(remote)
    assert holds_text(project / ".dvc/cache")
    model = next(project.folder.glob("runs/*/model.pt")).read_bytes()
    assert any(path.read_bytes() == model for path in remote.rglob("*") if path.is_file())
    assert {path.stat().st_nlink for path in project.folder.glob(".dvc/cache/files/*/*/*")} == {1}  # none is ours
    project.replace("dvc.yaml", "&share_text false", "&share_text true")
    project.run("dvc push")
    assert holds_text(remote)


def test_the_shipped_lock_lists_the_folders_as_empty():
    assert (ROOT / "dvc.lock").read_text() == dvc.FIRST_LOCK


@pytest.mark.slow
def test_init_says_which_version_made_the_project(tmp_path):
    init(tmp_path, "tiny")
    assert f"exposure-bias {VERSION} made" in (tmp_path / "README.md").read_text()
    assert f"version: {VERSION}" in (ROOT / "CITATION.cff").read_text()


def test_init_takes_over_no_folder_of_the_users(tmp_path):
    (tmp_path / "data").mkdir()
    with pytest.raises(UserError, match="already has data"):
        init(tmp_path, "tiny")
    assert [path.name for path in tmp_path.iterdir()] == ["data"]


@pytest.mark.slow
def test_commits_and_remotes(project, tmp_path, monkeypatch):
    first = project.table()
    project.run(f"dvc repro && dvc remote add -d local {tmp_path / 'remote'}")
    project.run("git add -A && git commit -qm old && git tag old")
    project.rows(lm=LM, drop=DROP | {"keep": 0.5})
    assert Scratch(project.folder, monkeypatch).make("table1") == ["DROP, seed 1"]
    second = project.table()
    project.run(f"dvc repro && git commit -qam new && dvc push && git clone -q . {tmp_path / 'clone'}")

    clone = Project(tmp_path / "clone")
    assert clone.trains("dvc pull runs") == Scratch(clone.folder, monkeypatch).make("table1") == []
    assert clone.table() == second != first

    are_there = put_own_files(project)
    project.run("git checkout -q old && dvc checkout --force")
    assert project.table() == first
    assert are_there()


@pytest.mark.slow
@pytest.mark.longest
def test_experiments(project):
    first = project.table()
    project.run("git add -A && git commit -qm start")
    # This starts by deleting all that dvc.lock does not list, which here is every run.
    assert project.trains("dvc exp run -S rows.drop.keep=0.5") == ["DROP, seed 1"]
    second = project.table()
    assert second["LM"] == first["LM"]
    project.run("git add -A && git commit -qm half")

    assert project.trains("dvc exp run --temp --name back -S rows.drop.keep=0.9") == []
    assert project.table() == second
    changes = json.loads(project.run("dvc metrics diff --json HEAD back 2> /dev/null"))["results/metrics.json"]
    assert changes["rows.drop.test_nll"]["diff"] == pytest.approx(first["DROP"] - second["DROP"])
    project.run("dvc plots show")
    assert '"color": {"field": "label"' in (project / "dvc_plots/index.html").read_text()


@pytest.mark.slow
@pytest.mark.longest
def test_a_checkpoint_outlives_a_killed_experiment(project):
    project.hold_at_step_4(checkpoint_seconds=1e-9)
    project.replace("dvc.yaml", " table1", " table1 --until train")
    project.run("git add -A && git commit -qm start")
    process = project.start_and_wait("exec dvc exp run --temp")
    os.killpg(process.pid, signal.SIGKILL)
    process.communicate()
    (project / "hold").unlink()
    assert "[HELD, seed 1] resuming from step 3" in project.run("snakemake table1 --until train")


@pytest.mark.slow
def test_a_run_that_is_a_link_into_the_cache_is_restored_after_damage(project):
    project.run("dvc config cache.type symlink && dvc repro")
    model = next(project.folder.glob("runs/likelihood*/model.pt"))
    whole = model.read_bytes()
    assert model.is_symlink()
    model.chmod(0o644)
    model.write_bytes(whole[:-1])
    assert (project.trains(), model.read_bytes()) == ([], whole)
