"""Python source reduced to what it computes."""

import ast
from collections.abc import Set
from typing import Any


def as_lists(node: Any) -> Any:
    """The tree as JSON, without docstrings. Empty fields are left out, since Python versions differ in those."""
    if isinstance(node, list):
        return [as_lists(item) for item in node if not _is_docstring(item)]
    if isinstance(node, ast.AST):
        fields = {name: as_lists(value) for name, value in ast.iter_fields(node) if value not in (None, [])}
        return [type(node).__name__, fields]
    return ascii(node)


def _is_docstring(node: Any) -> bool:
    return isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)


def is_type_checking(node: ast.AST) -> bool:
    return isinstance(node, ast.If) and ast.unparse(node.test).endswith("TYPE_CHECKING")


class WithoutRemarks(ast.NodeTransformer):
    """Drops what speaks to people and type checkers: annotations, the text of errors, and log lines."""

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        return self.generic_visit(node)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        """A bare name stays, since in a dataclass it declares a field."""
        if node.value is None:
            return ast.Expr(node.target)
        return self.generic_visit(ast.Assign([node.target], node.value))

    def visit_If(self, node: ast.If) -> ast.AST | list[ast.stmt]:
        self.generic_visit(node)
        return node.orelse if is_type_checking(node) else node

    def visit_Raise(self, node: ast.Raise) -> ast.AST:
        return ast.Raise(node.exc.func if isinstance(node.exc, ast.Call) else node.exc)

    def visit_Assert(self, node: ast.Assert) -> ast.AST:
        return ast.Assert(node.test)

    def visit_Expr(self, node: ast.Expr) -> ast.AST | None:
        is_log_line = isinstance(node.value, ast.Call) and ast.unparse(node.value.func) in _LOG_CALLS
        return None if is_log_line else node


_LOG_CALLS = {f"{name}.{level}" for name in ("log", "logger", "logging") for level in ("debug", "info", "warning")}


def drop_plain_settings(tree: ast.Module) -> None:
    """A settings class without methods only decides a job's settings, which name it already."""

    def is_plain(node: ast.ClassDef) -> bool:
        has_methods = any(isinstance(member, ast.FunctionDef) for member in node.body)
        return not has_methods and any(ast.unparse(base) == "Section" for base in node.bases)

    tree.body = [node for node in tree.body if not (isinstance(node, ast.ClassDef) and is_plain(node))]


def argument_types(tree: ast.Module) -> set[str]:
    """The names in the annotations of arguments. A function may call the methods of those classes."""
    annotations = (node.annotation for node in ast.walk(tree) if isinstance(node, ast.arg) and node.annotation)
    return {node.id for annotation in annotations for node in ast.walk(annotation) if isinstance(node, ast.Name)}


def drop_unused_imports(tree: ast.Module, spared: list[ast.stmt], needed: Set[str] = frozenset()) -> None:
    """Such as those that served only annotations."""
    used = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)} | {"*", *needed}
    for node in list(tree.body):
        if isinstance(node, ast.Import | ast.ImportFrom) and node not in spared:
            node.names = [alias for alias in node.names if (alias.asname or alias.name).split(".")[0] in used]
            if not node.names:
                tree.body.remove(node)
