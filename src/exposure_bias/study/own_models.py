"""Checking the settings of the kinds of model that are a user's files."""

import dataclasses
from functools import cache
from typing import Any

from exposure_bias.code.importing import adapter_for
from exposure_bias.models.base import model_class
from exposure_bias.models.settings import ModelSettings
from exposure_bias.settings import refuse_unknown
from exposure_bias.study import path_fields


class OwnModels:
    """Each file is imported once."""

    def __init__(self) -> None:
        self._class = cache(model_class)
        self._adapter = cache(lambda file: adapter_for(self._class(file)))

    def settings(self, model: ModelSettings) -> dict[str, Any]:
        """The fields of its class, with their defaults."""
        return self._adapter(model.kind).dump_python(self._checked(model), mode="json")

    def files(self, model: ModelSettings) -> dict[str, str]:
        """The checksums of the files that those fields name."""
        return path_fields.checksums(self._checked(model)) if model.file else {}

    def _checked(self, model: ModelSettings) -> Any:
        fields = [field.name for field in dataclasses.fields(self._class(model.kind))]
        refuse_unknown(model.own, [*ModelSettings.model_fields, *fields])
        return self._adapter(model.kind).validate_python(model.own)
