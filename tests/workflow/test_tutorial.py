"""The tutorials' own files and commands, on a little made-up text and with one seed."""

import re

import pandas as pd
import pytest
from projects import Project, trained
from texts import ROOT, pairs, prose, sentences


def as_a_script(file, changes):
    """Each shell block as it stands, and each block that is to be saved as a command that saves it."""
    page, steps = (ROOT / "docs" / file).read_text("utf-8"), []
    for old, new in changes.items():
        assert page.count(old) == 1, old
        page = page.replace(old, new)
    for name, language, content in re.findall(r"(?:Save this as `(\S+)`:\n\n)?```(\w+)\n(.*?)```", page, re.S):
        assert name or language == "sh"
        steps.append(f"cat > {name} <<'END'\n{content}END\n" if name else content)
    return "set -e\n" + "".join(steps)


@pytest.mark.slow
@pytest.mark.longest
def test_the_tutorial(tmp_path):
    (tmp_path / "novels").mkdir()
    (tmp_path / "novels/one.txt").write_text(prose(sentences(150)), "utf-8")
    changes = {
        "~/novels": "../novels",
        "sentences: 15000": "sentences: 100",
        "seeds: [1, 2, 3]": "seeds: [1]",
        "training:\n": "training:\n  max_epochs: 2\n",
        "exposure-bias run\n": "exposure-bias status\nexposure-bias run\n",
    }
    project = Project(tmp_path)
    output = project.run(as_a_script("tutorial.md", changes))
    project.folder /= "my-study"

    assert "no run has been trained" in output
    assert "What the model read" in output
    assert len(trained(output)) == 3
    assert trained(output.partition("Open results/report.html")[2]) == []  # `dvc repro` comes after that
    assert "dvc.lock" in (tracked := project.run("git ls-files"))
    assert "books/" not in tracked

    nll = pd.read_csv(project / "results/runs.csv").groupby("label")["test_nll"].mean()
    assert nll["Swap"] != nll["Baseline"]
    for table in ("comparisons.md", "comparisons.tex"):
        line = next(line for line in project.read(table).splitlines() if re.match(r"\W*Swap\W+Baseline", line))
        assert f"{abs(nll['Swap'] - nll['Baseline']):.2f} (" in line

    page = project.read("report.html")
    assert "Swap scores" in page
    assert not [text for text in ("aper&#39;s train", "aper&#39;s claims", "Figure 4", "Table 2") if text in page]
    assert "only a bound" not in page  # no row is latent
    assert "Everything is finished" in project.run("exposure-bias status")


@pytest.mark.slow
@pytest.mark.longest
def test_the_tutorial_on_pairs(tmp_path):
    pd.DataFrame(pairs(150), columns=["german", "english"]).to_csv(tmp_path / "pairs.csv")
    changes = {
        "~/pairs.csv": "../pairs.csv",
        "sentences: 7000": "sentences: 140",
        "valid: 300": "valid: 10",
        "test: 1000": "test: 20",
        "seeds: [1, 2, 3]": "seeds: [1]",
    }
    project = Project(tmp_path)
    output = project.run(as_a_script("tutorial-pairs.md", changes))
    project.folder /= "my-translation"

    assert len(trained(output)) == 3
    bleu = pd.read_csv(project / "results/runs.csv").set_index("label")["bleu"]
    line = next(line for line in project.read("comparisons.md").splitlines() if line.startswith("| MRT | More |"))
    assert float(line.split("|")[4].split()[0]) == pytest.approx(bleu["MRT"] - bleu["More"], abs=0.06)


@pytest.mark.slow
@pytest.mark.longest
def test_the_tutorial_on_rewards(tmp_path):
    project, changes = Project(tmp_path), {"seeds: [1, 2, 3]": "seeds: [1]", "max_steps: 1000": "max_steps: 500"}
    project.run(as_a_script("tutorial-rewards.md", changes))
    project.folder /= "rewards"
    assert re.search(r"grpo scores \S+ and is better than more", project.read("report.html"))


@pytest.mark.parametrize(
    ("example", "page"),
    [
        ("swap.py", "README.md"),
        ("swap.py", "docs/tutorial.md"),
        ("label_smoothing.py", "docs/methods.md"),
        ("stutter.py", "docs/measures.md"),
        ("study.yaml", "docs/settings.md"),
    ],
)
def test_the_manual_shows_the_examples_as_they_are(example, page):
    assert (ROOT / "examples" / example).read_text("utf-8") in (ROOT / page).read_text("utf-8")
