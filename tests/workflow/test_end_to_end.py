"""The README's commands on the tiny preset, and an installed copy."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from projects import Project
from scipy import stats
from texts import ROOT, prose, sentences

import exposure_bias

pytestmark = pytest.mark.slow

# .ci/run sets this to an environment made from environment.yml, and the commands then use conda.
CONDA = os.environ.get("EXPOSURE_BIAS_TEST_CONDA")


def test_the_tiny_preset(tmp_path):
    """Without two of its rows and one alpha, and with fewer epochs."""
    project = Project.tiny(tmp_path / "project")
    for old, new in {
        "  ss_099_det:": "  #",
        "  raml_det:": "  #",
        "alphas: [0.006, 1]": "alphas: [0.006]",
        "max_epochs: 10": "max_epochs: 4",
        "pretrain_epochs: 3": "pretrain_epochs: 1",
        "  epochs: 2 # then": "  epochs: 1 # then",
    }.items():
        project.replace("params.yaml", old, new)
    if CONDA:
        project.environment["PATH"] = f"{CONDA}/bin{os.pathsep}{os.environ['PATH']}"
    assert len(project.trains(f"snakemake --cores 8 {'--use-conda' * bool(CONDA)} all")) == 2 * (4 + 4)
    first, corpus = project.table(), json.loads(project.read("corpus.json"))
    assert max(first.values()) < corpus["unigram_test_nll"]
    assert {"LM", "VAE", "OURS"} < set(first)
    for name in ("figure2", "figure3", "figure4", "comparisons", "generation"):
        assert (project / f"results/{name}.pdf").read_bytes().startswith(b"%PDF")
    page = project.read("report.html")
    assert page.count("data:image/svg+xml") == 6
    assert re.findall(r"<strong>Figure (\d)", page) == list("123456")
    assert page.index("Findings") < page.index("Table 1")
    assert "likelihood in disguise" in page
    assert "Departures from the paper: other text than BooksCorpus; 800 sentences, not 1,000,000" in page
    by_sentence, runs = pd.read_csv(project / "results/sentences.csv"), pd.read_csv(project / "results/runs.csv")
    assert len(by_sentence["text"]) == corpus["splits"]["test"]["sentences"]
    assert by_sentence.drop(columns="text").mean().tolist() == pytest.approx(runs["test_nll"].tolist())
    gaps = by_sentence.filter(like="ours_seed").mean(axis=1) - by_sentence.filter(like="vae_seed").mean(axis=1)
    line = pd.read_csv(project / "results/comparisons.csv").query("row == 'ours' and measure == 'test_nll'")
    expected = stats.ttest_1samp(gaps, 0).confidence_interval()
    assert [line["sentences_low"].item(), line["sentences_high"].item()] == pytest.approx(list(expected), abs=1e-5)
    assert len(pd.read_csv(project / "results/samples.csv")) == 4 * 2 * 2 * 70  # rows, seeds, temperatures
    assert len(list(project.folder.glob("results/*.tex"))) == page.count("<table>") - 1  # all but the provenance
    assert not re.search(r'(src|href)="(?!data:|#)', page)
    assert len(pd.read_csv(project / "results/table2.csv")[["system", "beam", "seed", "bleu"]].dropna()) == 3 * 3 * 2

    assert project.trains("dvc repro") == []
    project.replace("params.yaml", "keep: 0.9}", "keep: 0.6}")
    project.replace("params.yaml", "label: WDROP-0.9,", 'label: "=<b>|_$",')
    assert project.trains("dvc repro") == ["=<b>|_$, seed 1", "=<b>|_$, seed 2"]
    second = project.table()
    assert second.pop("'=<b>|_$") != first.pop("WDROP-0.9")
    assert second == first
    assert "<b>" not in project.read("report.html")
    assert "=&lt;b&gt;|_$" in project.read("report.html")

    assert exposure_bias.load("VAE", seed=2, project=project.folder).latent
    assert sorted(project.run("echo 'said the police' | python -m exposure_bias decode ConBSO").split()) == [
        "police",
        "said",
        "the",
    ]
    with pytest.raises(exposure_bias.UserError, match="seed 3 has not been trained"):
        exposure_bias.load("vae", seed=3, project=project.folder)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_an_installed_copy(tmp_path, source):
    """The package alone is installed, into a folder of its own. Its dependencies are this environment's."""
    checkout = Project.tiny(tmp_path / "checkout")
    for name in ("pyproject.toml", "README.md", "LICENSE", "params.yaml"):
        shutil.copy(ROOT / name, checkout / name)
    pip, site = f"{sys.executable} -m pip --quiet", tmp_path / "site"
    flags = "--no-deps --no-build-isolation --no-index"
    if source == "wheel":
        checkout.run(f"{pip} wheel {flags} . && {pip} install {flags} --target {site} *.whl")
    else:
        checkout.run(f"git add -A && git commit -qm all && {pip} install {flags} --target {site} git+file://$PWD")
    shutil.rmtree(checkout.folder)

    project, command = Project(tmp_path), site / "bin/exposure-bias"
    project.import_from(site)
    project.run(f"{command} init mine --preset tiny")
    assert "already has Snakefile" in project.run(f"{command} init mine", fails=True)
    project.folder /= "mine"
    assert (project / "params.yaml").read_text() == (ROOT / "workflow/presets/tiny.yaml").read_text()
    assert (project / "examples/swap.py").exists()
    assert "experiment" in project.run("dvc stage list")
    if source == "git":
        assert "train: VAE, seed 1" in project.run(f"{command} run --dry-run table1")
        return
    (project / "book.txt").write_text(prose(sentences(400)), "utf-16")
    project.set(corpus={"source": "book.txt"}, seeds=[1])
    project.rows(vae={"label": "VAE", "method": "likelihood", "latent": True})
    assert project.trains(f"{command} run table1") == ["VAE, seed 1"]
    assert Path(project / ".exposure-bias/code/exposure_bias").resolve() == site / "exposure_bias"
    assert list(project.table()) == ["VAE"]
    assert len(project.run(f"{command} sample VAE -n 3").splitlines()) == 3
