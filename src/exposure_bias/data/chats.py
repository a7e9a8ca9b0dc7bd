"""Chats as people store them, brought into the form that chat templates read."""

import ast
import json
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from exposure_bias.data.tokens import trimmed

Message = dict[str, Any]  # `role` and `content`, and whatever else the turn has, such as `tool_calls`
# What a model reads: `messages`, and perhaps `tools`. If the turn to write is more than text, it is the `answer`.
Chat = dict[str, Any]

REASONING = ("reasoning_content", "reasoning", "thinking")
_ROLES = {
    "human": "user",
    "gpt": "assistant",
    "model": "assistant",
    "observation": "tool",
    "function_call": "assistant",
}
_READ_HERE = ("role", "from", "content", "value", "function_call")


class Malformed(ValueError):
    """A record cannot be read. The message goes on from the name of its file and line."""


def unpacked(value: Any) -> Any:
    """A spreadsheet holds a list as text, in JSON or as Python prints it."""
    if isinstance(value, str) and value.lstrip().startswith(("[", "{")):
        for parse in (json.loads, ast.literal_eval):
            with suppress(ValueError, SyntaxError, TypeError, RecursionError):
                return parse(value.strip())
    return value


def is_chat(value: Any) -> bool:
    turns = value if isinstance(value, list) else []
    return bool(turns) and all(isinstance(turn, dict) and isinstance(_role_of(turn), str) for turn in turns)


def messages_of(turns: list[dict[str, Any]]) -> list[Message]:
    return list(map(_message, turns))


def _role_of(turn: dict[str, Any]) -> Any:
    return turn.get("role") or turn.get("from")


def _message(turn: dict[str, Any]) -> Message:
    role, content = _role_of(turn).lower(), turn.get("value") if turn.get("content") is None else turn["content"]
    calls = unpacked(turn.get("tool_calls") or turn.get("function_call") or [])
    if role == "function_call":  # as in ShareGPT
        content, calls = None, unpacked(content)
    message = {"role": _ROLES.get(role, role), "content": content_of(content)}
    message |= {key: value for key, value in turn.items() if key not in _READ_HERE and value not in (None, "", [])}
    if calls:
        message["tool_calls"] = list(map(_call, calls if isinstance(calls, list) else [calls]))
    return message


def content_of(content: Any) -> str:
    """It may be a list of parts, or for a tool's result any JSON."""
    if isinstance(content, list) and all(isinstance(part, dict) and "type" in part for part in content):
        return "\n".join(map(_text_of_part, content))
    return (
        content
        if isinstance(content, str)
        else ""
        if content is None
        else json.dumps(content, ensure_ascii=False, default=float)
    )


def _text_of_part(part: dict[str, Any]) -> str:
    texts = (part.get(key) for key in ("text", "value", "content"))
    if (
        "text" not in str(part["type"])
        or (text := next((each for each in texts if isinstance(each, str)), None)) is None
    ):
        raise Malformed(f"has a part of the type '{part['type']}' with no `text`. Only text can be read")
    return text


def _call(call: Any) -> dict[str, Any]:
    """Templates want the arguments as a mapping, and OpenAI's files have them as text."""
    function = call.get("function", call) if isinstance(call, dict) else None
    if not isinstance(function, dict) or "name" not in function:
        raise Malformed("has an entry of `tool_calls` with no `name`")
    others = call if "function" in call else {"type": "function"}
    return others | {"function": function | {"arguments": unpacked(function.get("arguments", {}))}}


def exchanges(
    messages: list[Message], first: int, only_last: bool, dropped: Counter[str]
) -> Iterator[tuple[list[Message], Message]]:
    """Each assistant's turn from `first` on that carries loss, with all that was said before it."""
    answers = [at for at, message in enumerate(messages) if at >= first and message["role"] == "assistant"]
    weights = {at: messages[at].get("weight", 1) for at in answers}
    if others := [weight for weight in weights.values() if weight not in (0, 1)]:
        raise Malformed(f"has a turn with the `weight` {others[0]!r}. It must be 0 or 1")
    learnt = [at for at in answers if weights[at] and at]
    dropped.update(+Counter(unweighted=sum(not weight for weight in weights.values())))
    dropped.update(+Counter(unanswered=len(messages) - 1 - answers[-1] + bool(weights.get(0))))
    plain = [{key: value for key, value in message.items() if key != "weight"} for message in messages]
    return ((plain[:at], plain[at]) for at in (learnt[-1:] if only_last else learnt))


def chat_of(messages: list[Message], tools: Any = None, answer: Message | None = None) -> Chat | None:
    """None if its text says it all."""
    chat = {"messages": messages} | ({"tools": tools} if tools else {})
    chat |= {"answer": answer} if answer and answer.keys() & {"tool_calls", *REASONING} else {}
    return None if len(chat) == 1 and messages == [{"role": "user", "content": messages[0]["content"]}] else chat


def as_text(messages: list[Message], tools: Any = None) -> str:
    """For a model that has no chat template. Tools and calls are written as JSON."""
    parts = [json.dumps(tools, ensure_ascii=False, default=float)] if tools else []
    for message in messages:
        parts += [*(content_of(message.get(key)) for key in REASONING), message["content"]]
        parts += [content_of(call["function"]) for call in message.get("tool_calls", ())]
    parts = [part for part in parts if part.strip()]
    return parts[0] if len(parts) == 1 else "\n".join(map(trimmed, parts))


def last_answer(value: Any) -> str | None:
    """The text of a field that holds an output, or a chat that ends with one."""
    if is_chat(turns := unpacked(value)):
        value = messages_of(turns)[-1]["content"]
    return trimmed(str(value)) if isinstance(value, str | int | float) else None
