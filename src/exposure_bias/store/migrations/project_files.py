"""The files that an earlier `init` copied into a project. No edit of the user's is lost."""

import hashlib
from collections.abc import Iterator
from contextlib import suppress
from itertools import count
from pathlib import Path

from exposure_bias.base.files import write_bytes

# The start of the SHA-256 of each file, as each release wrote it that has been outdated since.
_RELEASED = {
    ".dvcignore": ("9ee6bf6ceb5c7b47", "ef4efc370dcde34b"),
    "Snakefile": ("4f7eee47b73d03ad", "d48249536d6f62b8"),
    "dvc.yaml": ("903e8d49de666cf3", "f0b88a8a87847d92", "b46b23425c398d10"),
    "profiles/default/config.yaml": ("4edd412890e79bc2", "7a506c9b98afa0fa"),
    "profiles/slurm-shared/config.yaml": ("cf33afb75e466b7e",),
    "profiles/slurm/config.yaml": ("a4e911c1c6c31b56", "f320566e48f57a3f"),
    "workflow/Snakefile": ("6f8d57bc4feea40e", "4a6ea50ceb884a0b"),
    "workflow/envs/jobs.yaml": ("09cfc690696542a5",),
    "workflow/presets/beam-search-translation.yaml": ("3c6524a84a51db6b",),
    "workflow/presets/beam-search.yaml": ("1563c8cf1f6db8c3", "88c66075b84609fc"),
    "workflow/presets/gpt2.yaml": ("61d5b716b13329ed", "c0ca4aee6af1cb34"),
    "workflow/presets/instructions.yaml": ("a999869b7cd1b5a4",),
    "workflow/presets/novels.yaml": ("48066d85db699618", "9696590d05e95ddd"),
    "workflow/presets/paper.yaml": ("c780f973180a5e6a", "0c20b3d9833c8a15", "d5d68233282afff1"),
    "workflow/presets/recent-methods.yaml": ("5542f16b0bd014a8", "1ab1d74cb04d3f12"),
    "workflow/presets/regularised.yaml": ("3e2c0cff6b1cd638",),
    "workflow/presets/schmidt-recipe.yaml": ("6e0cbec83d218b8d",),
    "workflow/presets/tiny.yaml": ("09e23b1a2eca1dc2", "12ebf8c4a8c6bb02", "eb3ef71a0cf121fc"),
    "workflow/presets/translation.yaml": ("89ea32458c0e7569",),
    "workflow/rules/jobs.smk": ("8757ba29c1a7ed66",),
    "workflow/rules/reports.smk": ("184c73cda767066b",),
    "workflow/rules/targets.smk": ("9415a111fe051375",),
}
# An edited file can stay only if it holds this text, and never if that is None. Any other edited file stays.
_MUST_HOLD = {
    "Snakefile": b"rule all",
    "dvc.yaml": b".exposure-bias/versioned",
    ".dvcignore": b"/runs/*/job.json",
    "workflow/Snakefile": b"project.template",
    "workflow/envs/jobs.yaml": b"pydantic",
    **dict.fromkeys(("workflow/rules/jobs.smk", "workflow/rules/reports.smk", "workflow/rules/targets.smk")),
}
_PRIVATE, _SHARED = b"&share_text false", b"&share_text true"  # this one edit of dvc.yaml is carried over


def are_old(current: dict[str, bytes]) -> bool:
    """Whether a file that decides how the workflow or DVC runs is still as an earlier release wrote it."""
    return any(_is_released(name) and _content(name) != current.get(name) for name in _MUST_HOLD)


def refresh(current: dict[str, bytes]) -> Iterator[str]:
    """Replace them with the `current` ones, and yield a line on each change."""
    for name in sorted(_RELEASED.keys() | current.keys()):
        old, new = _content(name), current.get(name)
        if old and new and _SHARED in old:
            new = new.replace(_PRIVATE, _SHARED)
        if old == new:
            continue
        if old is not None and not _is_released(name):
            if (needed := _MUST_HOLD.get(name, b"")) is not None and needed in old:
                continue
            yield f"{name} has your edits, but does not work with this version. It is now {set_aside(Path(name))}."
        if new is not None:
            write_bytes(Path(name), new)
            yield f"Wrote {name}."
        elif Path(name).exists():
            Path(name).unlink()
            yield f"Removed {name}, which now comes from the package."
    for folder in ("workflow/rules", "workflow/envs"):
        with suppress(OSError):  # it is gone, or holds files of the user's
            Path(folder).rmdir()


def backup_name(path: Path) -> Path:
    names = (path.with_name(f"{path.name}.before-upgrade{number or ''}") for number in count())
    return next(name for name in names if not name.exists())


def set_aside(path: Path) -> Path:
    return path.rename(backup_name(path))


def _content(name: str) -> bytes | None:
    return Path(name).read_bytes().replace(b"\r\n", b"\n") if Path(name).exists() else None


def _is_released(name: str) -> bool:
    content = (_content(name) or b"").replace(_SHARED, _PRIVATE)
    return hashlib.sha256(content).hexdigest()[:16] in _RELEASED.get(name, ())
