"""A row: one method with its settings, which becomes one line of a table."""

import dataclasses
import math
from functools import cached_property
from typing import Any, Self

from pydantic import ConfigDict, model_validator

from exposure_bias.base.errors import UserError
from exposure_bias.base.importing import adapter_for
from exposure_bias.base.settings import PathText, Section, Text, refuse_unknown
from exposure_bias.modeling.methods.base import TEACHER, Method, Needs, Reward, Teacher
from exposure_bias.modeling.methods.registry import BASELINE, UNTRAINED, method_class
from exposure_bias.reports.listing import on_task
from exposure_bias.study import user_files

SECTIONS = ("corpus", "model", "training")  # that a row may override
_OWN_KEYS = (*SECTIONS, "baseline", "start_from")


class Row(Section):
    """The method's settings are whatever other keys the row has."""

    model_config = ConfigDict(extra="allow")
    label: Text
    method: PathText
    latent: bool = False
    _task: str = ""

    @classmethod
    def plain(cls, latent: bool = False) -> "Row":
        """A row of likelihood that overrides nothing."""
        return cls(label="plain", method=BASELINE, latent=latent)

    def on(self, task: str) -> "Row":
        """The same row on one of the study's `tasks`. The rows that it names are those of that task."""
        row = Row.model_validate(self.model_dump() | {"label": f"{self.name} ({task})" if task else self.name})
        row._task = task
        return row

    @property
    def task(self) -> str:
        return self._task

    @property
    def name(self) -> str:
        """Its label without its task."""
        return self.label.removesuffix(f" ({self.task})") if self.task else self.label

    def _key(self, written: Any) -> str | None:
        return None if written is None else on_task(str(written), self.task) if self.task else str(written)

    @model_validator(mode="after")
    def _method(self) -> Self:
        self.method_settings, self.method_files  # noqa: B018
        for section in SECTIONS:
            self.overrides(section)
        return self

    @cached_property
    def _method_class(self) -> Any:
        try:
            return method_class(self.method)
        except UserError as error:
            raise ValueError(f"method: {error}") from error

    @property
    def _fields(self) -> list[dataclasses.Field[Any]]:
        return [field for field in dataclasses.fields(self._method_class) if field.init]

    @cached_property
    def _own(self) -> dict[str, Any]:
        """The sections, `baseline` and `start_from`. A method that has a field of such a name gets it instead."""
        fields = [field.name for field in self._fields]
        given = self.model_extra or {}
        refuse_unknown(given, list(dict.fromkeys([*type(self).model_fields, *fields, *_OWN_KEYS])))
        return {key: given[key] for key in _OWN_KEYS if key not in fields and given.get(key) is not None}

    @cached_property
    def _checked(self) -> Method:
        given = {key: value for key, value in (self.model_extra or {}).items() if key not in self._own}
        checked = adapter_for(self._method_class).validate_python(given)
        for name in (field.name for field in self._fields):
            value = getattr(checked, name)
            if isinstance(value, float) and (isinstance(given.get(name), bool) or not math.isfinite(value)):
                raise ValueError(f"{name} must be a finite number, not {given.get(name)}")
        return checked

    @cached_property
    def method_settings(self) -> dict[str, Any]:
        """The method's fields, checked and with their defaults."""
        names = {field.name for field in self._fields}
        return adapter_for(self._method_class).dump_python(self._checked, mode="json", include=names)

    @cached_property
    def method_files(self) -> dict[str, str]:
        """The checksums of the files that the method's fields name."""
        try:
            return user_files.checksums(self._checked)
        except UserError as error:
            raise ValueError(str(error)) from error

    @property
    def needs(self) -> Needs:
        declared = vars(self._method_class).get("needs")
        return declared if isinstance(declared, Needs) else Needs(outputs=False)  # which suits any method

    def check_task(self, task: str) -> None:
        self._checked.check_task(task)

    def _fields_of_type(self, name: str, kind: Any) -> list[str]:
        """The annotation may be text, under `from __future__ import annotations`."""
        spellings = [
            kind,
            kind | None,
            *(f"{at}{name}{end}" for at in ("", "exposure_bias.") for end in ("", " | None")),
        ]
        return [field.name for field in self._fields if field.type in spellings]

    @property
    def reward_fields(self) -> list[str]:
        return [name for name in self._fields_of_type("Reward", Reward) if self.method_settings[name] is not None]

    @property
    def teacher_roles(self) -> dict[str, str]:
        """For each `Teacher` field that is set, the role of that model among the inputs of the row's runs."""
        fields = [name for name in self._fields_of_type("Teacher", Teacher) if self.method_settings[name] is not None]
        return {name: f"{TEACHER}/{name}" if at else TEACHER for at, name in enumerate(fields)}

    @property
    def teacher_keys(self) -> dict[str, str]:
        """By field, for those that name a row. The others name a pretrained model, and so have a slash."""
        names = {field: str(self.method_settings[field]) for field in self.teacher_roles}
        return {field: str(self._key(name)) for field, name in names.items() if "/" not in name}

    @property
    def is_trained(self) -> bool:
        return self.method != UNTRAINED

    @property
    def baseline_key(self) -> str | None:
        return self._key(self._own.get("baseline"))

    @property
    def start_key(self) -> str | None:
        return self._key(self._own.get("start_from"))

    @property
    def has_raw_scores(self) -> bool:
        return self._checked.raw_scores is True

    def overrides(self, section: str) -> dict[str, Any]:
        changes = self._own.get(section, {})
        if section == "corpus" and isinstance(changes, str):
            return {"source": changes}
        if not isinstance(changes, dict):
            raise ValueError(f"{section} should hold settings, as in {{name: value}}, not {changes!r}")
        return changes

    def written(self) -> dict[str, Any]:
        """The row as it would stand in `params.yaml`."""
        settings = {name: value for name, value in self.method_settings.items() if value is not None}
        return {"label": self.name, "method": self.method, "latent": self.latent, **settings, **self._own}

    def changed(self, changes: dict[str, Any]) -> "Row":
        """A key is one of the row's own, or a section's, such as `training.learning_rate`."""
        content: dict[str, Any] = self.model_dump() | {"label": self.name}
        for key, value in changes.items():
            section, _, name = key.partition(".")
            if name and section in SECTIONS:
                name, _, inner = name.partition(".")  # as in model.lora.rank
                given = content.get(section) or {}
                content[section] = given | {name: (given.get(name) or {}) | {inner: value} if inner else value}
            else:
                content[key] = value
        row = Row.model_validate(content)
        return row.on(self.task) if self.task else row
