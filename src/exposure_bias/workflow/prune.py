"""Finding and deleting the folders that the current settings no longer use."""

import shutil
from pathlib import Path

from exposure_bias.workflow import locks, store
from exposure_bias.workflow.jobs import Plan

_PATTERN = "*-" + "[0-9a-f]" * 12  # only our own folders: users keep text in data/ too


def unused(plan: Plan) -> dict[Path, int]:
    """Each unused folder with its size in bytes, counting a spare copy where only that is left."""
    found: dict[Path, int] = {}
    for base in (store.SPARE, Path()):
        for root in ("data", *store.KEPT):
            for folder in (*(base / root).glob(_PATTERN), *(base / root).glob(f"{_PATTERN}.partial")):
                name = folder.relative_to(base)
                if folder.is_dir() and str(name).removesuffix(".partial") not in plan.jobs:
                    found[name] = sum(file.stat().st_size for file in folder.iterdir())
    return dict(sorted(found.items()))


def delete(folders: list[Path]) -> None:
    with locks.acquire_workflow():
        for folder in folders:
            for copy in (store.SPARE / folder, folder):
                if copy.exists():
                    shutil.rmtree(copy)
            Path(f"logs/{folder}.log").unlink(missing_ok=True)
