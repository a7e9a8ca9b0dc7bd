"""Bringing a project of an earlier version up to date. No edit of the user's is lost."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from exposure_bias.files import write_bytes
from exposure_bias.project import template

# The start of the SHA-256 of each file that the first release's `init` copied.
_RELEASED = {
    "Snakefile": "4f7eee47b73d03ad",
    "dvc.yaml": "903e8d49de666cf3",
    ".dvcignore": "9ee6bf6ceb5c7b47",
    "profiles/default/config.yaml": "4edd412890e79bc2",
    "profiles/slurm/config.yaml": "a4e911c1c6c31b56",
    "workflow/Snakefile": "6f8d57bc4feea40e",
    "workflow/envs/jobs.yaml": "09cfc690696542a5",
    "workflow/presets/paper.yaml": "c780f973180a5e6a",
    "workflow/presets/tiny.yaml": "09e23b1a2eca1dc2",
    "workflow/rules/jobs.smk": "8757ba29c1a7ed66",
    "workflow/rules/reports.smk": "184c73cda767066b",
    "workflow/rules/targets.smk": "9415a111fe051375",
}
_OLD_RULES = (
    "workflow/Snakefile",
    "workflow/rules/jobs.smk",
    "workflow/rules/reports.smk",
    "workflow/rules/targets.smk",
)

_NEW_PACKAGES = """\
  - backports.zstd
  - filelock>=3.15
  - ijson>=3.4
  - langcodes>=3.4
  - pyarrow-core>=17
  - pydantic>=2.9,<3
  - regex
  - smart_open>=7.5
  - transformers>=5.17,<6
"""
# What a file that the user has edited needs: for each text to find, the text to put after it.
_PATCHES = {
    "Snakefile": {'include: "workflow/Snakefile"': '\n\nworkflow.default_target = "all"'},
    "workflow/envs/jobs.yaml": {"\ndependencies:\n": _NEW_PACKAGES, "\n  - pip:\n": "      - chardet>=7.8,<8\n"},
}


def is_checkout() -> bool:
    """Its workflow files belong to git."""
    return Path("src/exposure_bias").is_dir()


def has_old_rules() -> bool:
    snakefile = Path("workflow/Snakefile")
    return not is_checkout() and snakefile.exists() and b"exposure_bias.workflow.rules" in snakefile.read_bytes()


def refresh_files() -> Iterator[str]:
    """Yields a line on each change. The old Snakefile goes last, so that an interrupted upgrade is taken up again."""
    current, first_time = template.files(), has_old_rules()
    for name in sorted(_RELEASED.keys() | current.keys(), key=lambda name: (name == "workflow/Snakefile", name)):
        path, new = Path(name), current.get(name)
        old = path.read_bytes().replace(b"\r\n", b"\n") if path.exists() else None
        if old == new:
            continue
        if old is not None and hashlib.sha256(old).hexdigest()[:16] != _RELEASED.get(name):
            if not first_time:
                continue
            if name not in _OLD_RULES:
                yield _patch(path, old)
                continue
            yield f"{name} has your edits, which the new rules do not use. It is now {_set_aside(path)}."
        if new is not None:
            write_bytes(path, new)
            yield f"Wrote {name}."
        elif path.exists():
            path.unlink()
            yield f"Removed {name}, which now comes from the package."
    for folder in ("workflow/rules", "workflow/envs"):
        with suppress(OSError):  # it is gone, or holds files of the user's
            Path(folder).rmdir()


def _patch(path: Path, content: bytes) -> str:
    patches = {find.encode(): added.encode() for find, added in _PATCHES.get(str(path), {}).items()}
    if all(added in content for added in patches.values()):
        return f"{path} has your edits, and was left as it is."
    if not all(find in content for find in patches):
        needed = b"".join(patches.values()).decode()
        return f"{path} has your edits, and was left as it is. It needs this added:\n{needed}"
    for find, added in patches.items():
        content = content.replace(find, find + added, 1)
    write_bytes(path, content)
    return f"{path} has your edits. They stay, beside what this version adds."


def _set_aside(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.before-upgrade{number or ''}") for number in count())
    return path.rename(next(name for name in names if not name.exists()))
