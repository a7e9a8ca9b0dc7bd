"""From a record to its pairs: which fields are the input and the output, and what else a chat says."""

from collections import Counter
from collections.abc import Iterator
from typing import Any, NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.data import chats, records
from exposure_bias.data.records import ABSENT, value_at
from exposure_bias.data.settings import Pairing, ReadSettings
from exposure_bias.data.tokens import trimmed

_CHATS = ("messages", "conversations")
_REQUESTS = ("instruction", "prompt", "question", "problem")  # beside these, a record may have a chat's other parts
_OUTPUTS = ("output", "response", "completion", "solution", "target", "answer", "chosen")
_WITH_INSTRUCTION = ("input", "context")  # which a record may lack
NAME_FIELDS = (
    "Set `corpus.input_field` to the name or the number of the inputs' column, and `corpus.field` to the outputs'."
)


class Written(NamedTuple):
    number: int  # of its line or record
    input: str
    outputs: list[str]  # the first is trained on, and all are references
    record: Any = None
    chat: chats.Chat | None = None
    whole: str = ""  # the text of its chat, if that gives several pairs. They must stay in one split


class Choice(NamedTuple):
    inputs: list[str]
    output: str | None  # None in a chat, whose one field has both sides, and where there are only prompts


def choices(reading: ReadSettings, pairing: Pairing) -> list[Choice]:
    """The fields that a file may have, the likeliest first."""
    outputs: list[str | None] = ["text", *_OUTPUTS] if reading.field == "text" else [reading.field]
    outputs = [None] if pairing.prompts_only else outputs
    if pairing.input_field:
        return [Choice(pairing.input_field, output) for output in outputs]
    found = [Choice([name], None) for name in (_CHATS if reading.field == "text" else [reading.field])]
    if pairing.input_language and reading.field == "text":
        found += [Choice([f"{at}{pairing.input_language}"], f"{at}{reading.language}") for at in ("translation.", "")]
    usual = (*_REQUESTS[:2], "input", *_REQUESTS[2:], "source")
    found += [Choice([given], output) for output in outputs if output != "text" for given in usual]
    return found + ([Choice(["chosen"], None)] if reading.field == "text" else [])


class RecordReader:
    """For the records of one file. The first decides which fields are read."""

    def __init__(self, fields: records.Fields, first: Any, reading: ReadSettings, pairing: Pairing, is_table: bool):
        self._fields, self._pairing, self._is_table = fields, pairing, is_table
        self.dropped: Counter[str] = Counter()
        self.choice = next(
            (choice for choice in choices(reading, pairing) if self._fits(choice, first)), None
        ) or self._refuse(first, reading)
        is_usual = not pairing.input_field
        self._optional = _WITH_INSTRUCTION if is_usual and self.choice.inputs == ["instruction"] else ()
        self.is_dialogue = is_usual and (self.choice.inputs[0] in _REQUESTS or not self.choice.output)
        self.input_names = [
            *self.choice.inputs,
            *(name for name in self._optional if value_at(first, name) is not ABSENT),
        ]

    def _fits(self, choice: Choice, record: Any) -> bool:
        values = [value_at(record, name) for name in filter(None, (*choice.inputs, choice.output))]
        if choice.output is None and not self._pairing.prompts_only:
            return chats.is_chat(chats.unpacked(values[0]))
        return all(value is not ABSENT for value in values)

    def _refuse(self, record: Any, reading: ReadSettings) -> Choice:
        if self._pairing.input_field:  # then reading it names the field that is missing
            return Choice(self._pairing.input_field, reading.field)
        raise UserError(
            f"{self._fields.name} has the fields {records.fields_in(record)}. {NAME_FIELDS} If there are no outputs, "
            "set `corpus.prompts_only: true`."
        )

    def pairs(self, number: int, record: Any) -> Iterator[Written]:
        with self._fields.naming(number):
            before, tools = self._before(record)
            messages = before + self._input(number, record)
            first, outputs = 0, [""]
            if name := self.choice.output:
                first, turns = len(messages), self._turns(record, name)
                turns = turns[first:] if turns[:first] == messages else turns  # they may repeat the prompt
                outputs = [""] if turns else self._fields.texts(number, record, name) or [""]
                messages += turns or [{"role": "assistant", "content": outputs[0]}]
            if self._pairing.prompts_only or not any(message["role"] == "assistant" for message in messages[first:]):
                yield Written(number, chats.as_text(messages, tools), [""], record, chats.chat_of(messages, tools))
                return
            is_preference = isinstance(record, dict) and "rejected" in record  # which is about the last turn alone
            exchanges = list(
                chats.exchanges(messages, first, is_preference or self._pairing.turns == "last", self.dropped)
            )
        whole = chats.as_text(messages) if len(exchanges) > 1 else ""
        for context, answer in exchanges:
            given, texts = chats.as_text(context, tools), [chats.as_text([answer]), *outputs[1:]]
            is_empty = not any(message["content"].strip() for message in context if message["role"] != "system")
            yield Written(
                number, "" if is_empty else given, texts, record, chats.chat_of(context, tools, answer), whole
            )

    def _turns(self, record: Any, name: str) -> list[chats.Message]:
        value = value_at(record, name)
        value = chats.unpacked(value) if self._is_table or not self.choice.output else value
        return chats.messages_of(value) if chats.is_chat(value) else []

    def _input(self, number: int, record: Any) -> list[chats.Message]:
        if len(names := self.choice.inputs) == 1 and (turns := self._turns(record, names[0])):
            return turns
        if not (self.choice.output or self._pairing.prompts_only):
            raise chats.Malformed(f"has no chat in '{names[0]}', which must be a list of turns that each have a `role`")
        names = [*names, *(name for name in self._optional if value_at(record, name) is not ABSENT)]
        texts = [
            text for name in names for text in self._fields.texts(number, record, name, "input_field") if text.strip()
        ]
        return [{"role": "user", "content": texts[0] if len(texts) == 1 else "\n".join(map(trimmed, texts))}]

    def _before(self, record: Any) -> tuple[list[chats.Message], Any]:
        """The turns that stand in fields of their own, as in Alpaca's format, and the tools."""
        if not (self.is_dialogue and isinstance(record, dict)):
            return [], None
        system, history, tools = (record.get(name) for name in ("system", "history", "tools"))
        system = system or record.get("system_prompt")
        turns = [{"role": "system", "content": system}] if isinstance(system, str) and system.strip() else []
        if chats.is_chat(history := chats.unpacked(history)):
            turns += chats.messages_of(history)
        elif isinstance(history, list) and all(isinstance(each, list | tuple) and len(each) == 2 for each in history):
            for exchange in history:
                turns += [
                    {"role": role, "content": chats.content_of(text)}
                    for role, text in zip(("user", "assistant"), exchange, strict=True)
                ]
        elif history and not isinstance(history, float):  # pandas writes a missing one as NaN
            raise chats.Malformed("has a `history` that is neither a list of turns nor one of [question, answer]")
        if isinstance(tools := chats.unpacked(tools), str) and tools.strip():
            raise chats.Malformed("has `tools` that are no JSON list")
        return turns, [tools] if isinstance(tools, dict) else tools if isinstance(tools, list) else None
