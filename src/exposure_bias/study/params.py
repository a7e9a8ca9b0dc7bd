"""From `params.yaml` to frozen, validated settings."""

import warnings
from pathlib import Path
from typing import Any

from pydantic import ValidationError
from ruamel.yaml import YAML, events
from ruamel.yaml.constructor import DuplicateKeyError
from ruamel.yaml.error import YAMLError

from exposure_bias.data.encoding import Text
from exposure_bias.errors import UserError
from exposure_bias.settings import explain
from exposure_bias.study.settings import FORMAT, Settings

PARAMS = Path("params.yaml")
MAX_BYTES, MAX_DEPTH, MAX_VALUES = 1_000_000, 50, 100_000


def load_settings(path: Path = PARAMS) -> Settings:
    content = _read(path)
    if not isinstance(content, dict):
        raise UserError(f"{path} holds no settings. Copy a file from workflow/presets over it.")
    try:
        return settings_from(content)
    except ValidationError as error:
        raise UserError(f"{path} cannot be used:\n{explain(error)}") from error


def settings_from(content: dict[str, Any]) -> Settings:
    return Settings.model_validate(content, context={"format": content.get("format", FORMAT)})


def _read(path: Path) -> Any:
    """As YAML 1.2, which is how DVC reads it."""
    try:
        if path.stat().st_size > MAX_BYTES:
            raise UserError(f"{path} is larger than {MAX_BYTES:,} bytes, which is the limit.")
        text = "\n".join(Text.of_bytes(str(path), path.read_bytes(), advice="Save it as UTF-8.")).replace("\xa0", " ")
        _check_size(path, text)
        with warnings.catch_warnings(action="ignore"):  # such as for an anchor that is used again
            return YAML(typ="safe", pure=True).load(text)
    except OSError as error:
        raise UserError(
            f"Cannot read {path}: {error.strerror}. Work in a project's folder; `exposure-bias init` makes one."
        ) from error
    except (YAMLError, ValueError) as error:
        mark, problem = getattr(error, "problem_mark", None), str(getattr(error, "problem", error))
        if isinstance(error, DuplicateKeyError) and '"' in problem:
            problem = "'{}' is set twice".format(problem.split('"')[1])
        where = f", line {mark.line + 1}" if mark else ""
        raise UserError(f"{path}{where} is not valid YAML: {problem}.") from error


def _check_size(path: Path, text: str) -> None:
    """Count the values that aliases would expand to, before anything is built."""
    values = 0
    open_anchors: list[tuple[str | None, int]] = []  # for each open list or mapping, the count at its start
    sizes: dict[str | None, int] = {}
    for event in YAML(typ="safe", pure=True).parse(text):
        if isinstance(event, events.CollectionStartEvent):
            open_anchors.append((event.anchor, values))
            sizes[event.anchor] = MAX_VALUES  # an alias inside its own anchor never ends
        elif isinstance(event, events.CollectionEndEvent):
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
