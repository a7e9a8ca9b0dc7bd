"""The real DVC: it versions everything, uploads no sentence, and deletes no file of the user's."""

import json
import os
import shutil
import signal

import pytest
from projects import DROP, LM, ORDERING, Project, holds
from scratch import Scratch
from texts import ROOT

import exposure_bias
from exposure_bias.base.errors import UserError
from exposure_bias.base.version import VERSION
from exposure_bias.project.init import init

METRICS = ".exposure-bias/versioned/metrics.json"


def test_a_first_experiment_deletes_no_file_of_the_users_and_gives_git_no_sentence(project):
    project.run("echo /text.txt >> .gitignore && git add -A && git commit -qm start")
    are_there = project.put_own_files()
    assert project.trains("dvc exp run --name first") == []
    assert are_there()
    tracked = project.run("git ls-tree -r $(git for-each-ref --format '%(refname)' 'refs/exps/*/*/first')")
    assert ("dvc.lock" in tracked, ".exposure-bias" in tracked) == (True, False)


def test_a_push_holds_the_runs_and_no_sentence_until_that_is_asked_for(project, tmp_path):
    remote = tmp_path / "remote"
    assert project.trains(f"dvc repro && dvc remote add -d local {remote} && dvc push") == []
    assert not holds(remote) and not holds(project / ".dvc/cache")
    model = next(project.folder.glob("runs/*/model.pt")).read_bytes()
    assert any(path.read_bytes() == model for path in remote.rglob("*") if path.is_file())
    assert not list(project.folder.glob(".exposure-bias/spare/runs/*"))  # DVC's folder now has them

    project.replace("dvc.yaml", "&share_text false", "&share_text true")
    project.run("dvc repro && dvc push")
    assert holds(remote)


def test_all_that_quotes_a_users_text_is_private_and_public_data_is_not(scratch, monkeypatch, serve):
    def versioned():
        return {path.name.partition("-")[0] for path in scratch.folder.glob(".exposure-bias/versioned/*/")}

    monkeypatch.setenv("DVC_STAGE", "experiment")
    shutil.copy(ROOT / "dvc.yaml", scratch.folder)
    (scratch / "size.py").write_text((ROOT / "examples/stutter.py").read_text())
    scratch.set(rows={"lm": LM, **ORDERING}, decoding={"beams": [1]}, evaluation={"measures": ["size.py"]})
    scratch.set(generation={"temperatures": [1], "samples": 3}, tune={"row": "lm", "grid": {"latent": [False]}})
    scratch.set(continuations={"oracle": "lm", "prompts": 2, "prompt_tokens": 2, "tokens": 4, "decoders": ["greedy"]})
    scratch.make("page tune")
    words = [word.encode() for word in ("lantern", "kettle", "pilot", "storm")]
    quoting = {
        path.name
        for word in words
        for path in scratch.folder.glob(".exposure-bias/versioned/**/*.*")
        if path.is_file() and word in path.read_bytes()
    }
    assert quoting == {"model.pt"}  # which lists the vocabulary
    assert {"likelihood", "evaluate", "average", "comparisons", "tune"} <= versioned()

    scratch.set(rows={"lm": LM}, generation=None, continuations=None, tune=None, evaluation={"measures": []})
    scratch.set(vectors={"source": "word2vec", "epochs": 1, "dimensions": 4})
    scratch.set(corpus={"source": serve("text.txt", (scratch / "text.txt").read_bytes())})
    scratch.make("table1")
    assert versioned() == {"likelihood", "evaluate", "groups", "average"}  # an address may be private too
    assert len(list(scratch.folder.glob(".exposure-bias/spare/runs/*"))) == 3  # what has left DVC keeps a spare copy

    scratch.set(corpus={"source": "lee", "sentences": 100})
    scratch.make("table1")
    assert {"subset", "corpus", "word2vec", "vectors", "table1"} <= versioned()
    assert [path.name for path in (scratch / ".exposure-bias/private").iterdir()] == [".gitignore"]
    table = scratch.read("table1.md")
    scratch.remove("data", "runs", "measures", "results", ".exposure-bias/spare")  # as in a new clone
    scratch.make("table1")
    assert (scratch.computed, scratch.read("table1.md"), len(scratch.table())) == ([], table, 1)


