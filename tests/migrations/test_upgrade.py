"""Projects that the first two releases really made."""

import json
import os
import shutil
import signal

import pytest
from projects import HELD_ROW, LM, Project
from releases import made_by
from scratch import VECTORS, Scratch
from texts import sentences

import exposure_bias
from exposure_bias.base.errors import UserError
from exposure_bias.data import vectors

pytestmark = pytest.mark.slow

ROWS = {
    "lm": LM,
    "ss": {"label": "SS", "method": "scheduled_sampling", "latent": True, "keep": 0.9},
    "smooth": {"label": "SMOOTH", "method": "smoothing.py", "smoothing": 0.1},
    "twin": {"label": "TWIN", "method": "word_dropout", "keep": HELD_ROW["keep"]},  # the held row, never interrupted
    "held": HELD_ROW,
}
# It makes the jobs behind a report in one process, since a start of Python for each would take minutes.
MAKE = """
import json, subprocess, sys
from exposure_bias.cli import main
subprocess.run(["snakemake", "--cores", "1", "--until", sys.argv[1], "--", "table1", "table2"], check=True)
for folder, job in json.load(open(".exposure-bias/plan.json"))["jobs"].items():
    if not any(part in folder for part in sys.argv[2:]):
        main(["job", folder])
"""


@pytest.fixture(params=["3600c2a", "34e329b"])
def released(request, tmp_path):
    """Made by `init` from text in a code page: Table 1's runs, a trained seq2seq, and a run stopped at step 4."""
    project = made_by(request.param, tmp_path)
    shutil.copy(tmp_path / "code/examples/label_smoothing.py", project / "smoothing.py")
    (project / "text.txt").write_text("\n".join(sentences(250)), "cp1252")
    (project / "vectors.txt").write_text(VECTORS)
    project.hold_at_step_4()
    source = {"source": "vectors.txt"} if request.param == "3600c2a" else {"epochs": 1}
    project.set(corpus={"source": "text.txt"}, vectors=source, seeds=[1], rows=ROWS)
    project.set(training={"max_epochs": 2, "precision": "float32"}, table2={"pretrain_epochs": 1, "epochs": 1})
    (project / "make.py").write_text(MAKE)
    first_rule = "corpus" if request.param == "3600c2a" else "subset"
    project.run(f"python make.py {first_rule} held own-keep erpo bso decode generate marginal reference results/")

    [held] = [
        name
        for name in json.loads((project / ".exposure-bias/plan.json").read_text())["jobs"]
        if "keep0.9-det" in name and "word_" not in name and name.startswith("runs/")
    ]
    process = project.start_and_wait(f"exec python -m exposure_bias job {held}")
    os.killpg(process.pid, signal.SIGTERM)
    (project / "hold").unlink()
    process.communicate()
    return Project(project.folder)


def test_a_project_of_a_release_upgrades_with_no_training(released, tmp_path, monkeypatch, caplog):
    stored = {path: path.read_bytes() for path in released.folder.glob("runs/*/model.pt")}
    nlls = sorted(
        json.loads(path.read_text())["test_nll"] for path in released.folder.glob("measures/evaluate*/result.json")
    )
    others = [shutil.copytree(released.folder, tmp_path / name) for name in ("unused", "without data")]
    edited = ["dvc.yaml", "profiles/slurm/config.yaml", "params.yaml"]
    for name in edited:
        (released / name).write_text((released / name).read_text() + "# mine\n")

    assert "Took over 7 runs" in released.run("exposure-bias run --dry-run table1")
    assert all("# mine" in (released / name).read_text() for name in ("dvc.yaml.before-upgrade", *edited[1:]))
    assert "encoding: cp" in (released / "params.yaml").read_text().replace("iso8859-", "cp")
    project = Scratch(released.folder, monkeypatch)
    monkeypatch.setenv("PROJECT", str(project.folder))
    before = project.files()
    assert project.command("upgrade") == "The project is up to date. Took over 0 runs of an earlier version.\n"
    assert {
        path for path, time in project.files().items() if before.get(path) != time and "locks" not in path.parts
    } == set()

    assert project.make("average table2") == ["BSO, seed 1", "ConBSO, seed 1", "HELD, seed 1"]  # none was finished
    assert "resuming from step 4" in caplog.text
    assert project.csv("table2.csv").groupby("row")["beam"].agg(list)["seq2seq"] == [1, 5, 10]
    table = project.table()
    assert table.pop("HELD") == pytest.approx(table["TWIN"], rel=1e-6)  # the release rounded its sums in another order
    assert sorted(table.values()) == pytest.approx(nlls)
    assert all(path.read_bytes() == content for path, content in stored.items())
    project.replace("smoothing.py", "=self.smoothing", "=self.smoothing / 2")
    project.edit_code("modeling/methods/scheduled_sampling.py", "1 - self.keep", "1.0 - self.keep")
    assert project.make() == ["SMOOTH, seed 1", "SS, seed 1"]
    project._edits.clear()

    assert exposure_bias.load("SS", project=others[0]).latent  # before any upgrade
    assert len(exposure_bias.load(next(iter(stored)).parent).score("He said so.")) == 1
    project.folder = others[1]
    monkeypatch.chdir(project.folder)
    project.remove("data/vectors-*", "data/pairs-*")
    with pytest.raises(UserError, match="exposure-bias upgrade"):
        project.make()
    if any(project.folder.glob("data/word2vec-*")):  # they are made again, as on another machine
        project.remove("data/word2vec-*")
        table = vectors.table
        monkeypatch.setattr(vectors, "table", lambda *arguments: table(*arguments) * 1.000001)
    assert "Took over 7 runs" in project.command("upgrade")
