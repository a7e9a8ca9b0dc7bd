"""Projects that the release 332a5c2 really made, and a remote that it pushed to."""

import json
import os
import signal

import pytest
import yaml
from pretrained_models import save_model
from projects import DROP, HELD_ROW, LM, Project, holds
from releases import made_by
from scratch import SETTINGS, VECTORS, Scratch
from texts import pairs, sentences, write_pairs

import exposure_bias
from exposure_bias.data import vectors

pytestmark = pytest.mark.slow

# It makes the jobs behind a report in one process, since a start of Python for each would take minutes.
MAKE = """
import sys
from exposure_bias.cli import main
from exposure_bias.study.pipeline import Pipeline
pipeline = Pipeline(main=True)
jobs = pipeline.plan.needed_by(*map(pipeline.report, sys.argv[1:]))
pipeline.start(local=True)
for job in jobs:
    if "held" not in job.folder and not (job.is_report and any("held" in other.folder for other in jobs)):
        main(["job", job.folder])
"""
LENGTH = """
from exposure_bias import Measure
class Length(Measure):
    better = "higher"
    def value(self, generated):
        return len(generated.reference.splitlines())
"""


def released(tmp_path, **sections):
    project = made_by("332a5c2", tmp_path)
    (project / "text.txt").write_text("\n".join(sentences(150)), "utf-8")
    (project / "vectors.txt").write_text(VECTORS)
    (project / "make.py").write_text(MAKE)
    (project / "params.yaml").write_text(yaml.safe_dump(SETTINGS | {"format": 3} | sections, sort_keys=False))
    return project


def test_only_the_runs_that_were_wrong_are_trained_again(tmp_path, monkeypatch, caplog):
    old = released(tmp_path, vectors={"epochs": 1, "dimensions": 4}, decoding={"beams": [2]})
    save_model(old / "model")
    (old / "size.py").write_text(LENGTH)
    raw = {"task": "pairs", "source": write_pairs(old.folder, train=40, valid=4, test=4)}
    for name, end in {"tokenised": " .", "code": "\nend."}.items():
        records = ({"prompt": a[:-1] + " .", "completion": b[:-1] + end} for a, b in pairs(40))
        (old / f"{name}.jsonl").write_text("".join(f"{json.dumps(record)}\n" for record in records))
    tokenised = {"task": "pairs", "source": "tokenised.jsonl", "tokenize": False}
    code, lstm = {"task": "pairs", "source": "code.jsonl"}, {"kind": "lstm"}
    beam, by_bleu = {"criterion": "bleu", "valid_beam": 2}, {"criterion": "bleu"}
    pretrained = {"method": "likelihood", "corpus": raw, "model": {"pretrained": "./model"}}
    ordering_bso = {"method": "bso", "corpus": {"task": "ordering"}, "model": lstm, "training": beam}
    kept = {
        "lm": LM,
        "twin": DROP | {"label": "twin"},
        "from_noise": {"method": "likelihood", "model": {"embeddings": "random"}},
        "start": {"method": "likelihood", "corpus": raw, "model": lstm, "training": beam},
        "raml": {"method": "raml", "temperature": 0.1, "start_from": "start"},
        "greedy_bso": {"method": "bso", "start_from": "start", "training": {"valid_beam": 1}},
        "ordering_bso": ordering_bso,
        "tokenised_mrt": {"method": "mrt", "samples": 2, "corpus": tokenised, "model": lstm},
        "code": {"method": "likelihood", "corpus": code, "model": lstm, "training": by_bleu},
        "tuned": pretrained,
        "stock": pretrained | {"method": "none"},
    }
    wrong = {
        "bso": {"method": "bso", "start_from": "start"},
        "mrt": {"method": "mrt", "samples": 2, "start_from": "start"},
        "bso_on_312": ordering_bso | {"model": lstm | {"dropout": 0.3}},
        "by_lines": kept["code"] | {"training": {"criterion": "size.py"}},
        "by_case": pretrained | {"training": by_bleu},
    }
    old.hold_at_step_4()
    old.set(rows=kept | wrong | {"held": HELD_ROW}, training={"max_epochs": 2})
    old.run("python make.py average table2")
    for file in (*old.folder.glob("runs/*/job.json"), *old.folder.glob(".exposure-bias/**/runs/*/job.json")):
        manifest = json.loads(file.read_text())
        manifest["libraries"]["python"] = "3.12.1" if manifest["settings"].get("dropout") == 0.3 else "3.11.7"
        file.write_text(json.dumps(manifest))
    [held] = [job for job in json.loads((old / ".exposure-bias/plan.json").read_text())["jobs"] if "runs/held" in job]
    process = old.start_and_wait(f"exec python -m exposure_bias job {held}")
    os.killpg(process.pid, signal.SIGTERM)
    (old / "hold").unlink()
    process.communicate()
    stored = {path: path.read_bytes() for path in old.folder.glob("runs/*/model.pt")}

    project = Scratch(old.folder, monkeypatch)
    monkeypatch.setenv("PROJECT", str(project.folder))
    project.remove("data/word2vec-*", "data/vectors-*")  # they are made again, as on another machine
    table = vectors.table
    monkeypatch.setattr(vectors, "table", lambda *arguments: table(*arguments) * 1.000001)
    assert "`model.initialization: uniform` and `training.average: 0.997`" in project.command("upgrade")
    assert project.make("average table2") == sorted(f"{name}, seed 1" for name in [*wrong, "HELD"])
    assert "resuming from step 4" in caplog.text
    assert project.table()["HELD"] == project.table()["twin"]
    assert (project / project.csv("runs.csv")["folder"][0] / "model.pt") in stored  # a run on text keeps its name
    assert all(path.read_bytes() == content for path, content in stored.items())
    for path in stored:
        model = exposure_bias.load(path.parent)
        assert len(model.decode("Pam.") if model.has_inputs else model.sample(1)) == 1


def test_its_remote_is_pulled_and_the_change_of_outputs_deletes_nothing(tmp_path, monkeypatch):
    old = released(tmp_path)
    old.replace("params.yaml", "format: 3\n", "")
    old.replace("dvc.yaml", "\" all'", "\" table1'")
    old.run("python make.py table1")
    (old / "results/table2_final.tex").write_text("mine")  # which that release takes for its own
    old.run(f"dvc remote add -d store {tmp_path}/remote && dvc repro && dvc push")
    old.replace("dvc.yaml", "\" table1'", "\" all'")
    old.run("git add -A && git commit -qm old && git clone -q . ../by_dvc && git clone -q . ../by_pull")
    table, project = old.table(), Project(old.folder)

    assert "dvc.lock now lists the runs" in project.run("exposure-bias upgrade")
    project.run("dvc checkout")
    assert (project / "results/table2_final.tex").read_text() == "mine"
    assert project.table() == table
    assert all(any(project.folder.glob(f"{root}/*/job.json")) for root in ("data", "runs", "measures"))

    for name, commands in {
        "by_dvc": "exposure-bias upgrade && dvc pull",
        "by_pull": "exposure-bias pull && exposure-bias upgrade",
    }.items():
        are_there = (clone := Project(tmp_path / name)).put_own_files()
        clone.run(commands)
        assert (Scratch(clone.folder, monkeypatch).make("table1"), clone.table()) == ([], table)
        assert are_there()
    clone.replace("dvc.yaml", "\" all'", "\" table1'")
    assert clone.trains("dvc repro && dvc push") == []
    assert not holds(tmp_path / "remote")
