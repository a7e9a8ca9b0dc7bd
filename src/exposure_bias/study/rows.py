"""A row: one method with its settings, which becomes one line of Table 1."""

import dataclasses
import math
from functools import cached_property
from typing import Any, Self

from pydantic import ConfigDict, TypeAdapter, model_validator

from exposure_bias.errors import UserError
from exposure_bias.methods.registry import method_class
from exposure_bias.settings import Section, Text, refuse_unknown


class Row(Section):
    """The method's settings are whatever other keys the row has."""

    model_config = ConfigDict(extra="allow")
    label: Text
    method: Text
    latent: bool = False

    @model_validator(mode="after")
    def _method(self) -> Self:
        self.method_settings  # noqa: B018
        return self

    @cached_property
    def method_settings(self) -> dict[str, Any]:
        """The method's fields, checked and with their defaults."""
        try:
            method: Any = method_class(self.method)
        except UserError as error:
            raise ValueError(f"method: {error}") from error
        given = self.model_extra or {}
        refuse_unknown(given, [*type(self).model_fields, *(field.name for field in dataclasses.fields(method))])
        adapter = TypeAdapter(method)
        settings = adapter.dump_python(adapter.validate_python(given))
        for name, value in settings.items():
            if isinstance(value, float) and (isinstance(given.get(name), bool) or not math.isfinite(value)):
                raise ValueError(f"{name} must be a finite number, not {given.get(name)}")
        return adapter.dump_python(method(**settings), mode="json")

    def changed(self, **changes: Any) -> "Row":
        return Row.model_validate(self.model_dump() | changes)