def test_the_run_that_dvc_brings_replaces_ours_unless_dvc_has_never_had_ours(scratch, monkeypatch):
    def train(chance, under_dvc):
        shutil.rmtree(".exposure-bias", ignore_errors=True)
        shutil.rmtree("runs", ignore_errors=True)
        with monkeypatch.context() as patch:
            for name, value in {"CHANCE": chance, **({"DVC_STAGE": "experiment"} if under_dvc else {})}.items():
                patch.setenv(name, value)
            assert scratch.make() == ["own, seed 1"]
        return scratch.table()

    def after_a_checkout():
        shutil.rmtree(".exposure-bias/versioned", ignore_errors=True)
        shutil.copytree("theirs", ".exposure-bias/versioned")
        assert scratch.make() == []
        return scratch.table()

    body = "return step.loss(step.gold.where(step.coins(float(os.environ['CHANCE'])), 1), step.gold)"
    scratch.method("own.py", body, imports="import os")
    scratch.rows(own={"method": "own.py"})
    shutil.copy(ROOT / "dvc.yaml", scratch.folder)
    theirs = train("1", under_dvc=True)
    shutil.copytree(".exposure-bias/versioned", "theirs")
    assert train("0.5", under_dvc=True) != after_a_checkout() == theirs
    assert train("0.5", under_dvc=False) == after_a_checkout() != theirs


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
    are_there = clone.put_own_files()
    clone.run("dvc checkout", fails=True)  # as it does in any project, before anything is fetched
    clone.run("dvc pull")
    assert len(exposure_bias.load("LM", project=clone.folder).sample(2)) == 2
    assert Scratch(clone.folder, monkeypatch).make("table1") == []
    assert clone.table() == second != first
    assert are_there()

    are_there = project.put_own_files()
    project.run("rm -r runs/word* && git checkout -q old && dvc checkout")
    assert (project.trains("dvc repro"), project.table()) == ([], first)
    project.run("dvc gc --workspace --force && git checkout -qf - && ! dvc checkout && dvc pull && dvc destroy --force")
    assert are_there()


@pytest.mark.slow
@pytest.mark.longest
def test_experiments(project):
    first = project.table()
    project.run("git add -A && git commit -qm start")
    assert project.trains("dvc exp run -S rows.drop.keep=0.5") == ["DROP, seed 1"]
    second = project.table()
    assert second["LM"] == first["LM"]
    project.run("git add -A && git commit -qm half")

    assert project.trains("dvc exp run --temp --name back -S rows.drop.keep=0.9") == []
    assert project.table() == second
    changes = json.loads(project.run("dvc metrics diff --json HEAD back 2> /dev/null"))[METRICS]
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
def test_a_run_shares_no_file_with_dvcs_cache(project):
    project.run("dvc config cache.type symlink && dvc repro")
    model, [spare] = (
        next(project.folder.glob("runs/likelihood*/model.pt")),
        project.folder.glob(".*/versioned/like*/model.pt"),
    )
    whole = model.read_bytes()
    assert spare.is_symlink()
    model.write_bytes(whole[:-1])
    assert (project.trains(), model.read_bytes(), spare.read_bytes()) == ([], whole, whole)


@pytest.mark.slow
def test_a_coauthor_who_only_repeats_the_study_changes_nothing(project, tmp_path):
    """Each clone makes for itself what is private, and so with other dates."""
    project.set(decoding={"beams": [1]}, rows={"lm": LM, "drop": DROP, **ORDERING})
    project.replace("dvc.yaml", " table1", " table1 comparisons")
    share = "dvc repro && git add -A && git commit -qm more && dvc push"
    project.run(f"dvc remote add -d local {tmp_path / 'remote'} && {share} && git clone -q . {tmp_path / 'clone'}")
    clone = Project(tmp_path / "clone")
    assert clone.trains("dvc pull && dvc repro") == []
    assert clone.run("git status --porcelain") == ""

    project.replace("dvc.yaml", "&share_text false", "&share_text true")
    project.run(share)
    clone.run("git pull && dvc pull")
    assert holds(clone / ".exposure-bias/private")
