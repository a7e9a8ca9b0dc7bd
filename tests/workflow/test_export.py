"""From a study to an anonymous submission."""

import json
import os
import re
import shutil
import subprocess

import pandas as pd
import pytest
import yaml
from projects import DROP, LM
from scratch import Failed, Scratch

import exposure_bias
from exposure_bias.project.params import load_settings
from exposure_bias.stages.questions import Study

KEPT = 'quilla = SCALE = 6 /2/ 3\nPATTERN, NOWHERE = r"</s>|/unk/x", "/dev/null"\n'
HELPER = f'"""By\\nQuilla Vantongeren <q@example.invalid>, see host:/srv/lab/notes.txt"""\n{KEPT}'


@pytest.fixture
def study(scratch, tmp_path_factory, monkeypatch):
    """Its text and its method lie outside the project, in a folder with the user's name."""
    home = tmp_path_factory.mktemp("outside") / "quilla"
    scratch.method(home / "own.py", "return step.loss(step.gold, step.gold)", imports="from .helper import SCALE")
    (home / "helper.py").write_text(HELPER)
    shutil.move(scratch / "text.txt", home)
    scratch.run("git init -q && git config user.name 'Quilla Vantongeren'")
    monkeypatch.setenv("LOGNAME", "quilla")
    scratch.set(corpus={"source": str(home / "text.txt")}, seeds=[1, 2])
    scratch.rows(lm=LM, drop=DROP, own={"label": "Own & more", "method": os.path.relpath(home / "own.py")})
    return home


def contents(folder):
    return {str(path.relative_to(folder)): path.read_text() for path in folder.rglob("*") if path.is_file()}


def test_an_export_is_anonymous_and_repeats_the_study(scratch, study, monkeypatch):
    scratch.set(generation={"temperatures": [1], "samples": 5}, tune={"row": "drop", "grid": {"keep": [0.9, 0.5]}})
    with pytest.raises(Failed, match="First run: exposure-bias run table1 comparisons generation"):
        scratch.command("export out")
    scratch.make("page tune")
    assert "helper.py had or has a name or a folder. Check these lines: 1, 2." in scratch.command("export out")
    files, sentences = contents(scratch / "out"), scratch.csv("sentences.csv")["text"]
    everything = "\n".join(files.values())
    assert not re.search(r"vantongeren|quilla\b(?! =)|/tmp|/srv|/lab|@example", everything, re.I)
    assert files["external/1/helper.py"].endswith(KEPT)
    assert "samples" not in " ".join(files)
    assert not [sentence for sentence in sentences if sentence in everything]

    appendix = files["appendix.tex"]
    weights = exposure_bias.load("LM").module.parameters()
    assert f"LM & {sum(weight.numel() for weight in weights) - 8 * 2:,} &" in appendix  # less those for a code
    assert re.findall(r"(Tuning|Training the reported runs) &.*& (\d+) &", appendix) == [
        ("Training the reported runs", "6"),
        ("Tuning", "2"),  # its other point is the row itself
    ]
    assert "keep 0.9, 0.5" in appendix
    cited = {key for keys in re.findall(r"cite\{(.*?)\}", appendix) for key in keys.split(",")}
    assert cited == set(re.findall(r"@\w+\{(\w+)", files["references.bib"])) >= {"bowman2016generating"}

    ours = scratch.csv("comparisons.csv").query("measure == 'test_nll'")
    again = exposure_bias.compare(pd.read_csv(scratch / "out/scores/test_nll.csv"), baseline="lm")
    assert again[["difference", "low", "high"]].to_numpy() == pytest.approx(
        ours[["mean", "low", "high"]].to_numpy(), abs=1e-4
    )
    metrics = json.loads(scratch.read("metrics.json"))
    assert metrics["against_baseline"]["own"]["test_nll"]["low"] == pytest.approx(ours["low"].iloc[1])

    scratch.command("export more --with-text")
    assert sentences[0] in contents(scratch / "more")["text/sentences.csv"]

    table = scratch.table()
    repeat = Scratch(scratch / "out", monkeypatch)
    shutil.copy(study / "text.txt", yaml.safe_load(files["params.yaml"])["corpus"]["source"])
    shutil.copy(scratch / "vectors.txt", repeat.folder)
    repeat.make()
    assert repeat.table() == table


