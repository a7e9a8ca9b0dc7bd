"""The README's commands on the tiny preset, and an installed copy."""

import json
import os
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
from projects import ORDERING, Project
from texts import ROOT, prose, sentences

import exposure_bias

pytestmark = pytest.mark.slow

# .ci/run sets this to an environment made from environment.yml, and the commands then use conda.
CONDA = os.environ.get("EXPOSURE_BIAS_TEST_CONDA")


def test_the_tiny_preset(tmp_path):
    """With one seed, two rows and few epochs, since each job starts a Python of its own."""
    project = Project.tiny(tmp_path / "project")
    rows = {"lm": {"label": "LM", "method": "likelihood"}}
    rows["ours"] = {"label": "OURS", "method": "erpo", "latent": True, "alpha": 0.006, "beta": 0.067, "baseline": "lm"}
    project.set(rows=rows | ORDERING, seeds=[1], figure4={"alphas": [0.006]}, training={"max_epochs": 4})
    project.set(decoding={"beams": [2]}, generation={"temperatures": [1]})
    if CONDA:
        project.environment["PATH"] = f"{CONDA}/bin{os.pathsep}{os.environ['PATH']}"
    assert len(project.trains(f"snakemake --cores 8 {'--use-conda' * bool(CONDA)} all")) == 2 + 2
    assert max(project.table().values()) < json.loads(project.read("corpus.json"))["unigram_test_nll"]
    for name in ("figure2", "figure3", "figure4", "comparisons", "generation", "table2"):
        assert (project / f"results/{name}.pdf").read_bytes().startswith(b"%PDF")
    page = project.read("report.html")
    assert page.count("data:image/svg+xml") == 8
    assert "likelihood in disguise" in page
    assert "Departures from the paper" not in page  # six of its rows do not repeat it
    assert (
        len(list(project.folder.glob("results/*.tabular.tex"))) == page.count("<table>") - 1
    )  # all but the provenance
    assert len(pd.read_csv(project / "results/table2.csv")[["system", "beam", "seed", "bleu"]].dropna()) == 2
    assert project.trains("dvc repro") == []

    assert exposure_bias.load("OURS", project=project.folder).latent
    with pytest.raises(exposure_bias.UserError, match="seed 3 has not been trained"):
        exposure_bias.load("ours", seed=3, project=project.folder)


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
    (site / "library_on_the_path.py").touch()  # as a cluster's modules provide them
    (project / "own.py").write_text((project / "examples/gold.py").read_text() + "import library_on_the_path\n")
    project.rows(vae={"label": "VAE", "method": "own.py", "latent": True})
    assert project.trains(f"{command} run table1") == ["VAE, seed 1"]
    assert Path(project / ".exposure-bias/code/exposure_bias").resolve() == site / "exposure_bias"
    assert list(project.table()) == ["VAE"]
