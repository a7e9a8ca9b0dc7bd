"""Compare ways to train text generators. The names in `__all__` are public; all else is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exposure_bias.api import Score, TextModel, load
    from exposure_bias.errors import UserError
    from exposure_bias.methods.base import Loss, Method
    from exposure_bias.methods.step import Step

__all__ = ["Loss", "Method", "Score", "Step", "TextModel", "UserError", "load"]

_HOMES = {"Loss": "methods.base", "Method": "methods.base", "Step": "methods.step", "UserError": "errors"}


def __getattr__(name: str) -> Any:
    """Import on first use, so that planning and reporting never wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
