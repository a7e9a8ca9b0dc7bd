"""Which code a job depends on, and a digest of what that code computes."""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

from exposure_bias.errors import UserError
from exposure_bias.store import syntax

PACKAGE = Path(__file__).resolve().parents[1]

# These move bytes, print and check settings. No result depends on them.
PLUMBING = {"errors.py", "files.py", "settings.py", "__init__.py", "progress.py", "checkpoints.py", "registry.py"}


def digest_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def code_digest(roots: list[str]) -> str:
    """A module's template, which has its name and ends in .html, counts as part of it."""
    digests = []
    for path, module in _modules(roots).items():
        digests.append(module.digest)
        if path.is_relative_to(PACKAGE) and (template := path.with_suffix(".html")).exists():
            digests.append(digest_of(template.read_text("utf-8")))
    return digest_of(sorted(digests))


def modules_of(roots: list[str]) -> list[str]:
    """The names of this package's modules that the digest covers."""
    ours = (path.relative_to(PACKAGE.parent) for path in _modules(roots) if path.is_relative_to(PACKAGE))
    return sorted(".".join(path.with_suffix("").parts) for path in ours)


class _Module(NamedTuple):
    digest: str
    imports: list[Path]


def _modules(roots: list[str]) -> dict[Path, _Module]:
    """A root is a module of this package or a user's .py file. Imports are followed into the package, and into
    the folder of the user's file."""
    found: dict[Path, _Module] = {}
    for root in roots:
        own = root.endswith(".py")
        first = Path(root).resolve() if own else PACKAGE.parent.joinpath(*root.split(".")).with_suffix(".py")
        waiting = [first]
        while waiting:
            if (path := waiting.pop()) not in found:
                found[path] = _parse(path, path.read_bytes(), None if path.is_relative_to(PACKAGE) else first.parent)
                waiting += found[path].imports
    return found


@cache
def _parse(path: Path, source: bytes, users_folder: Path | None) -> _Module:
    try:
        tree = syntax.WithoutRemarks().visit(ast.parse(source))
    except SyntaxError as error:
        raise UserError(f"{path}, line {error.lineno}: {error.msg}") from error

    def imported_by(node: ast.AST) -> list[Path]:
        return [file for file in _files(node, path, users_folder) if not _is_plumbing(file)]

    if users_folder is None:
        syntax.drop_planning(tree)
    # A user's module may import another only to pass its names on.
    passing_on = [node for node in tree.body if any(not file.is_relative_to(PACKAGE) for file in imported_by(node))]
    syntax.drop_unused_imports(tree, spared=passing_on)
    return _Module(digest_of(syntax.as_lists(tree)), [file for node in ast.walk(tree) for file in imported_by(node)])


def _is_plumbing(path: Path) -> bool:
    return path.is_relative_to(PACKAGE) and (path.name in PLUMBING or path.parent.name == "store")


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
