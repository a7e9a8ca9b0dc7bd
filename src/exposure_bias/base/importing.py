"""Importing a user's file, and finding the method, model or measure in it."""

import dataclasses
import importlib
import inspect
import sys
import traceback
from pathlib import Path
from types import ModuleType
from typing import Any, TypeVar

from pydantic import ConfigDict, TypeAdapter

from exposure_bias.base.errors import UserError

T = TypeVar("T")

_PACKAGE = "_users_method"


def adapter_for(settings: Any) -> TypeAdapter[Any]:
    """It makes a dataclass from a user's settings, each as the type that its field declares."""
    if not hasattr(settings, "__pydantic_config__"):  # for a field that it sets itself, such as a parameter
        settings.__pydantic_config__ = ConfigDict(arbitrary_types_allowed=True)
    return TypeAdapter(settings)


def subclasses_in(module: ModuleType, base: type[T]) -> list[type[T]]:
    return [
        value
        for value in vars(module).values()
        if isinstance(value, type) and issubclass(value, base) and value.__module__ == module.__name__
    ]


def only_subclass(module: ModuleType, base: type[T], name: str) -> type[T]:
    if len(found := subclasses_in(module, base)) != 1:
        raise UserError(f"{name} must define exactly one subclass of exposure_bias.{base.__name__}, not {len(found)}.")
    return found[0]


def only_dataclass(module: ModuleType, base: type[T], name: str, signature: str) -> Any:
    """Its fields are settings. `signature` is that of the method which it must define."""
    found = only_subclass(module, base, name)
    if not dataclasses.is_dataclass(found) or inspect.isabstract(found):
        raise UserError(f"{name}: {found.__name__} needs @dataclass(frozen=True) and a method {signature}.")
    return found


def import_file(path: Path) -> ModuleType:
    """Its folder becomes a package, so that it can import the files beside it, with or without a leading dot."""
    if not path.is_file():
        raise UserError(f"The file {path} does not exist.")
    sys.dont_write_bytecode = True  # cached bytecode goes by file times, and can be stale
    _enter(path.resolve().parent)
    module = sys.modules[f"{_PACKAGE}.{path.stem}"] = ModuleType(f"{_PACKAGE}.{path.stem}")
    module.__file__, module.__package__ = str(path), _PACKAGE
    try:
        exec(compile(path.read_bytes(), path, "exec"), vars(module))
    except Exception as error:
        frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
        line = f"\n  {path}, line {frames[-1].lineno}: {frames[-1].line}" if frames else ""
        raise UserError(f"Cannot import {path}: {type(error).__name__}: {error}{line}") from error
    return module


def _enter(folder: Path) -> None:
    """Forget the folder of the file before, and its modules: two files may each have a `helpers.py`."""
    if _PACKAGE in sys.modules:
        [before] = sys.modules[_PACKAGE].__path__
        for name, module in list(sys.modules.items()):
            top = name.partition(".")[0]
            file = str(vars(module).get("__file__")) if isinstance(module, ModuleType) else ""
            beside = file.startswith((f"{before}/{top}.py", f"{before}/{top}/"))  # thousands of Paths would be slow
            if top == _PACKAGE or (beside and top not in ("exposure_bias", "__main__")):
                del sys.modules[name]
        if before in sys.path:
            del sys.path[-1 - sys.path[::-1].index(before)]
    package = sys.modules[_PACKAGE] = ModuleType(_PACKAGE)
    package.__path__ = [str(folder)]
    sys.path.append(str(folder))  # last, so that a file of the user's cannot hide a library
    importlib.invalidate_caches()
