"""Projects that the earlier releases really make. Their code comes from this repository's history."""

import subprocess

import pytest
from projects import Project
from texts import ROOT


def made_by(commit, folder):
    """A new project in `folder`/project, whose commands run that release's code, which is in `folder`/code."""
    archive = subprocess.run(["git", "archive", commit], cwd=ROOT, capture_output=True, check=False)
    if archive.returncode:
        pytest.skip("this copy lacks the git history")
    (folder / "code").mkdir()
    subprocess.run(["tar", "-x", "-C", folder / "code"], input=archive.stdout, check=True)
    project = Project(folder)
    project.import_from(folder / "code/src")
    project.run("python -m exposure_bias init project --preset tiny")
    project.folder /= "project"
    return project
