"""Digests of what code computes, and how a job's code differs from that of this release."""

import ast
import hashlib
import json
import os
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from exposure_bias.code import syntax
from exposure_bias.code.revisions import REVISIONS
from exposure_bias.errors import UserError

PACKAGE = Path(__file__).resolve().parents[1]
LOCK = Path(__file__).with_name("lock.json")  # each module as released; `make lock` renews it

# These move bytes, print, check settings and name jobs. No result depends on them.
PLUMBING = (
    *("__init__.py", "errors.py", "files.py", "settings.py", "methods/registry.py", "training/progress.py"),
    *("training/live.py", "code", "migrations", "store"),
)

# What a job's name takes from its code, by kind: the `revisions` above 1, our modules that were `edited`, the user's
# Python `files`, and the `data` that those read. A kind with no entries is left out.
Code = dict[str, dict[str, Any]]


def digest_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def code_of(roots: list[str]) -> Code:
    """A root is a module of this package, such as `jobs.train`, or the path of a user's .py file."""
    code: Code = {
        "revisions": {root: REVISIONS[root] for root in roots if root in REVISIONS},
        "edited": {name: digest for name, digest in our_modules(roots).items() if not _is_locked(name, digest)},
        "files": {name: digest for root in roots for name, digest in users_files(root).items()},
    }
    return {kind: entries for kind, entries in code.items() if entries}


def code_digest(roots: list[str]) -> str:
    """Of all the code behind the roots. A module's template, which has its name and ends in .html, is part of it."""
    templates = (path.with_suffix(".html") for path in _modules(roots) if path.parent.name == "reports")
    texts = sorted(template.read_text("utf-8") for template in templates if template.exists())
    return digest_of([our_modules(roots), list(map(users_files, roots)), texts])


def our_modules(roots: list[str]) -> dict[str, str]:
    """The digest of each module of this package that the roots import, by a name such as `models.gru`."""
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


def imported_by_users_files(root: str) -> set[str]:
    """The modules of this package that a user's file, or one beside it, imports itself."""
    imported = {file for path, module in _modules([root]).items() if not _is_ours(path) for file in module.imports}
    return {_name(file) for file in imported if _is_ours(file)}


def to_lock() -> dict[str, dict[str, Any]]:
    """What the lock should hold: every module behind a job or a method. Reports are cheap, and have no part in it.

    A module's `digest` is what counts. Its `imports` spare parsing it for as long as the `file` has that checksum.
    """
    files = (file for folder in ("jobs", "measures", "methods", "models") for file in (PACKAGE / folder).glob("*.py"))
    modules = _modules([_name(file) for file in files if not _is_plumbing(file) and file.stem != "__init__"], _parse)
    return {
        _name(path): {
            "digest": module.digest,
            "file": _checksum(path.read_bytes()),
            "imports": sorted({file.relative_to(PACKAGE).as_posix() for file in module.imports}),
        }
        for path, module in sorted(modules.items())
    }


@cache
def _lock() -> dict[str, dict[str, Any]]:
    return json.loads(LOCK.read_bytes())


def _is_locked(name: str, digest: str) -> bool:
    return name in _lock() and _lock()[name]["digest"] == digest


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
    if users_folder is None and (locked := _lock().get(_name(path))) and locked["file"] == _checksum(source):
        return _Module(locked["digest"], [PACKAGE / name for name in locked["imports"]])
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
    return any(path.is_relative_to(PACKAGE / name) for name in PLUMBING)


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
