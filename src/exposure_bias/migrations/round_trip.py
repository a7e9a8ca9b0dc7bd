"""Rewriting a user's YAML with its comments and layout."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.representer import RoundTripRepresenter


class _Representer(RoundTripRepresenter):
    """Writes null, and not an empty value."""


_Representer.add_representer(type(None), lambda self, _: self.represent_scalar("tag:yaml.org,2002:null", "null"))


def load(text: str) -> Any:
    yaml = YAML()
    yaml.preserve_quotes = True
    return yaml.load(text)


def dump(content: Any) -> str:
    yaml = YAML()
    yaml.Representer, yaml.width = _Representer, 1_000_000
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.dump(content, written := io.StringIO())
    return written.getvalue()
