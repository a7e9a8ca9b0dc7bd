"""Compare ways to train text generators. The names in `__all__` are public; all else is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exposure_bias.api import Score, TextModel, load
    from exposure_bias.comparing.scores import compare
    from exposure_bias.errors import UserError
    from exposure_bias.methods.base import Method, Reward, Teacher
    from exposure_bias.methods.loss import Loss
    from exposure_bias.methods.measure import GeneratedText, Measure
    from exposure_bias.methods.step import Step
    from exposure_bias.models.base import Model, Shape
    from exposure_bias.search.sampling import Turn

__all__ = [
    "GeneratedText",
    "Loss",
    "Measure",
    "Method",
    "Model",
    "Reward",
    "Score",
    "Shape",
    "Step",
    "Teacher",
    "TextModel",
    "Turn",
    "UserError",
    "compare",
    "load",
]

_HOMES = {
    "GeneratedText": "methods.measure",
    "Measure": "methods.measure",
    "Loss": "methods.loss",
    "Method": "methods.base",
    "Reward": "methods.base",
    "Teacher": "methods.base",
    "Model": "models.base",
    "Shape": "models.base",
    "Step": "methods.step",
    "Turn": "search.sampling",
    "UserError": "errors",
    "compare": "comparing.scores",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that planning and reporting never wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)
