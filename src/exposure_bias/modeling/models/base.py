"""What a user's kind of model is."""

from __future__ import annotations

import dataclasses
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.base.importing import import_file, only_dataclass
from exposure_bias.modeling.models.settings import ModelSettings

if TYPE_CHECKING:
    from torch import nn


class Shape(NamedTuple):
    """What the data and the section `model` decide about a network."""

    symbols: int  # in the vocabulary of the outputs
    input_symbols: int | None  # in that of the inputs, and None on plain text
    hidden: int
    layers: int
    dropout: float


class Model(ABC):
    """A frozen dataclass whose fields are further settings of the section `model`."""

    @abstractmethod
    def build(self, shape: Shape) -> nn.Module:
        """A network that is called with `words` [B, T], and on pairs also with `inputs` and their `padding` [B, S].

        It returns [B, T, hidden]. The state at a position predicts the next word, from the words up to that position.
        """


def model_class(file: str) -> Any:
    found = only_dataclass(import_file(Path(file)), Model, file, "build(self, shape)")  # type: ignore[type-abstract]
    if taken := [field.name for field in dataclasses.fields(found) if field.name in ModelSettings.model_fields]:
        raise UserError(
            f"{file}: `{taken[0]}` is already a setting of the section `model`, so it cannot be a field. "
            "`build` finds hidden, layers and dropout in its `shape`."
        )
    return found
