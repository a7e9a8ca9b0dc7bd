"""From `params.yaml` to frozen, validated settings."""

import re
from pathlib import Path
from typing import Any

import yaml
from pydantic import ValidationError

from exposure_bias.data.decoding import Lines
from exposure_bias.errors import UserError
from exposure_bias.settings import Settings

PARAMS = Path("params.yaml")


class _Loader(yaml.SafeLoader):
    """Reads `1e-3` as a number, as DVC does, and refuses a repeated key."""

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> Any:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode):
                if key.value in seen:
                    raise yaml.MarkedYAMLError(problem=f"'{key.value}' is set twice", problem_mark=key.start_mark)
                seen.add(key.value)
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?(\d+\.?\d*|\.\d+)[eE][-+]?\d+$"), list("-+.0123456789")
)


def load_settings(path: Path = PARAMS) -> Settings:
    try:
        lines = Lines(str(path), [path.read_bytes()], "auto", advice="Save it as UTF-8.")
        content = yaml.load("\n".join(lines).replace("\xa0", " "), _Loader)
    except OSError as error:
        raise UserError(
            f"Cannot read {path}: {error.strerror}. Work in a project's folder; `exposure-bias init` makes one."
        ) from error
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        where = f", line {mark.line + 1}" if mark else ""
        raise UserError(f"{path}{where} is not valid YAML: {getattr(error, 'problem', error)}.") from error
    if not isinstance(content, dict):
        raise UserError(f"{path} holds no settings. Copy a file from workflow/presets over it.")
    try:
        return Settings.model_validate(content)
    except ValidationError as error:
        raise UserError(f"{path} cannot be used:\n{explain(error)}") from error


def explain(error: ValidationError) -> str:
    """One line for each fault: the setting's name, then what is allowed."""
    lines = []
    for fault in error.errors():
        if fault["type"] == "missing":
            message = "is missing"
        elif fault["type"] == "value_error":
            message = fault["msg"].removeprefix("Value error, ")
        else:
            message = f"{fault['msg'].removeprefix('Input ')}, not {fault['input']!r}"
        lines.append(f"  {'.'.join(map(str, fault['loc'])) or 'top level'}: {message}")
    return "\n".join(lines)
