"""A second copy of every run and measure, since Snakemake deletes a job's outputs before it starts the job.

What DVC versions has its spare copy in DVC's folders. A pull or a checkout changes those, and the project's folders
are then restored from them like any that has gone missing.
"""

from collections.abc import Iterator
from pathlib import Path

from exposure_bias.base.files import copy, link, sha256
from exposure_bias.store import manifests
from exposure_bias.store.manifests import MANIFEST
from exposure_bias.store.plan import PRIVATE, RESUME, SHARED, STATE, VERSIONED

ROOTS = (Path("runs"), Path("measures"))
OF_DVC = list(dict.fromkeys(state / output.name for state in (STATE, SHARED) for output in (VERSIONED, PRIVATE)))


def is_kept(folder: Path | str) -> bool:
    """Whether it gets a spare copy even without DVC."""
    return Path(folder).parent in ROOTS


def own(folder: Path | str) -> Path:
    """Where a spare copy is written."""
    return SHARED / "spare" / folder


def every(folder: Path | str) -> list[Path]:
    return [own(folder), *(output / Path(folder).name for output in OF_DVC)]


def of(folder: Path | str) -> Path:
    """Where its spare copy is, if it has one."""
    return next(filter(manifests.exists, every(folder)), own(folder))


def is_replaced(folder: Path | str) -> bool:
    """Whether DVC has brought another version of it, as from a co-author who trained the same run.

    A version that DVC has never had is not replaced, since its spare copy is still our own.
    """
    spare = of(folder)
    return is_kept(folder) and spare != own(folder) and not _same_manifest(Path(folder), spare)


def unsaved() -> Iterator[Path]:
    """Folders of runs and measures whose spare copy is absent or of something else, as when DVC has deleted it."""
    for root in ROOTS:
        for folder, manifest in manifests.within(root):
            spare = of(folder)
            if manifests.is_partial(folder):
                if (folder / RESUME).exists() and not (spare / RESUME).exists():
                    yield folder
            elif not is_replaced(folder) and not (
                _same_manifest(folder, spare) and all((spare / name).exists() for name in manifest.files)
            ):
                yield folder


def save_all() -> None:
    for folder in list(unsaved()):
        if manifests.is_partial(folder):
            save_checkpoint(folder)
        elif manifests.is_whole(folder):
            save(folder, folder)


def save(source: Path, folder: Path | str) -> None:
    """Make a whole folder's spare. It is a true copy, since a link would share any damage to the file."""
    copy_folder(source, own(folder))


def restore(folder: Path | str) -> None:
    copy_folder(of(folder), Path(folder))


def copy_folder(source: Path, target: Path) -> None:
    """Only the job's own files. The manifest comes last, so that half a copy is never taken for a whole one."""
    if source == target:
        return
    if not _same_manifest(source, target):
        manifests.clear(target)
    for name, checksum in manifests.read(source).files.items():
        if not (target / name).exists() or sha256(target / name) != checksum:
            copy(source / name, target / name)
    if not manifests.exists(target):
        copy(source / MANIFEST, target / MANIFEST)


def save_checkpoint(partial: Path) -> None:
    """A link is enough here, because a checkpoint is replaced and never written in place."""
    for name in (RESUME, MANIFEST):
        link(partial / name, own(partial) / name)


def _same_manifest(first: Path, second: Path) -> bool:
    return all(map(manifests.exists, (first, second))) and sha256(first / MANIFEST) == sha256(second / MANIFEST)