@pytest.mark.slow
def test_an_export_loses_no_file_and_shows_no_name(scratch, study):
    scratch.set(seeds=[1])
    scratch.make("page")
    with pytest.raises(Failed, match="is not empty"):
        scratch.command(f"export {study}")
    scratch.command("export out")
    (scratch / "out/preview.log").write_text("mine")
    scratch.command("export out")
    assert (scratch / "out/preview.log").exists()
    (scratch / "out/appendix.tex").write_text("mine")
    with pytest.raises(Failed, match="has your edits"):
        scratch.command("export out")
    scratch.rows(lm=LM | {"label": "Quilla's"}, drop=DROP)
    scratch.make("page")
    with pytest.raises(Failed, match=r"`rows\.lm\.label` in params\.yaml has an author's name"):
        scratch.command("export other")
    assert not (scratch / "other").exists()
    scratch.command("export other --with-names")


@pytest.mark.parametrize(
    ("name", "spellings"),
    [("Li Wu", ["Li Wu", "WU, LI", "li_wu", "Wu"]), ("李伟", ["作者李伟写", "李 伟"]), ("Jo A. Ng", ["Jo Ng", "Ng"])],
)
@pytest.mark.filterwarnings("ignore:Glyph")
def test_a_short_name_is_replaced_or_refused(scratch, name, spellings):
    def with_code(comment, variable="rate"):
        scratch.method("own.py", f"{variable} = 'a list, wu'  # {comment}\nreturn step.loss(step.gold, step.gold)")
        scratch.make("page")

    scratch.run(f"git init -q && git config user.name '{name}'")
    scratch.rows(own={"method": "own.py"})
    with_code("; ".join(spellings))
    scratch.command("export out")
    assert not [each for each in spellings for text in contents(scratch / "out").values() if each in text]
    assert "'a list, wu'" in contents(scratch / "out")["own.py"]

    with_code("", variable=re.sub(r"\W", "", name))
    with pytest.raises(Failed, match=r"own\.py would show an author's name"):
        scratch.command("export other")
    scratch.rows(own={"method": "own.py", "label": f"{spellings[0]}'s"})
    with_code("")
    with pytest.raises(Failed, match="has an author's name"):
        scratch.command("export other")


def test_a_users_table_is_their_own(scratch):
    raml = {"label": "RAML", "method": "raml", "temperature": 0.001}
    scratch.set(vectors={"source": "word2vec", "dimensions": 16, "epochs": 1})
    scratch.rows(lm=LM, ss={"method": "scheduled_sampling", "keep": 0.99}, raml=raml)
    scratch.make("table1")
    table = scratch.read("table1.tex")
    assert not re.search(r"Paper|Schmidt|\bKL\b|\bz\b", table + scratch.read("table1.md"))
    assert "likelihood in disguise" in table
    assert len(re.search(r"caption\{.*", table)[0].split()) < 80
    assert "| ss | scheduled\\_sampling | keep 0.99" in scratch.read("table1.md")


def test_a_study_that_repeats_the_paper_shows_its_columns(scratch):
    rows = {f"ss{keep}": {"method": "scheduled_sampling", "keep": keep / 100} for keep in (99, 98, 95, 90)}
    rows |= {f"drop{keep}": {"method": "word_dropout", "keep": keep / 100} for keep in (99, 90)}
    scratch.rows(lm=LM, **{key: row | {"latent": True} for key, row in rows.items()})
    scratch.make("table1")
    assert "47.65 & 53.01" in scratch.read("table1.tex")
    assert "Departures from the paper: other text than BooksCorpus; 147 sentences" in scratch.read("table1.md")


def test_a_width_and_an_inserted_row_leave_the_others_as_they_are(scratch):
    def looks():
        settings = load_settings()
        return {row.key: row.style for row in Study(settings).listing(settings.rows).rows}

    scratch.make("page")
    scratch.set(report={"width": "acl"})
    scratch.make("page")
    assert scratch.computed
    assert all(job.is_report for job in scratch.computed)
    scratch.rows(new=DROP | {"label": "NEW"}, drop=DROP)
    assert looks() == {"drop": 1, "new": 2}


@pytest.mark.slow
@pytest.mark.longest
@pytest.mark.skipif(not shutil.which("pdflatex"), reason="needs TeX")
def test_the_preview_compiles(project):
    project.set(report={"width": "acl"})
    project.run("snakemake --cores 2 all")
    project.own("export out")
    for command in ("pdflatex -halt-on-error", "bibtex", "pdflatex", "pdflatex"):
        subprocess.run([*command.split(), "preview"], cwd=project / "out", check=True, capture_output=True)
    assert not re.findall(rb"Overfull \\hbox.*|too large.*|undefined.*", (project / "out/preview.log").read_bytes())
