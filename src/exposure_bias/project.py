"""Making a project outside the checkout, and starting its workflow."""

import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import NoReturn

from exposure_bias.errors import UserError

PRESETS = {"sample": "params.yaml", "paper": "workflow/presets/paper.yaml", "tiny": "workflow/presets/tiny.yaml"}
_COPIED = ("Snakefile", "params.yaml", "dvc.yaml", ".dvcignore", ".gitignore", "profiles", "workflow")


def init(folder: Path, preset: str) -> None:
    """Copy the workflow, and set up git and DVC. No file that is already there is overwritten."""
    package = Path(__file__).parent
    template = package / "template" if (package / "template").is_dir() else package.parents[1]
    if taken := [name for name in _COPIED if name != ".gitignore" and (folder / name).exists()]:
        raise UserError(f"{folder} already has {', '.join(taken)}. Choose another folder.")
    if shutil.which("git") is None:
        raise UserError("DVC needs git, which is not installed.")
    folder.mkdir(parents=True, exist_ok=True)
    for name in _COPIED:
        if name == ".gitignore":
            with (folder / name).open("a") as file:
                file.write("\n" * bool(file.tell()) + (template / name).read_text())
        elif (template / name).is_dir():
            shutil.copytree(template / name, folder / name, copy_function=shutil.copyfile)
        else:
            shutil.copyfile(template / (PRESETS[preset] if name == "params.yaml" else name), folder / name)
    if not (folder / ".git").exists():
        _call(["git", "init", "--quiet"], folder)
    if not (folder / ".dvc").exists():
        _call([sys.executable, "-m", "dvc", "init", "--quiet"], folder)


def _call(command: list[str], folder: Path) -> None:
    environment = os.environ | {"DVC_NO_ANALYTICS": "1"}
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True, check=False)
    if done.returncode:
        raise UserError(f"`{' '.join(command)}` failed in {folder}: {done.stderr.strip()}")


def run(arguments: list[str]) -> NoReturn:
    """Become Snakemake, on all cores unless the arguments say otherwise."""
    if not Path("Snakefile").exists():
        raise UserError(
            "There is no Snakefile here. Change to a project's folder, or make one with `exposure-bias init`."
        )
    os.execv(sys.executable, [sys.executable, "-m", "snakemake", "--cores=all", *arguments])
