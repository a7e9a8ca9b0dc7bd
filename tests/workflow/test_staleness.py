"""After each change: exactly the trainings that it calls for, and the table that matches it."""

import json
import shutil

import pandas as pd
import pytest
from projects import DROP, LM, Project
from texts import ROOT

pytestmark = pytest.mark.workflow
BOTH = ["DROP, seed 1", "LM, seed 1"]


def test_editing_rows_and_seeds(project):
    first = project.table()
    project.rows(lm=LM, drop=DROP | {"keep": 0.5})
    assert project.trains() == ["DROP, seed 1"]
    edited = project.table()
    assert edited["LM"] == first["LM"]
    assert edited["DROP"] != first["DROP"]

    project.rows(renamed=DROP | {"label": "OTHER"})  # undone, relabelled, and LM removed
    assert project.trains() == []
    assert project.table() == {"OTHER": first["DROP"]}

    project.rows(drop=DROP)
    project.set(seeds=[1, 2])
    assert project.trains() == ["DROP, seed 2"]
    runs = pd.read_csv(project / "results/runs.csv")
    assert runs["seed"].tolist() == [1, 2]
    assert f"{runs['test_nll'].mean():.2f} ± {runs['test_nll'].std():.2f}" in project.read("table1.md")

    listing = project.run("python -m exposure_bias prune")
    unused = [line.split()[-1] for line in listing.splitlines() if "MB  runs/" in line]
    assert [name.rpartition("-")[0] for name in unused] == [
        "runs/likelihood-det-seed1",
        "runs/word_dropout-keep0.5-det-seed1",
    ]
    assert "there is no row 'lm'" in project.run("python -m exposure_bias prune --delete", fails=True)
    assert all((project / name).exists() for name in unused)
    project.set(oracle={"teacher": "drop", "rows": ["drop"]}, tune={"row": "drop", "grid": {"keep": [1]}})
    project.run("python -m exposure_bias prune --delete")
    assert sorted(f"runs/{path.name}" for path in project.folder.glob("**/runs/*/")) == sorted([*runs["folder"]] * 2)


def test_adding_a_method_of_ones_own(project):
    first = project.table()
    shutil.copy(ROOT / "examples/label_smoothing.py", project / "mine.py")
    project.rows(lm=LM, mine={"label": "MINE", "method": "mine.py", "smoothing": 2})
    assert "rows.mine: smoothing must be at least 0" in project.run("snakemake -n", fails=True)
    project.replace("params.yaml", "smoothing: 2", "smoothing: 0.3")
    project.replace("mine.py", "from exposure_bias", "from helper import SCALE\nfrom exposure_bias")
    project.replace("mine.py", "label_smoothing=self.smoothing", "label_smoothing=SCALE * self.smoothing")
    (project / "helper.py").write_text("SCALE = 1\n")
    assert project.trains() == ["MINE, seed 1"]
    assert project.table()["MINE"] > project.table()["LM"] == first["LM"]
    assert "runs/mine-smoothing0.3-det-seed1-" in project.read("runs.csv")
    project.replace("helper.py", "1", "0")
    assert project.trains() == ["MINE, seed 1"]
    assert project.table()["MINE"] == pytest.approx(first["LM"], abs=1e-3)


def test_editing_code(project):
    first, source = project.table(), "src/exposure_bias"
    project.replace(f"{source}/reports/table1.py", "Table 1: training", "Edited: training")
    project.replace(f"{source}/measures/evaluate.py", "value.nll.mean().item()", "value.nll.mean().item() + 100")
    project.replace(f"{source}/models/sentence.py", "import torch\n", "import torch  # a comment\n")
    project.replace(f"{source}/files.py", "Free some disk space", "Make room")
    project.replace(f"{source}/training/loop.py", "Lower the learning rate", "Try a lower rate")
    project.replace(f"{source}/training/loop.py", "title: str) -> History", "title: str | None) -> History")
    assert project.own("sample LM -n 1")
    assert "train " not in project.run("snakemake -n table1 --quiet rules")
    project.replace(f"{source}/data/subset.py", "random.Random(seed)", "random.Random(seed + 0)")  # the same corpus
    assert project.trains() == []
    assert project.read("table1.md").startswith("# Edited")
    second = project.table()
    assert second == pytest.approx({label: nll + 100 for label, nll in first.items()})

    (project / source / "methods/chance.py").write_text("KEEP = 0.9\n")
    project.replace(f"{source}/methods/word_dropout.py", "step.coins(self.keep)", "step.coins(KEEP)")
    project.replace(f"{source}/methods/word_dropout.py", "\nif TYPE_CH", "from .chance import KEEP\n\nif TYPE_CH")
    assert "Kept 1 runs" in project.own("keep")
    project.replace(f"{source}/methods/chance.py", "0.9", "1")
    assert project.trains() == ["DROP, seed 1"]
    assert project.table() == dict.fromkeys(first, second["LM"])

    project.replace(f"{source}/models/sentence.py", "** 0.5", "** 0.1")
    assert project.trains() == BOTH
    assert second["LM"] not in project.table().values()


