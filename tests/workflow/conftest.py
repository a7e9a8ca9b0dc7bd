import compileall
import shutil

import pytest
from filelock import FileLock
from projects import Project
from scratch import Scratch

from exposure_bias.reports.render.figures import save


@pytest.fixture(scope="session")
def finished(tmp_path_factory, worker_id):
    """Made once, by whichever worker comes first."""
    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "finished"
    with FileLock(f"{folder}.lock"):
        if not folder.exists():
            Project.smallest(folder)
            compileall.compile_dir(folder / "src", quiet=1)
            with pytest.MonkeyPatch.context() as patch:
                scratch = Scratch(folder, patch)
                patch.setattr("exposure_bias.reports.render.figures.save", save)
                assert scratch.make("table1") == ["DROP, seed 1", "LM, seed 1"]
    project = Project(folder)
    assert (project / "results/figure2.pdf").read_bytes().startswith(b"%PDF")
    assert min(path.stat().st_size for path in project.folder.glob("runs/*/model.pt")) > 2**20
    return project


@pytest.fixture
def project(finished, tmp_path):
    """A copy, in another place, of a project with its own source, whose Table 1 is made."""
    return Project(shutil.copytree(finished.folder, tmp_path / "project"))
