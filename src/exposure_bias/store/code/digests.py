"""Digests of what code computes, and how a job's code differs from that of this release."""

import ast
import hashlib
import json
import os
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatchcase
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.store.code import syntax

PACKAGE = Path(__file__).resolve().parents[2]
RELEASED = Path(__file__).with_name("digests.json")  # each module as released; `make digests` renews it

# These move bytes, print, check settings and name jobs. No result depends on them.
PLUMBING = (
    *("__init__.py", "base/*", "store/*", "study/*", "stages/planner.py", "stages/*/plan.py"),
    *("modeling/methods/registry.py", "modeling/training/progress.py"),
)

# What a job's name takes from its code, by kind: the `revisions` above 1, our modules that were `edited`, the user's
# Python `files`, and the `data` that those read. A kind with no entries is left out.
Code = dict[str, dict[str, Any]]


class Root(NamedTuple):
    """Code that a job runs, together with all that it imports."""

    module: str  # of this package, such as stages.training, or the path of a user's .py file
    id: str  # by which the names and manifests of stored jobs know it. It stays the same when the module moves
    revision: int = 1  # raise it when the results change, and the job is run again in every project

    @classmethod
    def of_file(cls, path: str) -> "Root":
        return cls(path, path)


def digest_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def code_of(roots: Sequence[Root]) -> Code:
    modules = [root.module for root in roots]
    code: Code = {
        "revisions": {root.id: root.revision for root in roots if root.revision > 1},
        "edited": {name: digest for name, digest in our_modules(modules).items() if not _is_released(name, digest)},
        "files": {name: digest for module in modules for name, digest in users_files(module).items()},
    }
    return {kind: entries for kind, entries in code.items() if entries}


def code_digest(roots: list[str]) -> str:
    """Of all the code behind the roots. A module's template, which has its name and ends in .html, is part of it."""
    templates = (path.with_suffix(".html") for path in _modules(roots))
    texts = sorted(template.read_text("utf-8") for template in templates if template.exists())
    return digest_of([our_modules(roots), list(map(users_files, roots)), texts])


def our_modules(roots: list[str]) -> dict[str, str]:
    """The digest of each module of this package that the roots import, by a name such as `data.corpus`."""
    return {_name(path): module.digest for path, module in _modules(roots).items() if _is_ours(path)}


def users_files(root: str) -> dict[str, str]:
    """The digest of a user's file and of each that it imports, by its path. Two copies may read different data."""
    if not root.endswith(".py"):
        return {}
    folder = Path(root).resolve().parent
    return {
        os.path.normpath(Path(root).parent / os.path.relpath(path, folder)): module.digest
        for path, module in _modules([root]).items()
        if not _is_ours(path)
    }


def to_release() -> dict[str, dict[str, Any]]:
    """What `RELEASED` should hold: every module that a job may run. Reports are cheap, and have no part in it.

    A module's `digest` is what counts. Its `imports` spare parsing it for as long as the `file` has that checksum.
    """
    modules: dict[Path, _Module] = {}
    parse = cache(_parse)
    for file in (*PACKAGE.glob("stages/**/*.py"), *PACKAGE.glob("modeling/**/*.py")):
        if not _is_plumbing(file) and file.stem != "__init__":
            found = _modules([_name(file)], parse)
            modules |= {} if PACKAGE / "reports/__init__.py" in found else found
    return {
        _name(path): {
            "digest": module.digest,
            "file": _checksum(path.read_bytes()),
            "imports": sorted({file.relative_to(PACKAGE).as_posix() for file in module.imports}),
        }
        for path, module in sorted(modules.items())
    }


@cache
def _released() -> dict[str, dict[str, Any]]:
    return json.loads(RELEASED.read_bytes())


def _is_released(name: str, digest: str) -> bool:
    return name in _released() and _released()[name]["digest"] == digest


@cache
def _name(path: Path) -> str:
    return ".".join(path.relative_to(PACKAGE).with_suffix("").parts).removesuffix(".__init__")


def _checksum(source: bytes) -> str:
    return hashlib.sha256(source).hexdigest()[:16]


class _Module(NamedTuple):
    digest: str
    imports: list[Path]


@cache
def _read(path: Path, source: bytes, users_folder: Path | None) -> _Module:
    if users_folder is None and (released := _released().get(_name(path))) and released["file"] == _checksum(source):
        return _Module(released["digest"], [PACKAGE / name for name in released["imports"]])
    return _parse(path, source, users_folder)


def _modules(
    roots: list[str], read: Callable[[Path, bytes, Path | None], _Module] | None = None
) -> dict[Path, _Module]:
    """Imports are followed into this package, and into the folder of a user's file."""
    found: dict[Path, _Module] = {}
    for root in roots:
        first = Path(root).resolve() if root.endswith(".py") else PACKAGE.joinpath(*root.split(".")).with_suffix(".py")
        waiting = [first]
        while waiting:
            if (path := waiting.pop()) not in found:
                found[path] = (read or _read)(path, path.read_bytes(), None if _is_ours(path) else first.parent)
                waiting += found[path].imports
    return found


def _parse(path: Path, source: bytes, users_folder: Path | None) -> _Module:
    try:
        tree = ast.parse(source)
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}") from error

    def imported_by(node: ast.AST) -> list[Path]:
        return [file for file in _files(node, path, users_folder) if not _is_plumbing(file)]

    types: set[str] = set()
    if users_folder is None:
        syntax.drop_plain_settings(tree)
        types = syntax.argument_types(tree)
    tree = syntax.WithoutRemarks().visit(tree)
    # A user's module may import another only to pass its names on.
    passing_on = [node for node in tree.body if users_folder and not all(map(_is_ours, imported_by(node)))]
    syntax.drop_unused_imports(tree, spared=passing_on, needed=types)
    imports = [file for node in ast.walk(tree) for file in imported_by(node)]
    syntax.drop_unused_imports(tree, spared=passing_on)
    return _Module(digest_of(syntax.as_lists(tree)), imports)


@cache
def _is_ours(path: Path) -> bool:
    return path.is_relative_to(PACKAGE)


@cache
def _is_plumbing(path: Path) -> bool:
    return _is_ours(path) and any(fnmatchcase(path.relative_to(PACKAGE).as_posix(), each) for each in PLUMBING)


def _files(node: ast.AST, importer: Path, users_folder: Path | None) -> Iterator[Path]:
    """The files that an import statement may run."""
    if isinstance(node, ast.Import):
        names, level = [alias.name for alias in node.names], 0
    elif isinstance(node, ast.ImportFrom):
        names, level = [f"{node.module or ''}.{alias.name}".lstrip(".") for alias in node.names], node.level
    else:
        return
    for name in names:
        ours = name.split(".")[0] == PACKAGE.name
        folder = importer.parents[level - 1] if level else PACKAGE.parent if ours else users_folder
        if folder is None:
            continue
        for part in name.split("."):
            for file in (folder / f"{part}.py", folder / part / "__init__.py"):
                if file.is_file() and file.name in {entry.name for entry in file.parent.iterdir()}:  # in this case
                    yield file
            folder /= part
