"""Which code a job depends on, and a digest of it that ignores comments, docstrings and layout."""

import ast
import hashlib
import json
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

from exposure_bias.errors import UserError

PACKAGE = Path(__file__).resolve().parents[1]


def digest_of(content: Any) -> str:
    return hashlib.sha256(json.dumps(content, sort_keys=True).encode()).hexdigest()


def modules_of(roots: list[str]) -> list[str]:
    """The roots (modules of this package, or a user's .py files) and all that they import from this package."""
    found: set[str] = set()
    waiting = list(roots)
    while waiting:
        if (name := waiting.pop()) not in found:
            found.add(name)
            waiting += _parse(_source(name))[1]
    return sorted(found)


def code_digest(roots: list[str]) -> str:
    """A module's template, which has its name and ends in .html, counts as part of it."""
    digests = []
    for name in modules_of(roots):
        digests.append(_parse(_source(name))[0])
        if not name.endswith(".py") and (template := _path(name).with_suffix(".html")).exists():
            digests.append(digest_of(template.read_text("utf-8")))
    return digest_of(sorted(digests))


def _path(name: str) -> Path:
    return Path(name) if name.endswith(".py") else PACKAGE.joinpath(*name.split(".")[1:]).with_suffix(".py")


def _source(name: str) -> tuple[str, bytes]:
    return name, _path(name).read_bytes()


@cache
def _parse(source: tuple[str, bytes]) -> tuple[str, list[str]]:
    try:
        tree = ast.parse(source[1])
    except SyntaxError as error:
        raise UserError(f"{_path(source[0])}, line {error.lineno}: {error.msg}") from error
    names = (name for name in _imports(tree) if name.startswith(f"{PACKAGE.name}."))
    return digest_of(_meaning(tree)), [name for name in names if _is_module(name)]


def _is_module(name: str) -> bool:
    return name.islower() and _path(name).exists()  # `islower`, since a file system may ignore case


def _imports(node: ast.AST) -> Iterator[str]:
    if isinstance(node, ast.Import):
        yield from (alias.name for alias in node.names)
    elif isinstance(node, ast.ImportFrom) and node.module:
        yield node.module
        yield from (f"{node.module}.{alias.name}" for alias in node.names)
    elif not (isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")):
        for child in ast.iter_child_nodes(node):
            yield from _imports(child)


def _meaning(node: Any) -> Any:
    """The tree as lists. Empty fields are left out, since Python versions differ in those."""
    if isinstance(node, list):
        return [_meaning(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.AST):
        fields = {name: _meaning(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
        return [type(node).__name__, fields]
    return ascii(node)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
