"""Compare ways to train text generators. The names in `__all__` are public; all else is internal."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from exposure_bias.base.errors import UserError
    from exposure_bias.commands.api import Score, TextModel, load
    from exposure_bias.commands.compare.scores import compare
    from exposure_bias.data.generated import Source
    from exposure_bias.modeling.measures.base import GeneratedText, Measure
    from exposure_bias.modeling.methods.base import Loss, Method, Reward, Teacher
    from exposure_bias.modeling.methods.step import Step
    from exposure_bias.modeling.models.base import Model, Shape
    from exposure_bias.modeling.search.sampling import Turn

__all__ = [
    "GeneratedText",
    "Loss",
    "Measure",
    "Method",
    "Model",
    "Reward",
    "Score",
    "Shape",
    "Source",
    "Step",
    "Teacher",
    "TextModel",
    "Turn",
    "UserError",
    "compare",
    "load",
]

_HOMES = {
    "GeneratedText": "modeling.measures.base",
    "Measure": "modeling.measures.base",
    "Loss": "modeling.methods.base",
    "Method": "modeling.methods.base",
    "Reward": "modeling.methods.base",
    "Teacher": "modeling.methods.base",
    "Model": "modeling.models.base",
    "Shape": "modeling.models.base",
    "Source": "data.generated",
    "Step": "modeling.methods.step",
    "Turn": "modeling.search.sampling",
    "UserError": "base.errors",
    "compare": "commands.compare.scores",
}


def __getattr__(name: str) -> Any:
    """Import on first use, so that planning and reporting never wait for torch."""
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'commands.api')}"), name)
