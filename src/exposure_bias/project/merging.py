"""Settling the conflicts that arise when two people add to the same files."""

import re
from collections.abc import Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap
from ruamel.yaml.error import YAMLError

from exposure_bias.base.errors import UserError
from exposure_bias.base.files import write_json, write_text
from exposure_bias.project import git
from exposure_bias.store.migrations import round_trip

_ABSENT = object()


def has_markers(path: Path) -> bool:
    return path.exists() and bool(re.search(rb"^<{7} ", path.read_bytes(), re.MULTILINE))


def settle(path: Path) -> None:
    """Keep what each side added or changed. A YAML file keeps its comments too."""
    texts = [git.show(f":{side}", path) or "" for side in (1, 2, 3)]
    is_yaml = path.suffix == ".yaml"
    try:
        if not all(texts[1:]):
            raise ValueError("it was added to git with the markers of a conflict")
        base, ours, theirs = map(_parsed, texts)
        if None in (ours, theirs):
            raise ValueError("one side is not valid")
        wanted = merged(base, ours, theirs, joined=() if is_yaml else ("rows",))
        if not is_yaml:
            write_json(path, wanted)
        else:
            write_text(path, next(text for text in _candidates(wanted, *texts) if _parsed(text) == wanted))
    except ValueError as error:
        raise UserError(f"{path} has a conflict: {error}. Settle it in an editor, and run this again.") from error


def _parsed(text: str) -> Any:
    try:
        return YAML(typ="safe").load(text) or {}
    except YAMLError:
        return None


def merged(base: Any, ours: Any, theirs: Any, joined: tuple[str, ...] = (), name: str = "") -> Any:
    """The lists named in `joined` get the entries of both sides."""
    if theirs in (base, ours):
        return ours
    if ours == base:
        return theirs
    if name in joined:
        return list(dict.fromkeys([*ours, *theirs]))
    if not (isinstance(ours, dict) and isinstance(theirs, dict)):
        raise ValueError(f"you gave {name} different values")
    base = base if isinstance(base, dict) else {}
    entries = {}
    for key in ours | theirs:
        was, one, other = (side.get(key, _ABSENT) for side in (base, ours, theirs))
        entries[key] = merged(was, one, other, joined, f"{name}.{key}".lstrip("."))
    return {key: value for key, value in entries.items() if value is not _ABSENT}


def _candidates(wanted: Any, base: str, ours: str, theirs: str) -> Iterator[str]:
    """With the comments of both sides, with ours, or with none."""
    yield _both_sides(base, ours, theirs)
    yield round_trip.dump(_updated(round_trip.load(ours), wanted))
    yield round_trip.dump(round_trip.laid_out(wanted))


def _updated(content: Any, wanted: Any) -> Any:
    if not (isinstance(content, CommentedMap) and isinstance(wanted, dict)):
        return content if content == wanted else round_trip.laid_out(wanted)
    for key in content.keys() - wanted.keys():
        round_trip.remove(content, key)
    for key, value in wanted.items():
        if key not in content:
            round_trip.append(content, key, value)
        elif round_trip.plain(content[key]) != value:
            content[key] = _updated(content[key], value)
    return content


def _both_sides(base: str, ours: str, theirs: str) -> str:
    """With --diff3, git does not fold together the lines that two new rows have in common."""
    with TemporaryDirectory() as folder:
        sides = {"ours": ours, "base": base, "theirs": theirs}
        for name, text in sides.items():
            write_text(Path(folder, name), text.removesuffix("\n") + "\n")
        return git.ask("merge-file", "--stdout", "--union", "--diff3", *(f"{folder}/{name}" for name in sides)) or ""
