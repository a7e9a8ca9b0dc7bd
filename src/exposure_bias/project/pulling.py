"""`exposure-bias pull`: joining a co-author's runs to one's own.

`dvc.lock` names the content of `runs/` as a whole, so it cannot be merged. Each side's is fetched in turn, and the
spare copies hold the runs of one side while DVC puts the other's in their place.
"""

from collections.abc import Iterator
from pathlib import Path

from ruamel.yaml import YAML

from exposure_bias.errors import UserError
from exposure_bias.files import write_text
from exposure_bias.project import git, merging
from exposure_bias.store import dvc, locks, looks, pins, records, spares
from exposure_bias.study.params import PARAMS


def pull() -> Iterator[str]:
    """Yields a line on each step."""
    if git.ask("rev-parse", "HEAD") is None:
        raise UserError("This project has no commit yet, so there is nothing to pull.")
    with locks.workflow():
        for path in (PARAMS, pins.LOCK, looks.LOCK):
            if merging.has_markers(path):
                merging.settle(path)
                yield f"Kept both sides of the conflict in {path}."
            _mark_settled(path)
        dvc.refuse_foreign_files()
        versions = _versions_of_lock()
        own = _spare()
        held = set(own)
        try:
            for lock in filter(dvc.lists_files, versions):
                write_text(dvc.LOCK, lock)
                done = dvc.call("pull", "--force", *_shared_folders())
                held |= _spare()
                if done.returncode:
                    raise UserError(
                        "DVC could not fetch all the runs that dvc.lock lists. Your own are as they were. Has your "
                        f"co-author run `dvc push`? DVC says: {done.stderr.strip()}"
                    )
        finally:
            write_text(dvc.LOCK, versions[-1])
            for folder in held:
                spares.restore(folder)
        _mark_settled(dvc.LOCK)
    fetched, kept = (sum(folder.parts[0] == "runs" for folder in folders) for folders in (held - own, own))
    is_rebasing = Path((git.ask("rev-parse", "--git-path", "rebase-merge") or "").strip(), "head-name").exists()
    first = "`git rebase --continue`, and then " * is_rebasing
    yield f"Fetched {fetched} runs, and kept {kept}. Now run {first}`dvc repro`, and commit."


def _mark_settled(path: Path) -> None:
    if git.ask("ls-files", "--unmerged", str(path)):
        git.ask("add", str(path))


def _versions_of_lock() -> list[str]:
    """Those of both sides, during a merge or rebase and after it. The last is the one to leave in place."""
    texts = [git.show(revision, dvc.LOCK) for revision in ("HEAD", "REBASE_HEAD", "@{upstream}", "MERGE_HEAD")]
    if dvc.LOCK.exists() and not merging.has_markers(dvc.LOCK):
        texts.append(dvc.LOCK.read_text("utf-8"))
    return list(dict.fromkeys(filter(None, reversed(texts))))[::-1] or [dvc.FIRST_LOCK]


def _shared_folders() -> list[str]:
    """Those that `dvc push` uploads."""
    outs = YAML(typ="safe").load(Path("dvc.yaml"))["stages"]["experiment"]["outs"]
    return [name for entry in outs for name, options in entry.items() if options.get("push", True)]


def _spare() -> set[Path]:
    """Give every run, measure and checkpoint a spare copy. Returns the finished ones."""
    spares.save_all()
    found = (folder for root in spares.ROOTS for folder, _ in records.within(root))
    return {folder for folder in found if not records.is_partial(folder) and records.is_whole(spares.of(folder))}
