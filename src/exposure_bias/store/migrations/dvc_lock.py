"""`dvc.lock` from the time when DVC's outputs were data/, runs/, measures/ and results/.

The folders in an output are found by their manifests. So what was pushed as runs/ serves as today's output as it is,
and so does measures/. The other two can be made again from those and the sources.
"""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ruamel.yaml.error import YAMLError

from exposure_bias.base.files import write_text
from exposure_bias.store.migrations import round_trip
from exposure_bias.store.migrations.job_json import MOVED

_LOCK = Path("dvc.lock")
_EMPTY = "d751713988987e9331980363e24189ce.dir"  # a new project's lock listed each folder so


def is_old(project: Path = Path(), with_runs: bool = False) -> bool:
    runs = _old_outputs(_load(_text(project))).get("runs")
    return runs is not None and not (with_runs and runs["md5"] == _EMPTY)


def current(text: str) -> str:
    """Empty if it lists nothing."""
    content = _load(text)
    if "runs" not in (outputs := _old_outputs(content)):
        return text
    if outputs["runs"]["md5"] == _EMPTY:
        del content["stages"]["experiment"]
        return round_trip.dump(content) if content["stages"] else ""
    content["stages"]["experiment"]["outs"] = [
        {**outputs[old], "path": new} for old, new in MOVED.items() if old in outputs
    ]
    return round_trip.dump(content)


def migrate() -> Iterator[str]:
    if not is_old():
        return
    if text := current(_text(Path())):
        write_text(_LOCK, text)
        yield f"{_LOCK} now lists the runs under {MOVED['runs']}, where `dvc pull` puts them."
    else:
        _LOCK.unlink()
        yield f"Removed {_LOCK}, which listed nothing."


def _text(project: Path) -> str:
    return (project / _LOCK).read_text("utf-8") if (project / _LOCK).exists() else ""


def _load(text: str) -> Any:
    try:
        return round_trip.load(text) if "path: runs" in text else {}
    except YAMLError:  # as in the middle of a merge
        return {}


def _old_outputs(content: Any) -> dict[str, Any]:
    return {entry["path"]: entry for entry in content.get("stages", {}).get("experiment", {}).get("outs", ())}
