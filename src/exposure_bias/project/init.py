"""Making a project outside the checkout."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import write_bytes, write_text
from exposure_bias.base.version import VERSION
from exposure_bias.project import template
from exposure_bias.store import dvc
from exposure_bias.store.plan import RESULTS, ROOTS

_README = """\
# A study of how to train text generators

exposure-bias {version} made this project from its preset `{preset}`. The file `params.yaml` describes the study.

| To | Run |
|---|---|
| see how the corpus is read | `exposure-bias preview` |
| train, measure and write `results/table1.md` | `exposure-bias run` |
| do the same, and version the runs | `dvc repro`, and then commit `dvc.lock` |
| see the progress | `exposure-bias status` |
| join a co-author's work | `git pull --no-rebase`, and then `exposure-bias pull` |
| write the files for a paper | `exposure-bias export FOLDER` |

Commit `sources.lock` and `figures.lock` too, once they appear.
"""


def init(folder: Path, preset: str) -> None:
    """Write the project's files, and set up git and DVC. No file that is already there is overwritten."""
    if preset not in template.PRESETS:
        raise UserError(f"There is no preset '{preset}'. Allowed: {', '.join(template.PRESETS)}.")
    files = template.files() | {"params.yaml": (template.TEMPLATE / template.PRESETS[preset]).read_bytes()}
    names = [*files, *map(str, (dvc.LOCK, *ROOTS, RESULTS))]  # git would ignore those folders
    if taken := [name for name in dict.fromkeys(name.split("/")[0] for name in names) if (folder / name).exists()]:
        raise UserError(f"{folder} already has {', '.join(taken)}. Rename that, or choose another folder.")
    if shutil.which("git") is None:
        raise UserError("DVC needs git, which is not installed.")
    for name, content in files.items():
        write_bytes(folder / name, content)
    if not (folder / "README.md").exists():
        write_text(folder / "README.md", _README.format(version=VERSION, preset=preset))
    with (folder / ".gitignore").open("a") as file:
        file.write(("\n" if file.tell() else "") + (template.TEMPLATE / ".gitignore").read_text())
    if not (folder / ".git").exists():
        _call(["git", "init", "--quiet"], folder)
    if not (folder / ".dvc").exists():
        _call([sys.executable, "-m", "dvc", "init", "--quiet"], folder)
        (folder / ".dvc/config").write_text("[core]\n    analytics = false\n")


def _call(command: list[str], folder: Path) -> None:
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(f"`{' '.join(command)}` failed in {folder}: {done.stderr.strip()}")