def test_editing_the_corpus(project):
    first = project.table()
    project.replace("text.txt", "lantern", "lamp post")
    project.rows(lm=LM)
    assert project.trains() == ["LM, seed 1"]
    assert not set(project.table().values()) & set(first.values())
    assert "lamp\n" in (project / json.loads(project.read("corpus.json"))["vocabulary_file"]).read_text("utf-8")


def test_touching_deleting_and_moving_train_nothing(project):
    first, table = project.table(), project.read("table1.md")
    project.run("find . -path ./.git -prune -o -type f -exec touch {} + && touch text.txt data/*/*")
    assert "Up to date: open results/table1.md.\nNothing to be done" in project.run("snakemake --cores 2 table1")
    project.run("rm -r .snakemake .exposure-bias data && echo tampered > results/table1.md")
    assert project.trains() == []
    assert (project.table(), project.read("table1.md")) == (first, table)
    assert (project / json.loads(project.read("corpus.json"))["vocabulary_file"]).exists()


def test_commits_and_remotes(project, tmp_path):
    first = project.table()
    assert project.trains("dvc repro") == []
    project.run(f"dvc remote add -d local {tmp_path / 'remote'} && git add -A && git commit -qm old && git tag old")
    project.rows(lm=LM, drop=DROP | {"keep": 0.5})
    assert project.trains("dvc repro") == ["DROP, seed 1"]
    second = project.table()
    project.run("git commit -qam new && dvc push")
    assert project.trains() == []
    assert project.table() == second != first

    project.run(f"git clone -q . {tmp_path / 'clone'}")
    clone = Project(tmp_path / "clone")
    assert clone.trains("dvc pull && dvc repro") == []
    assert clone.table() == second

    project.run("git checkout -q old && dvc checkout")
    assert project.table() == first
    assert project.trains("dvc repro") == []
    assert project.table() == first

    for place in (project, clone):
        place.rows(lm=LM, drop=DROP | {"keep": 0.7})
        assert place.trains("dvc repro") == ["DROP, seed 1"]
    assert project.table() == clone.table()
    assert clone.table()["DROP"] not in (first["DROP"], second["DROP"])


def test_experiments(project):
    first = project.table()
    project.run("git add -A && git commit -qm start")
    # This starts by deleting all that dvc.lock does not list, which here is every run.
    assert project.trains("dvc exp run -S rows.drop.keep=0.5") == ["DROP, seed 1"]
    second = project.table()
    assert second["LM"] == first["LM"]
    assert second["DROP"] != first["DROP"]
    project.run("git add -A && git commit -qm half")

    assert project.trains("dvc exp run --temp --name back -S rows.drop.keep=0.9 -S +rows.lm.latent=true") == [
        "LM, seed 1"
    ]
    assert project.table() == second
    changes = json.loads(project.run("dvc metrics diff --json HEAD back 2> /dev/null"))["results/metrics.json"]
    assert changes["rows.drop.test_nll"] == pytest.approx(
        {"old": second["DROP"], "new": first["DROP"], "diff": first["DROP"] - second["DROP"]}
    )
    project.run("dvc plots show")
    plots = (project / "dvc_plots/index.html").read_text()
    assert "valid_nll" in plots
    assert '"color": {"field": "label"' in plots
