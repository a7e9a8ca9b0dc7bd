"""Stopping a user's code from reading a file that is not in its job's name. An edit to that file would go unnoticed.

Python's audit hooks see every file that Python opens. They do not see one that a compiled library opens by itself.
"""

import importlib.util
import inspect
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.store.code import digests

_INSTALLED = [digests.PACKAGE, *(Path(path).resolve() for path in (sys.prefix, sys.base_prefix))]
_SYSTEM = [Path("/dev"), Path("/proc"), Path("/sys")]
_STANDARD_LIBRARY = sysconfig.get_path("stdlib")


class _Stop(BaseException):
    """No `except Exception` in the code that reads can hide it."""


class _Watch:
    def __init__(self, code: set[Path], allowed: Iterable[Path]):
        self.code, self.allowed = code, {*code, *allowed, *_SYSTEM}
        self.projects = {Path.cwd().resolve(), *(file.parent for file in code)}
        self.allowed |= {path for path in _INSTALLED if not Path.cwd().resolve().is_relative_to(path)}
        self.error: UserError | None = None

    def opened(self, path: Path, flags: int, frame: FrameType | None) -> None:
        if self.allowed & {path, *path.parents} or path.is_dir():
            return
        if flags & os.O_TRUNC or not path.is_file():  # what it reads there later, it has written itself
            self.allowed.add(path)
        elif flags & os.O_ACCMODE != os.O_WRONLY and (reader := self._reader(path, frame)):
            name = os.path.relpath(path) if path.is_relative_to(Path.cwd().resolve()) else str(path)
            self.error = UserError(
                f"{reader} reads {name}, so an edit to that file would go unnoticed. Name it in a field of the type "
                f'Path, such as `file: Path = Path("{name}")`, in the class of your method or measure.'
            )
            raise _Stop

    def _reader(self, path: Path, frame: FrameType | None) -> str | None:
        """The user's file that opens it. Of what a library opens, its own files and caches do not count."""
        is_users = any(
            path.is_relative_to(folder) and not any(part.startswith(".") for part in path.relative_to(folder).parts)
            for folder in self.projects
        )
        library = None  # the outermost frame of one
        while frame:
            file = frame.f_code.co_filename
            if Path(file).resolve() in self.code:
                return os.path.relpath(file) if is_users or not library or _was_given(library, path) else None
            if _is_library(file):
                library = frame
            frame = frame.f_back
        return None


def _was_given(frame: FrameType, path: Path) -> bool:
    """Whether a function's arguments name the file or its folder."""
    names, more, named, values = inspect.getargvalues(frame)
    arguments = [*map(values.get, names), *values.get(more or "", ()), *values.get(named or "", {}).values()]
    given = {os.path.realpath(value) for value in arguments if isinstance(value, str | Path) and "\0" not in str(value)}
    return bool(given & {str(path), str(path.parent)})


def _is_library(file: str) -> bool:
    """Whether a frame's file is anything but plain Python, such as pathlib. An import counts as a library."""
    return "importlib" in file or "-packages" in file or not file.startswith((_STANDARD_LIBRARY, "<frozen"))


_watches: list[_Watch] = []


@contextmanager
def only_tracked_files(roots: list[str], tracked: Iterable[str | Path]) -> Iterator[None]:
    """Within this, the users' files among a job's `roots` may read only `tracked`, which are files or folders."""
    if not (code := {Path(file).resolve() for root in roots for file in digests.users_files(root)}):
        yield
        return
    _install()
    _watches.append(watch := _Watch(code, (Path(path).resolve() for path in tracked)))
    try:
        yield
    except _Stop:
        pass
    finally:
        _watches.remove(watch)
    if watch.error:  # even if the code has caught it
        raise watch.error


@cache
def _install() -> None:
    """A hook cannot be taken out again."""
    sys.addaudithook(_audit)


def _audit(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "tempfile.mkdtemp" and _watches:  # as for the output of another program
        _watches[-1].allowed.add(Path(os.fsdecode(arguments[0])).resolve())
    elif event == "open" and _watches and not isinstance(arguments[0], int):
        name = os.fsdecode(arguments[0])
        if "__pycache__" in name and name.endswith(".pyc") and name.count(".", name.rindex("__pycache__")) == 2:
            name = importlib.util.source_from_cache(name)
        here = inspect.currentframe()
        _watches[-1].opened(Path(name).resolve(), arguments[2], here and here.f_back)
