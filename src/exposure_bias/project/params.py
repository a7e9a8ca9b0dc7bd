"""From `params.yaml` to frozen, validated settings."""

import warnings
from functools import lru_cache
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError

from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import explain
from exposure_bias.data.encoding import Text
from exposure_bias.stages.data.plan import subset_job
from exposure_bias.stages.questions import Settings
from exposure_bias.store.migrations import params as migrations
from exposure_bias.store.plan import Hardware
from exposure_bias.study.naming import Namer
from exposure_bias.study.settings import StudySettings

PARAMS = Path("params.yaml")
MAX_BYTES, MAX_DEPTH, MAX_VALUES = 1_000_000, 50, 100_000


def load_settings(path: Path = PARAMS) -> StudySettings:
    text = read_text(path)
    if migrations.is_old(_parsed(path, text), path.parent):
        raise UserError(
            f"{path} belongs to an earlier version. Run `exposure-bias upgrade`, which brings it up to date and keeps "
            "your runs."
        )
    return settings_in(path, text)


def load_migrated(path: Path = PARAMS) -> tuple[StudySettings, migrations.Migrated | None]:
    """Also from a file of an earlier format, with the text that is to replace it. The file stays as it is."""
    if not is_old(path):
        return load_settings(path), None

    def source_in(text: str) -> dict[str, Any]:
        corpus = settings_in(path, text).corpus
        return subset_job(Namer(Hardware()), corpus).settings["source"] if corpus.task == "text" else {}

    migrated = migrations.migrate(read_text(path, migrations.ENCODING), path.parent, source_in)
    return settings_in(path, migrated.text), migrated


def is_old(path: Path = PARAMS) -> bool:
    return migrations.is_old(_parsed(path, read_text(path, migrations.ENCODING)), path.parent)


def settings_in(path: Path, text: str) -> StudySettings:
    try:
        return Settings.model_validate(_parsed(path, text))
    except ValidationError as error:
        raise UserError(f"{path} cannot be used:\n{explain(error)}") from None  # the cause may show a password


def read_text(path: Path, encoding: str | None = None) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES:,} bytes, which is the limit.")
        content = path.read_bytes()
    except OSError as error:
        raise UserError(
            f"Cannot read {path}: {error.strerror}. Work in a project's folder; `exposure-bias init` makes one."
        ) from error
    lines = Text.of_bytes(str(path), content, encoding, advice="Save it as UTF-8.")
    return "".join(f"{line}\n" for line in lines).replace("\xa0", " ")


@lru_cache(2)
def _parsed(path: Path, text: str) -> dict[str, Any]:
    """As YAML 1.2, which is how DVC reads it."""
    try:
        _check_size(path, text)
        with warnings.catch_warnings(action="ignore"):  # such as for an anchor that is used again
            content = YAML(typ="safe", pure=True).load(text)
    except (YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", error))
        if isinstance(error, DuplicateKeyError) and '"' in problem:
            problem = "'{}' is set twice".format(problem.split('"')[1])
        where = f", line {mark.line + 1}" if mark else ""
        raise UserError(f"{path}{where} is not valid YAML: {problem}.") from None
    if not isinstance(content, dict):
        raise UserError(f"{path} holds no settings. Copy a file from workflow/presets over it.")
    return content


def _check_size(path: Path, text: str) -> None:
    """Count the values that aliases would expand to, before anything is built. A key must be a single value."""
    values = 0
    open_anchors: list[tuple[str | None, int]] = []  # for each open list or mapping, the count at its start
    sizes: dict[str | None, int] = {}
    at_key: list[bool | None] = [None]  # for each open mapping, whether a key comes next; None for a list
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.NodeEvent) and at_key[-1] is not None:
            is_alias_of_many = isinstance(event, events.AliasEvent) and event.anchor in sizes
            if at_key[-1] and (is_alias_of_many or isinstance(event, events.CollectionStartEvent)):
                raise UserError(f"{path}, line {event.start_mark.line + 1}: a list or mapping cannot name a setting.")
            at_key[-1] = not at_key[-1]
        if isinstance(event, events.CollectionStartEvent):
            at_key.append(True if isinstance(event, events.MappingStartEvent) else None)
            open_anchors.append((event.anchor, values))
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
        elif isinstance(event, events.CollectionEndEvent):
            at_key.pop()
            anchor, start = open_anchors.pop()
            sizes[anchor] = values - start
        values += sizes.get(event.anchor, 1) if isinstance(event, events.AliasEvent) else 1
        if len(open_anchors) > MAX_DEPTH:
            raise UserError(f"{path}, line {event.start_mark.line + 1} nests deeper than the limit of {MAX_DEPTH}.")
        if values > MAX_VALUES:
            raise UserError(
                f"{path}, line {event.start_mark.line + 1}: with its aliases written out, the file has more than "
                f"{MAX_VALUES:,} values, which is the limit."
            )
