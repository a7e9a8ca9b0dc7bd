"""Projects that the first release really made. Its code comes from this repository's history."""

import json
import os
import re
import shutil
import signal
import subprocess

import pandas as pd
import pytest
import yaml
from projects import FILES, HELD_ROW, LM, Project, trained
from texts import ROOT

import exposure_bias

pytestmark = pytest.mark.workflow

RELEASE = "3600c2a"
OURS = {"label": "OURS", "method": "erpo", "latent": True, "alpha": 0.006, "beta": 0.067}
SMOOTH = {"label": "SMOOTH", "method": "smoothing.py", "smoothing": 0.1}
TWIN = {"label": "TWIN", "method": "word_dropout", "keep": HELD_ROW["keep"]}  # the held row, never interrupted


def packages(environment):
    *from_conda, from_pip = yaml.safe_load(environment.read_text())["dependencies"]
    return {re.match(r"[\w.-]+", line)[0] for line in from_conda + from_pip["pip"]}


@pytest.fixture(scope="session")
def made_by_the_release(tmp_path_factory):
    """Made by `init`, with Table 1, a pretrained seq2seq, and one more row that was stopped at step 4."""
    folder = tmp_path_factory.mktemp("released")
    archive = subprocess.run(["git", "archive", RELEASE], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this copy lacks the git history")
    (folder / "code").mkdir()
    subprocess.run(["tar", "-x", "-C", folder / "code"], input=archive.stdout, check=True)
    project = Project(folder)
    project.import_from(folder / "code/src")
    project.run("python -m exposure_bias init project --preset tiny")
    project.folder /= "project"
    shutil.copy(folder / "code/examples/label_smoothing.py", project / "smoothing.py")
    training = {"max_epochs": 2, "precision": "float32"}  # on some CPUs the release's `auto` chose otherwise
    project.set(seeds=[1], training=training, table2={"pretrain_epochs": 1, "epochs": 1})
    project.rows(lm=LM, ours=OURS, smooth=SMOOTH, twin=TWIN)
    project.run("snakemake --cores 2 table1")
    seq2seq = [
        name for name in json.loads((project / ".exposure-bias/plan.json").read_text())["jobs"] if "seq2seq" in name
    ]
    project.run(f"snakemake --cores 2 {seq2seq[0]}/done")
    table = project.table()

    project.hold_at_step_4()
    project.rows(lm=LM, ours=OURS, smooth=SMOOTH, twin=TWIN, held=HELD_ROW)
    process = project.start_and_wait("exec snakemake --cores 2 table1")
    os.killpg(process.pid, signal.SIGTERM)
    (project / "hold").unlink()
    process.communicate()
    return project.folder, table | {"HELD": table["TWIN"]}


def copy_of(made, tmp_path):
    return Project(shutil.copytree(made[0], tmp_path / "project", symlinks=True))


def test_a_project_made_by_init(made_by_the_release, tmp_path):
    project, table = copy_of(made_by_the_release, tmp_path), made_by_the_release[1]
    old_runs = {path: path.read_bytes() for path in project.folder.glob("runs/*/model.pt")}
    assert exposure_bias.load("OURS", project=project.folder).latent
    assert len(exposure_bias.load("SMOOTH", project=project.folder).score("He said so.")) == 1
    assert sorted(project.run("echo 'said the police' | exposure-bias decode seq2seq").split()) == [
        "police",
        "said",
        "the",
    ]
    refusal = project.run("snakemake --cores 1", fails=True)
    assert "`exposure-bias upgrade`" in refusal
    assert "ImportError" not in refusal
    project.run("exposure-bias prune --delete")  # which must leave all that the upgrade will keep

    edited = ["Snakefile", "workflow/rules/jobs.smk", "workflow/envs/jobs.yaml", "profiles/slurm/config.yaml"]
    for name in edited:
        (project / name).write_text((project / name).read_text() + "# mine\n")
    output = project.run("exposure-bias run table1")
    assert "[HELD, seed 1] resuming from step 4" in output
    assert trained(output) == ["HELD, seed 1"]
    assert "Rule: word2vec" not in output
    assert project.table() == table
    assert pd.read_csv(project / "results/runs.csv")["kept"].all()
    assert all(path.read_bytes() == content for path, content in old_runs.items())
    edited[1] += ".before-upgrade"
    assert all("# mine" in (project / name).read_text() for name in edited)
    needed = packages(ROOT / "workflow/envs/jobs.yaml") - {"numpy", "tokenizers"}  # those come with others
    assert packages(project / "workflow/envs/jobs.yaml") == needed
    assert "rule all" in project.run("snakemake -n")
    assert project.run("exposure-bias upgrade") == "The project is up to date. Kept 0 runs of the earlier version.\n"

    # The pretraining's optimiser state has the old format.
    assert project.trains("exposure-bias run table2 --until train_system") == ["BSO, seed 1", "ConBSO, seed 1"]


def test_a_clone_that_was_pulled_and_has_lost_its_data(made_by_the_release, tmp_path):
    project = copy_of(made_by_the_release, tmp_path)
    project.run("rm -r workflow profiles data")
    for name in FILES:
        (shutil.copytree if (ROOT / name).is_dir() else shutil.copy)(ROOT / name, project / name)
    assert len(project.own("sample LM -n 2").splitlines()) == 2
    project.rows(lm=LM)
    assert project.trains() == []
    assert project.table() == {"LM": made_by_the_release[1]["LM"]}

    project.set(seeds=[1], rows={"again": LM | {"label": "AGAIN"}})
    project.replace("src/exposure_bias/methods/likelihood.py", "context=step.gold,", "context=step.gold * 1,")
    assert "will be trained again: AGAIN" in project.run("snakemake -n table1")  # the upgrade keeps a run only once
