"""Keeping DVC from deleting a file that we did not write.

`.dvcignore` hides all other files in the output folders from DVC, which therefore leaves them alone. But DVC deletes
a whole output folder if `dvc.lock` does not list it, or lists content that the cache lacks.
"""

import os
import subprocess
import sys
from collections.abc import Iterator
from pathlib import Path
from tempfile import NamedTemporaryFile

from exposure_bias.errors import UserError
from exposure_bias.files import write_bytes, write_text
from exposure_bias.store.plan import RESULTS, ROOTS, STATE
from exposure_bias.store.records import is_partial

OUTPUTS = (*ROOTS, RESULTS)
LOCK = Path("dvc.lock")
_PREPARED = STATE / "dvc-prepared"
_EMPTY = "md5: d751713988987e9331980363e24189ce.dir"  # how the lock lists an empty folder
_COMMAND = """sh -c 'snakemake --cores "${CORES:-all}" all'"""
FIRST_LOCK = f"schema: '2.0'\nstages:\n  experiment:\n    cmd: {_COMMAND}\n    outs:\n" + "".join(
    f"    - path: {folder}\n      hash: md5\n      {_EMPTY}\n" for folder in OUTPUTS
)
_LEFT_BY_TOOLS = (".", "~$", "Thumbs.db", "desktop.ini")


def is_running() -> bool:
    return "DVC_STAGE" in os.environ


def is_in_use() -> bool:
    return is_running() or (LOCK.exists() and lists_files(LOCK.read_text("utf-8")))


def lists_files(lock: str) -> bool:
    return lock.count(_EMPTY) < len(OUTPUTS)


def call(*arguments: str) -> subprocess.CompletedProcess[str]:
    command, environment = [sys.executable, "-m", "dvc", *arguments], os.environ | {"DVC_NO_ANALYTICS": "1"}
    return subprocess.run(command, env=environment, capture_output=True, text=True, check=False)


def cache_outputs() -> None:
    """After a workflow that DVC did not start. `dvc pull` and `dvc checkout` refuse to replace what is not cached."""
    if is_in_use() and not is_running():
        lock = LOCK.read_bytes()
        try:
            call("commit", "--force")
        finally:
            write_bytes(LOCK, lock)  # it is tracked, and only `dvc repro` should change it


def prepare() -> None:
    """Until DVC is in use, have the lock list the output folders as empty, and have DVC cache an empty folder."""
    if not Path(".dvc").is_dir() or is_in_use():
        return
    if not LOCK.exists():
        write_text(LOCK, FIRST_LOCK)
    if not _PREPARED.exists():
        (STATE / "empty").mkdir(parents=True, exist_ok=True)
        with NamedTemporaryFile("w", dir=".", suffix=".dvc") as file:
            print(f"outs: [{{path: {STATE}/empty, hash: md5}}]", file=file, flush=True)
            done = call("commit", "--force", file.name)
        if done.returncode == 0:  # where DVC cannot run, it deletes nothing either
            _PREPARED.touch()


def refuse_foreign_files() -> None:
    """Once DVC is in use, a colleague's `dvc.lock` or `dvc gc` can leave the cache without what the lock lists."""
    if is_in_use() and (found := [str(path) for path in _foreign_files()]):
        raise UserError(
            f"The workflow did not write {', '.join(found[:3])}{' and more' * (len(found) > 3)}. Move such files out "
            "of data/, runs/, measures/ and results/: DVC deletes those folders whole when its cache lacks a file."
        )


def _foreign_files() -> Iterator[Path]:
    from pathspec import GitIgnoreSpec

    rules = Path(".dvcignore")
    hidden = GitIgnoreSpec.from_lines(rules.read_text("utf-8").splitlines() if rules.exists() else [])
    waiting = [folder for folder in OUTPUTS if folder.is_dir()]
    while waiting:
        for path in sorted(waiting.pop().iterdir()):
            if path.name.startswith(_LEFT_BY_TOOLS) or is_partial(path):
                continue
            if path.is_dir():
                waiting.append(path)
            elif hidden.match_file(path):
                yield path
