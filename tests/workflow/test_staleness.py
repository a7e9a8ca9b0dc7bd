"""After each change: exactly the trainings that it calls for, and the table that matches it."""

import hashlib
import json
import os
import shutil

import pytest
from projects import DROP, LM
from scratch import Failed
from texts import ROOT

from exposure_bias.base.errors import UserError
from exposure_bias.data import subset, vectors
from exposure_bias.modeling.methods.registry import BUILT_IN, Entry
from exposure_bias.project.params import load_settings
from exposure_bias.stages.questions import Study
from exposure_bias.store.code import digests

BOTH = ["DROP, seed 1", "LM, seed 1"]
KEEPS = "return step.loss(step.gold.where(step.coins({}), 1), step.gold)"


@pytest.fixture
def made(scratch):
    assert scratch.make() == BOTH
    return scratch


def test_editing_rows_and_seeds(made):
    first = made.table()
    made.rows(lm=LM, drop=DROP | {"keep": 0.5})
    assert made.make() == ["DROP, seed 1"]
    assert made.table()["LM"] == first["LM"]
    assert made.table()["DROP"] != first["DROP"]

    made.rows(renamed=DROP | {"label": "OTHER"})  # undone, relabelled, and LM removed
    assert (made.make(), made.table()) == ([], {"OTHER": first["DROP"]})

    made.set(seeds=[1, 2])
    assert made.make("table1") == ["OTHER, seed 2"]
    runs = made.csv("runs.csv")
    assert f"{runs['test_nll'].mean():.2f} ± {runs['test_nll'].std():.2f}" in made.read("table1.md")


def test_adding_a_method_of_ones_own(made):
    first = made.table()
    shutil.copy(ROOT / "examples/label_smoothing.py", "mine.py")
    made.rows(lm=LM, mine={"label": "MINE", "method": "mine.py", "smoothing": 2})
    with pytest.raises(UserError, match=r"rows\.mine: smoothing must be at least 0"):
        made.make()
    made.replace("params.yaml", "smoothing: 2", "smoothing: 0.3")
    made.replace("mine.py", "from exposure_bias", "from helper import SCALE\nfrom exposure_bias")
    made.replace("mine.py", "label_smoothing=self.smoothing", "label_smoothing=SCALE * self.smoothing")
    (made / "helper.py").write_text("SCALE = 1\n")
    assert made.make() == ["MINE, seed 1"]
    assert made.table()["MINE"] != made.table()["LM"] == first["LM"]
    assert "runs/mine-smoothing0.3-det-seed1-" in made.read("runs.csv")
    made.replace("helper.py", "1", "0")
    assert made.make() == ["MINE, seed 1"]
    assert made.table()["MINE"] == pytest.approx(first["LM"], abs=1e-4)


def test_swapping_two_helper_files_is_an_edit(scratch):
    scratch.method("own.py", KEEPS.format("a.X - b.X / 2"), imports="import a, b")
    scratch.rows(own={"method": "own.py"})
    for values in ((1, 0.6), (0.6, 1)):
        for name, value in zip("ab", values, strict=True):
            (scratch / f"{name}.py").write_text(f"X = {value}\n")
        assert scratch.make() == ["own, seed 1"]


def test_two_copies_of_a_method_are_two_methods(scratch):
    for name in "ab":
        scratch.method(f"{name}/own.py", KEEPS.format("{'a': 1, 'b': 0.2}[pathlib.Path(__file__).parent.name]"))
    scratch.rows(a={"method": "a/own.py"}, b={"method": "b/own.py"})
    assert scratch.make() == ["a, seed 1", "b, seed 1"]
    assert scratch.table()["a"] != scratch.table()["b"]


def test_a_path_field_is_an_input_by_its_content(scratch):
    scratch.method("own.py", KEEPS.format("float(self.rate.read_text())"), fields="rate: pathlib.Path")
    (scratch / "scaled.py").write_text(
        "import pathlib, exposure_bias\nclass Scaled(exposure_bias.Measure):\n"
        "    scale: pathlib.Path = pathlib.Path('scale')\n"
        "    def value(self, generated): return float(self.scale.read_text())\n"
    )
    scratch.set(rows={"own": {"method": "own.py", "rate": "rate"}}, evaluation={"measures": ["scaled.py"]})
    scratch.set(generation={"temperatures": [1], "samples": 3})
    with pytest.raises(UserError, match=r"rows\.own: `rate` is a Path.*no file at 'rate'"):
        scratch.make()
    for rate, scale, trained in [("1", 2, ["own, seed 1"]), ("1", 3, []), ("0.5", 3, ["own, seed 1"]), ("1", 3, [])]:
        (scratch / "rate").write_text(rate)
        (scratch / "scale").write_text(str(scale))
        assert scratch.make("generation") == trained
        assert set(scratch.csv("generation.csv")["scaled"]) == {scale}


