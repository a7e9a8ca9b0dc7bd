"""`exposure-bias pull`: joining a co-author's runs to one's own.

`dvc.lock` names the content of an output as a whole, so it cannot be merged. Each side's is fetched in turn, and
copied out of DVC's folders before the next takes its place.
"""

from collections.abc import Iterator
from pathlib import Path

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import write_text
from exposure_bias.project import git, merging, upgrade
from exposure_bias.project.params import PARAMS
from exposure_bias.store import dvc, locks, manifests, pins, publishing, row_order, spares
from exposure_bias.store.migrations import dvc_lock
from exposure_bias.store.plan import BUILT, PRIVATE, VERSIONED


def pull() -> Iterator[str]:
    """Yields a line on each step."""
    if git.ask("rev-parse", "HEAD") is None:
        raise UserError("This project has no commit yet, so there is nothing to pull.")
    with locks.workflow():
        is_as_committed = not git.ask("status", "--porcelain", "--", str(PARAMS), str(dvc.LOCK))
        for path in (PARAMS, pins.LOCK, row_order.LOCK):
            if merging.has_markers(path):
                merging.settle(path)
                yield f"Kept both sides of the conflict in {path}."
            _mark_settled(path)
        if upgrade.has_old_files():
            yield from upgrade.upgrade_files()
        versions = _versions_of_lock()
        _copy_out()
        own = _runs()
        try:
            for lock in versions:
                write_text(dvc.LOCK, lock)
                _fetch()
                _copy_out()
        finally:
            if versions:
                write_text(dvc.LOCK, versions[-1])
            spares.save_all()
        _mark_settled(dvc.LOCK)
        if is_as_committed:
            _show_reports()

    is_rebasing = Path((git.ask("rev-parse", "--git-path", "rebase-merge") or "").strip(), "head-name").exists()
    first = "`git rebase --continue`, and then " if is_rebasing else ""
    yield f"Fetched {len(_runs() - own)} runs, and kept {len(own)}. Now run {first}`dvc repro`, and commit."


def _fetch() -> None:
    """The private folder may never have been shared, and all that it holds can be made again."""
    if (done := dvc.call("pull", "--force", str(VERSIONED))).returncode:
        raise UserError(
            "DVC could not fetch all the runs that dvc.lock lists. Your own are as they were. Has your "
            f"co-author run `dvc push`? DVC says: {done.stderr.strip()}"
        )
    dvc.call("pull", "--force", str(PRIVATE))


def _in_outputs() -> list[Path]:
    """The folders of the jobs that DVC's outputs hold whole."""
    found = (entry for output in (VERSIONED, PRIVATE) for entry in manifests.within(output))
    return [Path(manifest.folder) for place, manifest in found if manifests.is_whole(place)]


def _copy_out() -> None:
    for folder in _in_outputs():
        if folder.parent != BUILT and (spares.is_replaced(folder) or not manifests.is_whole(folder)):
            spares.restore(folder)


def _show_reports() -> None:
    """So that a clone has its tables even if it lacks the text, without which the workflow cannot run."""
    reports = [folder for folder in _in_outputs() if folder.parent == BUILT]
    if all(map(manifests.exists, reports)):
        return
    for folder in BUILT.glob("*/"):
        publishing.withdraw(folder, [])
    for folder in reports:
        spares.restore(folder)
        publishing.publish(folder)


def _runs() -> set[Path]:
    return {folder for folder, _ in manifests.within(Path("runs")) if not manifests.is_partial(folder)}


def _mark_settled(path: Path) -> None:
    if git.ask("ls-files", "--unmerged", str(path)):
        git.ask("add", str(path))


def _versions_of_lock() -> list[str]:
    """Those of both sides, during a merge or rebase and after it. The last is the one to leave in place."""
    texts = [git.show(revision, dvc.LOCK) for revision in ("HEAD", "REBASE_HEAD", "@{upstream}", "MERGE_HEAD")]
    if dvc.LOCK.exists() and not merging.has_markers(dvc.LOCK):
        texts.append(dvc.LOCK.read_text("utf-8"))
    current = (dvc_lock.current(text or "") for text in reversed(texts))
    return list(dict.fromkeys(filter(None, current)))[::-1]
