"""The pretrained model behind a LoRA run, which stores only its adapter."""

from pathlib import Path
from typing import Any

from exposure_bias.errors import UserError
from exposure_bias.files import sha256
from exposure_bias.models.settings import ModelSettings
from exposure_bias.store import records

_WEIGHTS = "model.safetensors"


def described(folder: Path, settings: ModelSettings) -> dict[str, Any]:
    """`folder` is that of the job which fetched it."""
    revision = records.read(folder).facts.get("revision") if records.exists(folder) else None
    return {"name": settings.pretrained, "revision": revision, "sha256": sha256(folder / _WEIGHTS)}


def found(base: dict[str, Any], run: Path) -> tuple[str | Path, dict[str, Any]]:
    """What to open, with its options: the project's own copy, or else the folder or commit that it came from."""
    for project in (run.resolve().parent.parent, Path()):
        for folder, record in records.within(project / "data"):
            if record.files.get(_WEIGHTS) == base["sha256"] and (folder / _WEIGHTS).exists():
                return folder, {}
    if base["revision"]:
        return base["name"], {"revision": base["revision"]}
    if not (folder := Path(base["name"]).expanduser()).is_dir():
        raise UserError(
            f"{run} holds only a LoRA adapter, and its model {base['name']} is not here. Work in its project."
        )
    return folder, {}
