"""Two people, one study."""

import pytest
import yaml
from projects import DROP, LM, Project
from scratch import Failed, Scratch

from exposure_bias.base.errors import UserError
from exposure_bias.project import merging

SHARE = "dvc repro && git add -A && git commit -qm step && dvc push"


@pytest.mark.slow
def test_each_adds_a_row_and_they_end_with_one_table(project, tmp_path, monkeypatch):
    def add_row(clone, key, keep):
        clone.rows(lm=LM, drop=DROP, **{key: DROP | {"label": key.upper(), "keep": keep}})
        return Scratch(clone.folder, monkeypatch).make("table1")

    project.run(f"git init -q --bare ../git && git remote add origin ../git && dvc remote add -d store {tmp_path}/dvc")
    project.run(f"{SHARE} && git push -qu origin HEAD && git clone -q ../git ../other")
    other = Project(tmp_path / "other")
    assert "Fetched 2 runs, and kept 0" in other.own("pull")
    assert other.read("runs.csv") == project.read("runs.csv")
    assert (add_row(project, "first", 0.5), add_row(other, "second", 0.7)) == (["FIRST, seed 1"], ["SECOND, seed 1"])
    assert project.trains("dvc repro && git commit -qam first && git push -q") == other.trains(SHARE) == []

    assert "CONFLICT (content): Merge conflict in dvc.lock" in other.run("git pull --no-rebase", fails=True)
    assert "Has your co-author run `dvc push`?" in other.own("pull", fails=True)
    assert len(list(other.folder.glob("runs/*/model.pt"))) == 3
    project.run("dvc push")
    assert "Fetched 1 runs, and kept 3" in other.own("pull")
    assert "\ntrain " not in other.run("snakemake -n table1")
    assert other.trains(f"{SHARE} && git push -q") == []

    are_there = project.put_own_files()
    assert project.trains("git pull -q --no-rebase && dvc pull && dvc exp run") == []
    assert are_there()
    assert project.table() == other.table()
    assert set(project.table()) == {"LM", "DROP", "FIRST", "SECOND"}


@pytest.mark.slow
@pytest.mark.longest
def test_dvc_pulls_after_a_run_that_it_did_not_start(project, tmp_path):
    project.run(f"dvc remote add -d store {tmp_path}/dvc && {SHARE}")
    project.rows(lm=LM, drop=DROP | {"keep": 0.5})
    assert project.trains() == ["DROP, seed 1"]
    assert project.run("git status --porcelain") == " M params.yaml\n"
    project.run("dvc pull")
    assert "\ntrain " not in project.run("snakemake -n table1")
    assert project.trains() == []


def conflict(project, base, ours, theirs):
    project.run("git init -q -b one")
    for text, commands in ((base, "git checkout -qb two"), (theirs, "git checkout -q one"), (ours, "! git merge two")):
        (project / "params.yaml").write_text(text)
        project.run(f"git add params.yaml && git commit -qm step && {commands}")
    return project / "params.yaml"


def test_two_new_rows_keep_the_lines_that_they_have_in_common(scratch):
    base, row = "rows: # ours\n  lm: {method: likelihood}\n", "  {}:\n    keep: {}\n    method: word_dropout\n"
    path = conflict(scratch, base, base + row.format("a", 0.5), base + row.format("b", 0.7).rstrip())
    merging.settle(path.relative_to(scratch.folder))
    assert path.read_text() == base + row.format("a", 0.5) + row.format("b", 0.7)
    assert yaml.safe_load(path.read_text())["rows"]["a"]["method"] == "word_dropout"


@pytest.mark.parametrize("ours", ["  lm: {label: LM}\ngeneration: {}\n", "  lm: {label: Base}\n"])
def test_a_new_row_beside_another_edit(scratch, ours):
    start, base = "rows: # ours\n", "  lm: {label: LM}\n"
    path = conflict(scratch, start + base, start + ours, start + base + "  new: {label: NEW}\n")
    merging.settle(path.relative_to(scratch.folder))
    expected = yaml.safe_load(start + ours)
    expected["rows"]["new"] = {"label": "NEW"}
    assert yaml.safe_load(path.read_text()) == expected
    assert "# ours" in path.read_text()


def test_a_true_conflict_is_left_to_the_authors(scratch):
    path = conflict(scratch, *(f"model:\n  hidden: {size}\n" for size in (8, 16, 32)))
    with pytest.raises(UserError, match=r"you gave model\.hidden different values"):
        merging.settle(path.relative_to(scratch.folder))
    assert merging.has_markers(path)


def test_a_clone_without_the_text_has_its_models(scratch):
    scratch.make()
    samples = scratch.command("sample LM")
    scratch.remove("data", "measures", "results", ".exposure-bias")
    for name in ("text.txt", "vectors.txt"):
        (scratch / name).unlink()
    assert scratch.command("sample LM") == samples
    assert "train" in scratch.command("status")
    with pytest.raises((Failed, UserError), match=r"corpus\.source"):
        scratch.make()
