"""Finding every place where a user's code can keep a value: objects, classes, functions and the files' variables."""

import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from types import CellType, FunctionType, ModuleType
from typing import Any

from torch import nn

_OF_TORCH = vars(nn.Module()).keys()  # a module's parameters and buffers are saved with the model
_SLOTS = {FunctionType: ("__defaults__", "__kwdefaults__"), CellType: ("cell_contents",)}
_WRAPPED = ("fget", "func", "__wrapped__")  # where a property or a decorator keeps its function


def holders_behind(objects: dict[str, Any], files: set[Path]) -> dict[str, Any]:
    """These objects and the code in `files` that they lead to, under names that another process gives them too."""
    stems = {file.stem for file in files}
    imported = [module for name, module in sys.modules.items() if name.rpartition(".")[2] in stems]
    holders, counts = dict(objects), Counter[str]()
    seen, waiting = set(map(id, objects.values())), list(objects.values())
    for holder in waiting:  # which grows on the way
        classes = (holder if isinstance(holder, type) else type(holder)).__mro__
        for value in (*attributes(holder).values(), *classes, holder, *imported):
            for name, found in _code_in(value, files):
                if id(found) not in seen:
                    seen.add(id(found))
                    counts[name] += 1
                    holders[f"{name} {counts[name]}"] = found
                    waiting.append(found)
    return holders


def attributes(holder: Any) -> dict[str, Any]:
    """A file's variables are given as a dictionary."""
    found = holder if isinstance(holder, dict) else getattr(holder, "__dict__", {})
    hidden = _OF_TORCH if isinstance(holder, nn.Module) else ("_abc_impl",)
    found = {name: value for name, value in found.items() if not (name.startswith("__") or name in hidden)}
    for name in _SLOTS.get(type(holder)) or getattr(type(holder), "__slots__", ()):
        with suppress(AttributeError, ValueError):  # it has no value yet
            found[name] = getattr(holder, name)
    return found


def _code_in(value: Any, files: set[Path]) -> Iterator[tuple[str, Any]]:
    if isinstance(value, ModuleType):
        yield from _variables(vars(value), files)
    elif isinstance(value, type):
        if value.__module__.rpartition(".")[2] in {file.stem for file in files}:
            yield f"class {value.__qualname__}", value
    elif isinstance(value, FunctionType) and (variables := list(_variables(value.__globals__, files))):
        yield f"function {value.__qualname__}", value
        yield from variables
        yield from zip(value.__code__.co_freevars, value.__closure__ or (), strict=True)
    else:
        for inner in (getattr(value, name, None) for name in _WRAPPED):
            yield from _code_in(inner, files) if isinstance(inner, FunctionType) else ()


def _variables(variables: dict[str, Any], files: set[Path]) -> Iterator[tuple[str, Any]]:
    if isinstance(file := variables.get("__file__"), str) and Path(file).resolve() in files:
        yield f"file {Path(file).name}", variables
