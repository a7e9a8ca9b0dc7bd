"""The real Snakemake: its graph, its flags, and what it does when it is stopped."""

import json
import os
import shutil
import signal
import subprocess

import pandas as pd
import pytest
from projects import HELD_ROW, TABLE1, Project, trained, wait_for
from scratch import Scratch
from texts import ROOT, prose, sentences

AVERAGE = "snakemake --cores 2 average"


def start_held(project, checkpoint_seconds=1000):
    project.hold_at_step_4(checkpoint_seconds)
    return project.start_and_wait(f"exec {AVERAGE}")


def record(project):
    """Of the last row's run."""
    folder = pd.read_csv(project / "results/runs.csv")["folder"].iloc[-1]
    return json.loads((project / folder / "job.json").read_text())


def test_checksums_decide_and_file_times_do_not(project):
    runs = project.read("runs.csv")
    project.run("touch text.txt data/*/*")
    assert "Up to date: open results/table1.md.\nNothing to be done" in project.run(TABLE1)
    project.run("echo tampered > results/runs.csv && touch -d 'next year' results/* && rm -r .snakemake")
    assert (project.trains(AVERAGE), project.read("runs.csv")) == ([], runs)
    assert project.read("runs.edited.csv") == "tampered\n"  # Snakemake would have deleted it


def test_looking_changes_nothing(project):
    project.run("rm -r runs/likelihood* && echo tampered > results/table1.md")
    project.set(seeds=[1, 2])
    before = project.files()
    planned = project.run("snakemake -n")  # no target
    assert "train: DROP, seed 2" in planned
    assert "\ncomparisons " in planned  # a line of the table of jobs
    assert project.files() == before


def test_the_graph_is_in_the_rule_files(tmp_path):
    project = Project.tiny(tmp_path / "project")
    shutil.copy(ROOT / "params.yaml", project / "params.yaml")
    project.set(seeds=[1])
    graph = project.run("snakemake --rulegraph mermaid-js 2> /dev/null")
    stages = ["download", "subset", "vocabulary", "word2vec", "normalize", "train", "evaluate", "average", "table1"]
    nodes = {line.split("[")[1].rstrip("]"): line.split("[")[0].strip() for line in graph.splitlines() if "[" in line}
    for before, after in zip(stages, stages[1:], strict=False):  # noqa: RUF007
        assert f"{nodes[before]} --> {nodes[after]}" in graph
    drawn = (ROOT / "docs/rulegraph.svg").read_text()
    assert [name for name in nodes if f">{name}<" not in drawn] == []


def test_the_users_own_line_ends_the_screen(project):
    project.hold_at_step_4()
    project.replace("held.py", "step.coins(", "step.coin_s(")
    output = project.run(AVERAGE, fails=True)
    assert output.splitlines()[-1].startswith("  held.py, line 15: return step.loss(")
    assert "Traceback" not in output


@pytest.mark.slow
def test_a_killed_run_resumes_and_ends_where_an_unbroken_one_does(project, monkeypatch):
    unbroken = record(project)["files"]
    process = start_held(project, checkpoint_seconds=1e-9)
    beside = Scratch(project.folder, monkeypatch)
    assert "Running:\n  HELD, seed 1" in beside.command("status")
    os.killpg(process.pid, signal.SIGKILL)
    (project / "hold").unlink()
    process.communicate()
    assert not (project / "results/table1.md").exists()
    assert "resuming from step 3" in project.run(AVERAGE)
    assert record(project)["files"] == unbroken
    assert project.steps() == pd.read_csv(project / "results/curves.csv")["step"].max() + 1


@pytest.mark.slow
@pytest.mark.longest
def test_a_job_outlives_its_workflow_and_an_edit_of_the_settings(project):
    unbroken = record(project)["files"]
    process = start_held(project)
    process.kill()
    process.wait()
    again = project.start(AVERAGE)
    wait_for(lambda: any("waiting" in log.read_text() for log in project.folder.glob("logs/runs/held*")), again)
    project.rows(held=HELD_ROW | {"keep": 0.5})
    (project / "hold").unlink()
    assert trained(again.communicate()[0]) == []
    process.communicate()
    made = record(project)
    assert (made["files"], made["settings"]["method"], made["device"][:3]) == (unbroken, {"keep": 0.9}, "cpu")


@pytest.mark.slow
@pytest.mark.longest
def test_the_same_numbers_on_any_number_of_cores(project, monkeypatch):
    project.set(training={"threads": 2}, vectors={"source": "word2vec", "epochs": 1})
    project.rows(ours={"label": "OURS", "method": "erpo", "latent": True, "alpha": 0.006, "beta": 0.067})
    other = Project(shutil.copytree(project.folder, project.folder.with_name("other")))
    Scratch(other.folder, monkeypatch).make()  # one job at a time
    assert project.trains("snakemake --cores 8 average") == ["OURS, seed 1"]
    assert project.read("table1.csv") == other.read("table1.csv")


def test_touch_is_refused(project):
    table = project.read("table1.md")
    project.set(seeds=[2])
    assert "--touch changed nothing" in project.run(f"{TABLE1} --touch", fails=True)
    assert project.read("table1.md") == table


@pytest.mark.slow
def test_what_snakemake_would_ignore_or_cannot_do_is_refused(project):
    assert "good condition" in project.run("snakemake --lint")
    assert "Edit params.yaml, or run `dvc exp run -S" in project.run(f"{TABLE1} --config seeds=[1,2]", fails=True)
    project = Project(project.folder.rename(project.folder.with_name("{v2}")))
    assert len(project.run(TABLE1, fails=True).splitlines()) <= 2


def test_forcing_restores_and_read_only_links_do_not_block_it(project):
    """DVC's hard links are read-only. Root may write to any file, and so gives that right up."""
    runs = project.read("runs.csv")
    project.run("mkdir cache && cp -al runs results cache && chmod a-w runs/*/* results/*")
    as_a_user = "setpriv --bounding-set=-dac_override " if os.geteuid() == 0 else ""
    output = project.run(f"{as_a_user}{AVERAGE} -R train")
    assert output.count("seed 1] not made again: restored from its spare copy. To force that, delete") == 4
    assert (trained(output), project.read("runs.csv")) == ([], runs)


@pytest.mark.slow
@pytest.mark.longest
def test_a_short_study_file_gets_what_it_asks_for_and_no_more(tmp_path):
    project = Project.tiny(tmp_path / "project")
    (project / "books").mkdir()
    (project / "books/one.txt").write_text(prose(sentences(150)))
    shutil.copy(ROOT / "examples/study.yaml", project / "params.yaml")
    planned = project.run("snakemake --dry-run")
    assert planned.count(": train: ") == 6
    assert not [rule for rule in ("figure4", "table2", "generate") if f"\n{rule} " in planned]
    assert "has no section `figure4`" in project.run("snakemake figure4", fails=True)


def test_make_passes_any_target_on():
    def commands(*arguments):
        return subprocess.check_output(["make", "--dry-run", *arguments], cwd=ROOT, text=True)

    assert "snakemake --cores all table1\n" in commands("table1")
    assert "snakemake --cores 3 oracle\n" in commands("oracle", "CORES=3")
    assert "snakemake --cores all tune\n" in commands("TARGET=tune")
