"""Asking git about the project."""

import subprocess


def ask(*arguments: str) -> str | None:
    """What the command prints, or None if it fails."""
    done = subprocess.run(["git", *arguments], capture_output=True, encoding="utf-8", check=False)
    return None if done.returncode else done.stdout


def show(revision: str, name: object) -> str | None:
    """A file as it is in a commit, or on one side of a conflict, which is :1, :2 or :3."""
    return ask("show", f"{revision}:./{name}")
