"""Snakemake's own flags, make, and a study file with little in it."""

import shutil
import subprocess

import pytest
from projects import TABLE1, Project, trained
from texts import ROOT, prose, sentences

pytestmark = pytest.mark.workflow


def test_a_short_study_file_gets_what_it_asks_for_and_no_more(tmp_path):
    """The tutorial's test takes such a file through to its reports."""
    text = (ROOT / "examples/study.yaml").read_text()
    assert len(text.splitlines()) <= 15
    project = Project.tiny(tmp_path / "project")
    (project / "books").mkdir()
    (project / "books/one.txt").write_text(prose(sentences(150)))
    (project / "params.yaml").write_text(text)
    planned = project.run("snakemake --dry-run")  # no target
    assert planned.count(": train: ") == 6
    assert "\ncomparisons " in planned  # a line of the table of jobs
    assert not [rule for rule in ("figure4", "table2", "generate") if f"\n{rule} " in planned]
    assert "has no section `figure4`" in project.run("snakemake figure4", fails=True)


def test_the_graph_is_in_the_rule_files(tmp_path):
    project = Project.tiny(tmp_path / "project")
    shutil.copy(ROOT / "params.yaml", project / "params.yaml")
    graph = project.run("snakemake --rulegraph mermaid-js 2> /dev/null")
    stages = ["download", "subset", "vocabulary", "word2vec", "normalize", "train", "evaluate", "average", "table1"]
    nodes = {line.split("[")[1].rstrip("]"): line.split("[")[0].strip() for line in graph.splitlines() if "[" in line}
    for before, after in zip(stages, stages[1:], strict=False):  # noqa: RUF007
        assert f"{nodes[before]} --> {nodes[after]}" in graph
    drawn = (ROOT / "docs/rulegraph.svg").read_text()
    assert [name for name in nodes if f">{name}<" not in drawn] == []
    assert "good condition" in project.run("snakemake --lint")
    until = project.run("snakemake -n table1 --until vectors")  # the name that the first release's manual gave
    assert "normalize" in until
    assert "rule train" not in until


def test_changing_the_normalisation_reuses_word2vec(project):
    project.set(vectors={"source": "word2vec", "epochs": 1})
    assert "word2vec" in project.run("snakemake table1 --until normalize")
    project.set(vectors={"normalization": "unit"})
    output = project.run("snakemake table1 --until normalize")
    assert "Rule: normalize" in output
    assert "Rule: word2vec" not in output


def test_what_would_be_ignored_is_refused(project):
    table = project.read("table1.md")
    (project / "other.yaml").write_text("seeds: [1, 2, 3]\n")
    for flag in ("--config seeds=[1,2,3]", "--configfile other.yaml"):
        assert "Edit params.yaml, or run `dvc exp run -S" in project.run(f"{TABLE1} {flag}", fails=True)
    project.set(seeds=[2])
    assert "--touch changed nothing" in project.run(f"{TABLE1} --touch", fails=True)
    assert project.read("table1.md") == table

    project = Project(project.folder.rename(project.folder.with_name("{v2}")))
    assert len(project.run(TABLE1, fails=True).splitlines()) <= 2


def test_forcing_says_what_it_did(project):
    first = project.table()
    output = project.run(f"{TABLE1} -R train")
    assert output.count("seed 1] not made again: restored from its spare copy. To force that, delete") == 4
    assert (trained(output), project.table()) == ([], first)


def test_looking_changes_nothing(project):
    project.run("rm -r runs/likelihood* && echo tampered > results/table1.md")
    project.set(seeds=[1, 2])
    before = project.files()
    project.run("snakemake --list-rules && snakemake -n && snakemake --rulegraph && exposure-bias status")
    assert project.files() == before


def test_make_passes_any_target_on():
    def commands(*arguments):
        return subprocess.check_output(["make", "--dry-run", *arguments], cwd=ROOT, text=True)

    assert "snakemake --cores all table1\n" in commands("table1")
    assert "snakemake --cores 3 oracle\n" in commands("oracle", "CORES=3")
    assert "snakemake --cores all tune\n" in commands("TARGET=tune")
