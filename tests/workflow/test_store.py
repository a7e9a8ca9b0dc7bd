"""Runs that are damaged, deleted or made by other code: none is lost, and none leaves stale numbers."""

import os
import shutil

import pytest
from projects import DROP, LM
from scratch import Failed

from exposure_bias.base.errors import UserError
from exposure_bias.data.vocabulary import Vocabulary

KEEPS = "keep = {}\nreturn step.loss(step.gold.where(step.coins(keep), 1), step.gold)"


@pytest.fixture
def made(scratch):
    scratch.make()
    return scratch


def test_a_damaged_model_comes_back_from_its_spare_copy(made):
    first, model, other = made.table(), made.model_of(), made.model_of("word_dropout")
    whole = model.read_bytes(), other.read_bytes()
    os.truncate(model, 1000)
    other.unlink()
    assert made.make() == []
    assert (model.read_bytes(), other.read_bytes(), made.table()) == (*whole, first)


def test_without_a_spare_copy_damage_is_an_error_with_a_narrow_remedy(made):
    model = made.model_of("word_dropout")
    model.write_bytes(model.read_bytes()[:-1])
    made.remove(".exposure-bias/spare")
    remedy = f"`dvc checkout --force .exposure-bias/versioned`.* delete the folder runs/{model.parent.name}"
    with pytest.raises(UserError, match=remedy):
        made.make()


def test_an_edited_result_is_set_aside_and_no_other_file_is_touched(made, caplog):
    made.make("comparisons")
    ours = made.read("comparisons.tex")
    for name in ("comparisons.tex", "table1.md", "table2_final.tex", "comparisons.edited.tex"):
        (made / "results" / name).write_text(f"my {name}")
    made.make("table1 comparisons")
    assert made.read("comparisons.tex") == ours
    assert "your version is now results/comparisons.edited2.tex" in caplog.text
    made.set(seeds=[2])
    made.make("table1 comparisons")
    mine = {
        path.name: path.read_text() for path in made.folder.glob("results/[ct]*") if path.read_bytes()[:3] == b"my "
    }
    assert mine == {
        "comparisons.edited.tex": "my comparisons.edited.tex",
        "comparisons.edited2.tex": "my comparisons.tex",
        "table1.edited.md": "my table1.md",
        "table2_final.tex": "my table2_final.tex",
    }


def test_runs_from_another_machine_get_spare_copies(made):
    made.remove(".exposure-bias", "data", "measures", "results")
    assert made.make() == []
    made.remove("runs")
    assert made.make() == []


def test_prune_deletes_only_what_we_wrote(made):
    run = made.model_of("word_dropout").parent
    shutil.copytree(run, "runs/backup-202612251200")
    (run / "notes.txt").write_text("mine")
    made.set(rows={"lm": LM}, tune={"row": "gone", "grid": {"keep": [1]}})
    assert f"runs/{run.name}" in made.command("prune")
    with pytest.raises(Failed, match="Nothing was deleted"):
        made.command("prune --delete")
    made.set(tune=None)
    made.command("prune --delete")
    assert [path.name for path in run.iterdir()] == ["notes.txt"]
    assert len(list(made.folder.glob("**/model.pt"))) == 3  # LM's, its spare copy, and the user's backup


def test_keep_accepts_runs_of_other_code_but_not_of_other_data(made, monkeypatch):
    first, old = made.table(), made.model_of().parent.name
    made.edit_code("data/vocabulary.py", "END = 0", "END = 1 - 1")  # in the data's code and the runs'
    assert "will be trained again: LM, seed 1; DROP, seed 1" in made.notices()
    with pytest.raises(Failed, match="exposure-bias keep"):
        made.command("sample LM")
    made.command("prune --delete")  # it must leave what `keep` can use
    assert f"Kept LM, seed 1: took runs/{old}" in made.command("keep LM")
    assert (made.make("table1"), made.table()) == (["DROP, seed 1"], first)
    assert (
        "1 of these runs were made by other code than the present, and were kept by `exposure-bias keep`"
        in made.read("table1.md")
    )
    assert made.csv("runs.csv")["kept"].tolist() == [True, False]

    made.edit_code("data/vocabulary.py", "[:size]", "[:20]")
    most_frequent = Vocabulary.most_frequent
    monkeypatch.setattr(Vocabulary, "most_frequent", lambda text, *_: most_frequent(text, 20))
    assert "No run differs only in its code" in made.command("keep")


def test_keep_never_chooses_between_two_versions(scratch):
    scratch.set(rows={"own": {"method": "own.py"}}, seeds=[1, 2])
    made = {}
    for keep in (0.9, 0.5):
        scratch.method("own.py", KEEPS.format(keep))
        scratch.make()
        made[keep] = scratch.csv("runs.csv")["folder"][0], scratch.table()
    scratch.method("own.py", KEEPS.format(0.9).replace("keep", "share"))
    with pytest.raises(Failed, match="Several versions") as refusal:
        scratch.command("keep")
    assert all(folder in str(refusal.value) for folder, _ in made.values())
    assert "Kept 2 runs" in scratch.command(f"keep {made[0.9][0]}")
    assert (scratch.make(), scratch.table()) == ([], made[0.9][1])


def test_keep_takes_no_run_that_was_made_from_other_data(scratch):
    body, field = KEEPS.format("float(self.rate.read_text())"), "rate: pathlib.Path"
    scratch.method("own.py", body, field)
    scratch.rows(own={"method": "own.py", "rate": "rate"})
    tables = []
    for rate in ("0.9", "0.1"):
        (scratch / "rate").write_text(rate)
        assert "keep" not in scratch.notices()
        scratch.make()
        tables.append(scratch.table())
    (scratch / "rate").write_text("0.9")
    scratch.method("own.py", body.replace("keep", "share"), field)
    scratch.command("keep")
    assert (scratch.make(), scratch.table()) == ([], tables[0])


def test_keep_follows_a_method_that_was_moved(scratch):
    scratch.method("a/own.py", KEEPS.format(0.9))
    scratch.rows(own={"method": "a/own.py"})
    scratch.make()
    shutil.move("a", "b")
    scratch.rows(own={"method": "b/own.py"})
    assert "Kept 1 runs" in scratch.command("keep")


def test_keeping_a_student_does_not_keep_its_teacher(scratch):
    scratch.method("own.py", KEEPS.format(0.9))
    scratch.rows(big={"method": "own.py"}, student={"method": "distillation", "teacher": "big", "on_policy": 0})
    scratch.make()
    scratch.method("own.py", KEEPS.format(0.5))
    scratch.edit_code("modeling/methods/distillation.py", "self.on_policy", "(self.on_policy + 0)")
    with pytest.raises(Failed, match=r"learns from big.*name both rows"):
        scratch.command("keep student")
    assert "Kept 2 runs" in scratch.command("keep student big")


def test_status_after_a_failure(made):
    first = made.table()
    made.method("bad.py", KEEPS.format("float(open('absent').read())"))
    made.rows(lm=LM, drop=DROP, bad={"label": "BAD", "method": "bad.py"})
    with pytest.raises(Failed):
        made.make()
    status = made.command("status")
    assert "Failed:\n  BAD, seed 1: FileNotFoundError" in status
    assert "PARTIAL: 2 of 3 runs" in status
    lines = {line.split()[0]: line.split() for line in status.split("PARTIAL")[1].splitlines()}
    assert (lines["LM"][5], lines["BAD"][1:]) == (f"{first['LM']:.2f}", ["0", "of", "1"])
