import re
import subprocess

import pytest
import yaml
from texts import ROOT

PINS = dict(re.findall(r"^(\S+)==(\S+)$", (ROOT / "constraints.txt").read_text(), re.M))


@pytest.mark.parametrize("name", ["environment.yml", "workflow/envs/jobs.yaml"])
def test_conda_installs_the_pinned_versions(name):
    *from_conda, from_pip = yaml.safe_load((ROOT / name).read_text())["dependencies"]
    exact = dict(line.replace("pytorch", "torch").split("==") for line in from_conda + from_pip["pip"] if "==" in line)
    assert exact == PINS


def test_another_python_gets_a_clear_message(tmp_path):
    (tmp_path / "python").write_text("#!/bin/sh\necho Python 3.14.0\n")
    (tmp_path / "python").chmod(0o755)
    for name in ("pyproject.toml", "constraints.txt"):
        (tmp_path / name).touch()
    command = ["make", "-f", ROOT / "Makefile", "setup", "PYTHON=./python"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=False)
    assert done.returncode
    assert "needs Python 3.11, 3.12 or 3.13, not Python 3.14.0" in done.stderr
