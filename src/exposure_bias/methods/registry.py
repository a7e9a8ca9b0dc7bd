"""From a row's `method` to its class. Files are imported only when asked for."""

import dataclasses
import importlib
import sys
from pathlib import Path
from types import ModuleType

from exposure_bias.errors import UserError
from exposure_bias.methods.base import Method

BUILT_IN = ("likelihood", "word_dropout", "scheduled_sampling", "raml", "erpo")


def method_class(name: str) -> type[Method]:
    """Take a built-in name, or the path of a Python file that defines one method."""
    if name in BUILT_IN:
        module = importlib.import_module(f"exposure_bias.methods.{name}")
    elif name.endswith(".py"):
        module = _import_file(Path(name))
    else:
        raise UserError(f"'{name}' is not a method. Allowed: {', '.join(BUILT_IN)}, or the path of a .py file.")
    found = [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, Method) and value.__module__ == module.__name__
    ]
    if len(found) != 1:
        raise UserError(f"{name} must define exactly one subclass of exposure_bias.Method, not {len(found)}.")
    if not dataclasses.is_dataclass(found[0]) or found[0].__abstractmethods__:
        raise UserError(f"{name}: {found[0].__name__} needs @dataclass(frozen=True) and a method loss(self, step).")
    return found[0]


def _import_file(path: Path) -> ModuleType:
    if not path.is_file():
        raise UserError(f"The method file {path} does not exist.")
    module = sys.modules[f"_method_{path.stem}"] = ModuleType(f"_method_{path.stem}")
    module.__file__ = str(path)
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))  # no cached bytecode, which can be stale
    except Exception as error:
        raise UserError(f"Cannot import {path}: {type(error).__name__}: {error}") from error
    return module
