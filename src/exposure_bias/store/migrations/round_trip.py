"""Rewriting a user's YAML with its comments and layout."""

import io
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import CommentMark
from ruamel.yaml.representer import RoundTripRepresenter
from ruamel.yaml.tokens import CommentToken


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


def plain(value: Any) -> Any:
    """Without comments or layout."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    return list(map(plain, value)) if isinstance(value, list) else value


def remove(content: CommentedMap, key: str) -> Any:
    """Returns the key's value. The comments that follow it belong to the next key, and stay."""
    if key not in content:
        return None
    keys = list(content)
    following, value = _take_comments_after(content, key), content.pop(key)
    if (index := keys.index(key)) and following.strip():
        before = _take_comments_after(content, keys[index - 1])
        _put_comments_after(content, keys[index - 1], before + following.lstrip("\n"))
    return value


def append(content: CommentedMap, key: str, value: Any) -> None:
    """Add a key at the end, before the comments that follow."""
    following = _take_comments_after(content, list(content)[-1]) if content else ""
    content[key] = laid_out(value)
    _put_comments_after(content, key, following)


def section(content: CommentedMap, name: str) -> CommentedMap:
    """One that is not a mapping is left for the usual check of the settings to refuse."""
    if content.get(name) is None:
        content[name] = CommentedMap()
    return content[name] if isinstance(content[name], CommentedMap) else CommentedMap()


def put(holder: CommentedMap, key: str, value: Any) -> None:
    """A new key goes first, since the comment on the next section hangs on the last one."""
    if key in holder:
        holder[key] = value
    else:
        holder.insert(0, key, value)


def laid_out(value: Any) -> Any:
    """What holds no mapping stands on one line."""
    if isinstance(value, list):
        value = CommentedSeq(value)
    elif isinstance(value, dict):
        value = CommentedMap({name: laid_out(item) for name, item in value.items()})
        if len(value) > 4 or any(isinstance(item, dict) for item in value.values()):
            return value
    else:
        return value
    value.fa.set_flow_style()
    return value


def _last(holder: Any, key: Any) -> tuple[Any, Any, int]:
    """The innermost last entry under a key, on which the comments after it hang, and their place in its list."""
    while isinstance(value := holder[key], CommentedMap | CommentedSeq) and value and not value.fa.flow_style():
        holder, key = value, list(value)[-1] if isinstance(value, dict) else len(value) - 1
    return holder, key, 2 if isinstance(holder, dict) else 0


def _take_comments_after(content: CommentedMap, key: str) -> str:
    """The lines after an entry. A comment on its own last line stays."""
    holder, last, place = _last(content, key)
    if (token := holder.ca.items.get(last, [None] * 4)[place]) is None:
        return ""
    own, _, following = token.value.partition("\n")
    token.value = f"{own}\n"
    if not own:
        holder.ca.items[last][place] = None
    return following


def _put_comments_after(content: CommentedMap, key: str, lines: str) -> None:
    if lines:
        holder, last, place = _last(content, key)
        comments = holder.ca.items.setdefault(last, [None] * 4)
        comments[place] = comments[place] or CommentToken("\n", CommentMark(0))
        comments[place].value += lines