@pytest.mark.parametrize(
    ("file", "old", "new", "renamed"),
    [
        ("modeling/models/sentence.py", "import torch\n", "import torch  # a comment\n", set()),
        ("base/files.py", "Free some disk space", "Make room", set()),
        ("modeling/training/loop.py", "Lower the learning rate", "Try a lower rate", set()),
        ("modeling/training/loop.py", "title: str) -> History", "title: str | None) -> History", set()),
        ("stages/summary/average.py", '"runs.csv"', '"runs" + ".csv"', {"average"}),
        ("stages/likelihood/jobs.py", "value.nll.mean()", "(value.nll + 0).mean()", {"evaluate", "average"}),
        (
            "modeling/methods/word_dropout.py",
            "coins(self.keep)",
            "coins(self.keep + 0)",
            {"DROP,", "evaluate", "average"},
        ),
        ("modeling/models/sentence.py", "** 0.5", "** 0.1", {"LM,", "DROP,", "evaluate", "average"}),
        ("modeling/models/settings.py", "self.heads or 4", "self.heads or 6", {"LM,", "DROP,", "evaluate", "average"}),
    ],
)
def test_an_edit_of_our_code_renames_what_it_affects(scratch, file, old, new, renamed):
    def planned():
        study = Study(load_settings())
        return {(job.folder, job.title.split()[0]) for job in study.plan.needed_by(study.report("average"))}

    before = planned()
    scratch.edit_code(file, old, new)
    assert {title for _, title in planned() - before} == renamed


def test_an_edit_of_the_reader_that_gives_the_same_corpus_trains_nothing(made):
    made.edit_code("data/subset.py", "random.Random(seed)", "random.Random(seed + 0)")
    made.make()
    assert [job.title for job in made.computed] == ["subset", "vocabulary", "average"]


def test_a_release_retrains_only_what_a_raised_revision_covers(made, monkeypatch):
    """A release is an edit together with its new digests."""
    made.edit_code("modeling/training/loop.py", "unread", "waiting")
    digest = digests.our_modules(["modeling.training.loop"])["modeling.training.loop"]
    monkeypatch.setitem(digests._released(), "modeling.training.loop", {"digest": digest, "file": ""})
    assert made.make() == []
    monkeypatch.setitem(BUILT_IN, "word_dropout", Entry(revision=2))
    assert made.make() == ["DROP, seed 1"]


def test_editing_the_corpus(made):
    first = made.table()
    made.replace("text.txt", "lantern", "lamp post")
    assert made.make("table1") == BOTH
    assert not set(made.table().values()) & set(first.values())
    assert "lamp\n" in (made / json.loads(made.read("corpus.json"))["vocabulary_file"]).read_text("utf-8")


def test_touching_deleting_and_moving_train_nothing(made, monkeypatch):
    table = made.read("runs.csv")
    for path in made.folder.rglob("*"):
        os.utime(path, (0, 2e9 if path.suffix == ".txt" else 1e9))
    assert "Up to date" in made.notices()
    made.remove(".exposure-bias", "data")
    (made / "results/runs.csv").write_text("tampered")
    made.folder = made.folder.rename(made.folder.with_name("moved"))
    monkeypatch.chdir(made.folder)
    assert (made.make(), made.read("runs.csv")) == ([], table)


def test_changing_the_normalisation_reuses_word2vec(scratch):
    scratch.set(vectors={"source": "word2vec", "epochs": 1, "dimensions": 4}, rows={"lm": LM})
    scratch.make()
    scratch.set(vectors={"normalization": "unit"})
    scratch.make()
    assert [job.kind for job in scratch.computed if job.plain_data] == ["normalize"]


