"""What a user's method, model and measures remember from step to step, for a checkpoint.

That is whatever their objects, classes, functions and files hold. It is pickled, and only a run that executes the
user's files anyway ever unpickles it.
"""

import io
import logging
import pickle
from collections.abc import Callable
from functools import cache
from pathlib import Path
from types import ModuleType
from typing import Any

import torch

from exposure_bias.base.errors import UserError
from exposure_bias.modeling.training.holders import attributes, holders_behind
from exposure_bias.modeling.training.trainer import Trainer
from exposure_bias.store.code import digests

log = logging.getLogger(__name__)


def saved(task: Trainer) -> dict[str, Any] | None:
    """None if some of it cannot be saved. The run must then start over instead of resuming."""
    if not (holders := _holders(task)):
        return {}
    names = {id(value): name for name, value in (_of_model(task) | holders).items()}
    state = {}
    for name, holder in holders.items():
        for attribute, value in attributes(holder).items():
            is_cache = _is_filled_cache(value, names)
            if not is_cache and _pickled(value, names):
                state[name, attribute] = value
            elif is_cache or _is_state(value):
                _warn_of(attribute)
                return None
    content = torch.frombuffer(bytearray(_pickled(state, names)), dtype=torch.uint8)
    return {"measures": list(task.context.measures), "pickled": content}


def restore(task: Trainer, content: dict[str, Any] | None) -> bool:
    """Returns whether it could. If not, nothing has changed."""
    if not content:
        return content is not None
    for file in content["measures"]:
        task.context.measures[file]
    holders = _holders(task)
    known = _of_model(task) | holders

    class Unpickler(pickle.Unpickler):
        def persistent_load(self, name: str) -> Any:
            return known[name]

    try:
        state = Unpickler(io.BytesIO(content["pickled"].numpy().tobytes())).load()
        changes = [(holders[name], attribute, value) for (name, attribute), value in state.items()]
    except Exception:  # it names code that is made only later in a run, or that has changed before a `keep`
        return False
    for holder, attribute, value in changes:
        if isinstance(holder, dict):
            holder[attribute] = value
        else:
            (type if isinstance(holder, type) else object).__setattr__(holder, attribute, value)  # even if frozen
    return True


def watch(task: Trainer) -> Callable[[], None]:
    """A function that refuses a method or model whose state has changed since now. Each process would have its own."""

    def state() -> object:
        """None if it cannot be followed."""
        holders = _holders(task, of_measures=False)
        names = {id(value): name for name, value in (_of_model(task) | holders).items()}
        values = [value for holder in holders.values() for value in attributes(holder).values()]
        pickled = [_pickled(value, names) for value in values]
        if task.context.frozen.saved() or any(_is_state(v) and not p for v, p in zip(values, pickled, strict=True)):
            return None
        own = task.model if task.model.settings.file else task.model.own
        tensors = () if own is None else (*own.buffers(), *own.parameters())
        return pickled, _pickled([tensor.data for tensor in tensors if not tensor.requires_grad], {})

    def check() -> None:
        if before is None or state() != before:
            raise UserError(
                "Your method or model keeps state from step to step, such as a snapshot or a running mean. Several "
                "processes cannot share that. Set `training.processes` to 1."
            )

    before = state()
    return check


def _pickled(value: Any, names: dict[int, str]) -> bytes:
    """Empty if it cannot be. What has one of the `names` is stored as that name, and so stays one object."""

    class Pickler(pickle.Pickler):
        def persistent_id(self, value: Any) -> str | None:
            return names.get(id(value))

    try:
        Pickler(file := io.BytesIO()).dump(value)
    except Exception:  # pickling can raise anything
        return b""
    return file.getvalue()


def _is_filled_cache(value: Any, names: dict[int, str]) -> bool:
    """`functools.cache` on a function of the user's. It shows how much it holds, but not what."""
    is_cache = hasattr(value, "cache_info") and id(getattr(value, "__wrapped__", None)) in names
    return is_cache and value.cache_info().currsize > 0


def _is_state(value: Any) -> bool:
    """A library, a function, a property or an open file is no state, and the code makes it again."""
    return not (isinstance(value, ModuleType | type | io.IOBase) or hasattr(type(value), "__get__"))


@cache
def _warn_of(attribute: str) -> None:
    log.warning("warning: '%s' in your code cannot be saved, so an interrupted run will start over", attribute)


def _of_model(task: Trainer) -> dict[str, Any]:
    parts = *task.model.named_modules(), *task.model.named_parameters(), *task.model.named_buffers()
    return {f"model {name}": value for name, value in parts}


def _holders(task: Trainer, of_measures: bool = True) -> dict[str, Any]:
    roots: dict[str, Any] = {task.method_file: task.method} if task.method_file else {}
    roots |= {name: measure for name, measure in task.context.measures.items() if of_measures and name.endswith(".py")}
    own = [task.model.own] if task.method_file else []
    if file := task.model.settings.file:
        roots[file] = task.model.decoder.network  # type: ignore[attr-defined]
        own.append(roots[file])
    files = {Path(file).resolve() for root in roots for file in digests.users_files(root)}
    parts = {part for module in own if module is not None for part in module.modules()}
    for name, part in task.model.named_modules():
        if part in parts and not type(part).__module__.startswith("torch."):
            roots[f"part {name}"] = part
    return holders_behind(roots, files)
