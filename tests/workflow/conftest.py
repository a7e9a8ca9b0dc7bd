import shutil

import pytest
from projects import Project


@pytest.fixture(scope="session")
def finished(tmp_path_factory):
    project = Project.smallest(tmp_path_factory.mktemp("finished") / "project")
    assert project.trains() == ["DROP, seed 1", "LM, seed 1"]
    assert min(path.stat().st_size for path in project.folder.glob("runs/*/model.pt")) > 2**20
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy, in another place, of a project whose Table 1 Snakemake has made."""
    return Project(shutil.copytree(finished.folder, tmp_path / "project"))