def test_a_higher_limit_on_epochs_leaves_a_converged_run_alone(scratch):
    scratch.set(
        corpus={"sentences": 60}, training={"max_epochs": 50, "learning_rate": 0.2, "patience": 1, "average": 0}
    )
    scratch.rows(lm=LM)
    scratch.make()
    first, [epochs] = scratch.table(), scratch.csv("runs.csv")["epochs"]
    assert 1 < epochs < 50
    scratch.set(training={"max_epochs": 500})
    assert (scratch.make(), scratch.table()) == ([], first)

    scratch.set(training={"curve_sentences": 3})
    assert "`training.curve_sentences` has changed, so these runs will be trained" in scratch.notices()
    scratch.set(training={"curve_sentences": 1000, "max_epochs": int(epochs) - 1})
    assert scratch.make() == ["LM, seed 1"]


def test_tuning_is_written_again_from_its_runs_but_all_never_trains_for_it(scratch):
    scratch.set(rows={"drop": DROP}, tune={"row": "drop", "grid": {"keep": [0.9, 0.5]}})
    assert scratch.make("all") == ["DROP, seed 1"]
    assert scratch.make("tune") == ["DROP keep=0.5, seed 1"]
    scratch.rows(drop=DROP | {"label": "RENAMED"})
    assert scratch.make("all") == []
    assert "RENAMED" in scratch.read("tune.md")


def test_a_report_that_is_withdrawn_is_announced(scratch, caplog):
    scratch.set(rows={"drop": DROP}, tune={"row": "drop", "grid": {"keep": [0.5]}})
    scratch.make("tune")
    scratch.set(tune={"grid": {"keep": [0.4]}})
    scratch.make()
    assert "The report tune no longer fits" in caplog.text
    assert not (scratch / "results/tune.md").exists()


def test_a_run_that_is_trained_again_takes_its_numbers_with_it(scratch, monkeypatch):
    """Its weights depend on a variable that no digest covers, as they may on the hardware."""
    scratch.method("own.py", KEEPS.format("float(os.environ['CHANCE'])"), imports="import os")
    scratch.rows(own={"method": "own.py"})
    tables = []
    for chance in ("1", "0.5"):
        monkeypatch.setenv("CHANCE", chance)
        assert scratch.make() == ["own, seed 1"]
        tables.append(scratch.table())
        scratch.remove("runs/own*", ".exposure-bias/spare/runs/own*")
    assert tables[0] != tables[1]


def test_a_download_is_pinned_at_its_first_use(scratch, serve):
    vectors = (scratch / "vectors.txt").read_bytes()
    scratch.set(vectors={"source": (address := serve("v.txt", vectors))}, rows={"lm": LM})
    scratch.make()
    serve("v.txt", vectors.replace(b"the 1 0", b"the 0 5"))
    scratch.remove("data")
    scratch.rows(lm=LM, drop=DROP)
    with pytest.raises(Failed, match=r"v\.txt has the SHA-256 checksum"):
        scratch.make()
    pinned = (scratch / "sources.lock").read_text()
    (scratch / "sources.lock").unlink()  # as for a colleague who got the runs alone
    with pytest.raises(Failed, match=r"v\.txt has the SHA-256 checksum"):
        scratch.make()
    changed = hashlib.sha256(vectors.replace(b"the 1 0", b"the 0 5")).hexdigest()
    scratch.replace("sources.lock", hashlib.sha256(vectors).hexdigest(), changed)
    scratch.rows(lm=LM)
    with pytest.raises(Failed, match=r"v\.txt has changed since runs/likelihood"):
        scratch.make("table1")
    scratch.rows(lm=LM, drop=DROP)
    (scratch / "sources.lock").write_text(pinned)
    serve("v.txt", vectors)
    assert scratch.make() == ["DROP, seed 1"]
    serve("v.txt", vectors.replace(b"the 1 0", b"the 0 7"))
    scratch.set(vectors={"source": address + "#2"})
    assert scratch.make() == BOTH


def test_word2vecs_rounding_is_tolerated_and_other_text_is_not(scratch, monkeypatch):
    scratch.set(vectors={"source": "word2vec", "epochs": 1, "dimensions": 4}, rows={"lm": LM})
    scratch.make()
    table = vectors.table
    monkeypatch.setattr(vectors, "table", lambda *arguments: table(*arguments) * 1.000001)
    scratch.remove("data")
    assert scratch.make("table1") == []

    draw = subset.draw
    monkeypatch.setattr(subset, "draw", lambda *arguments: draw(*arguments)[::-1])
    scratch.remove("data")
    scratch.rows(lm=LM | {"label": "AGAIN"})
    with pytest.raises(Failed, match="is not the text that runs/likelihood"):
        scratch.make("table1")
