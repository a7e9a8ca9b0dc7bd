"""From a pair to the ids that a pretrained model reads and writes. Training and decoding both come through here."""

import os
import re
from datetime import datetime
from functools import cached_property
from typing import Any, NamedTuple

from exposure_bias.base.errors import UserError
from exposure_bias.data.chats import REASONING, Chat, Message
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.tokens import trimmed
from exposure_bias.data.vocabulary import END

_ESCAPE = "\ue000"  # stands inside a special token that is part of a user's text
_ANSWER = "\ue001"  # stands for the text of the answer
# A template that writes the date must give the same prompt on any day. Llama 3.1's has this date.
_TODAY = datetime(2024, 7, 26)
_DATE_CODES = (f"%{code}" for code in ("-d", "-m", *"aAbBdeFHIjmMpSTyYzZ"))
_FILLING = "".join(f" | replace('{code}', '{_TODAY.strftime(code)}')" for code in _DATE_CODES)
_CLOCK = "{% macro strftime_now(format) %}{{ format" + _FILLING + " }}{% endmacro %}"


def rendered(tokenizer: Any, messages: list[Message], tools: Any = None, **options: Any) -> str:
    template = tokenizer.chat_template
    template = _CLOCK + template if "strftime_now" in template else template
    try:
        return tokenizer.apply_chat_template(messages, tools=tools, tokenize=False, chat_template=template, **options)
    except Exception as error:  # a template may raise anything
        roles = ", ".join(message["role"] for message in messages)
        raise UserError(f"The model's chat template refuses a chat with the turns {roles}: {error}") from error


def around_answer(tokenizer: Any, messages: list[Message], tools: Any = None) -> tuple[str, str]:
    """What the chat template writes before the assistant's answer to these turns, and what it writes after it."""
    whole = rendered(tokenizer, [*messages, {"role": "assistant", "content": _ANSWER}], tools)
    before, answer, after = whole.rpartition(_ANSWER)
    if not answer:
        raise UserError("The model's chat template leaves the assistant's answer out. Choose another model.")
    return before, after


class Example(NamedTuple):
    input: list[int]  # these two are without a last end symbol
    output: list[int]
    reference: str | None = None  # the output as the template writes it, if it is more than text


class Prompts:
    def __init__(self, subwords: Subwords, prompt: str | None, is_causal: bool):
        """`prompt` holds {input}. By default a line break follows that, for a causal model with no chat template."""
        import transformers

        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(subwords.pretrained)
        self._subwords, self._is_chat = subwords, bool(is_causal and self._tokenizer.chat_template)
        self._left_out: set[str] = set()  # the fields of reasoning for which the template had no place
        self._prompt = prompt or ("{input}\n" if is_causal and not self._is_chat else "{input}")
        # An end symbol would end the input, so within one it is stored as the number of symbols.
        self._ours = {
            theirs: ours if ours != END else len(subwords) for ours, theirs in enumerate(subwords.symbols.order())
        }
        special = [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile(f"({'|'.join(map(re.escape, sorted(special, key=len, reverse=True))) or '(?!)'})")
        self._ends: set[Any] = {self._tokenizer.eos_token, self._tokenizer.convert_ids_to_tokens(subwords.symbols.end)}

    def ids(self, given: str, chat: Chat | None = None) -> list[int]:
        """Of an input. `given` is its text, which a model without a chat template reads in place of the `chat`."""
        return self.example(given, "", chat).input

    def example(self, given: str, wanted: str, chat: Chat | None = None) -> Example:
        """A special token that stands in the user's text is read as plain text."""
        output = self._subwords.encode(self._subwords.split(self.without_end(wanted)))
        if not self._is_chat:
            ids = self._tokenizer(self._filled(given), split_special_tokens=True).input_ids
            return Example(self._as_ours(ids[:-1] if ids[-1:] == [self._tokenizer.eos_token_id] else ids), output)
        chat = self._escaped(chat or {"messages": [{"role": "user", "content": given}]})
        messages, tools = chat["messages"], chat.get("tools")
        for message in [message for message in messages if message["role"] == "user"][-1:]:
            message["content"] = self._filled(message["content"])
        before, after = around_answer(self._tokenizer, messages, tools)
        answer = None
        if len(messages) > 1 or len(chat) > 1:
            self._refuse_if_dropped(chat, before)
        if "answer" in chat:
            before, answer = self._split(chat, before, after)
            if len(self._subwords) in (output := self._tokenized(answer)):
                raise UserError("The model's chat template writes its end token in the middle of an assistant's turn.")
        before = before.removesuffix(" ") if self._answers_bring_a_space else before
        return Example(self._tokenized(before), output, answer and answer.replace(_ESCAPE, ""))

    def warnings(self) -> list[str]:
        """About the examples so far."""
        return [
            f"The model's chat template has no place for {key}, so it is not trained on."
            for key in sorted(self._left_out)
        ]

    def without_end(self, output: str) -> str:
        """Some data sets write the end token themselves."""
        return next((output.removesuffix(end).rstrip() for end in self._ends if output.endswith(end)), output)

    def _filled(self, text: str) -> str:
        return self._prompt.replace("{input}", trimmed(text))

    def _split(self, chat: Chat, before: str, after: str) -> tuple[str, str]:
        """The prompt and the output, for an answer with tool calls or reasoning."""
        messages, tools = chat["messages"], chat.get("tools")
        whole = rendered(self._tokenizer, [*messages, chat["answer"]], tools)
        if not whole.startswith(before):
            opening = rendered(self._tokenizer, messages, tools, add_generation_prompt=True)
            before = os.path.commonprefix([whole, before, opening])  # noqa: RUF071
        answer = whole[len(before) :]
        if after and answer.endswith(after):
            return before, answer.removesuffix(after)
        *parts, end, rest = ["", "", *self._special.split(answer.rstrip())]  # a call may have an end token of its own
        return before, "".join([*parts, *([end, rest] if rest else [])])

    def _refuse_if_dropped(self, chat: Chat, prompt: str) -> None:
        """A part is dropped if the template writes the same without it. Reasoning may be, and is only noted."""
        messages, tools = (
            [*chat["messages"], chat.get("answer", {"role": "assistant", "content": _ANSWER})],
            chat.get("tools"),
        )

        def is_dropped(at: int, key: str) -> bool:
            other = {name: value for name, value in messages[at].items() if name != key} | (
                {key: "?"} if key == "content" else {}
            )
            return rendered(self._tokenizer, [*messages[:at], other, *messages[at + 1 :]], tools) == rendered(
                self._tokenizer, messages, tools
            )

        dropped = [
            "`tool_calls`" for at, each in enumerate(messages) if "tool_calls" in each and is_dropped(at, "tool_calls")
        ]
        if tools and rendered(self._tokenizer, messages) == rendered(self._tokenizer, messages, tools):
            dropped.append("`tools`")
        for at, message in enumerate(messages[:-1]):
            if (
                message["role"] != "assistant"
                and message["content"].strip() not in prompt
                and is_dropped(at, "content")
            ):
                dropped.append(f"turns of the role `{message['role']}`")
        if dropped:
            raise UserError(
                f"The model's chat template has no place for {' and '.join(dict.fromkeys(dropped))}, which the chats "
                "have. Choose a model whose template has, or take them out of the data."
            )
        self._left_out |= {key for key in REASONING if key in messages[-1] and is_dropped(len(messages) - 1, key)}

    def _escaped(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._escaped(item) for key, item in value.items()}
        if isinstance(value, list):
            return list(map(self._escaped, value))
        return (
            self._special.sub(lambda found: found[0][0] + _ESCAPE + found[0][1:], value)
            if isinstance(value, str)
            else value
        )

    def _tokenized(self, text: str) -> list[int]:
        """Of what the template wrote, which has the start token too if the model has one."""
        if _ESCAPE not in text:
            return self._as_ours(self._encoded(text, as_text=False))
        parts = enumerate(self._special.split(text))  # every second one is a special token
        return self._as_ours(
            [index for at, part in parts for index in self._encoded(part.replace(_ESCAPE, ""), not at % 2)]
        )

    def _as_ours(self, ids: list[int]) -> list[int]:
        return [self._ours[index] for index in ids]

    @cached_property
    def _answers_bring_a_space(self) -> bool:
        """Whether the first token of any text stands for a space too, as in Llama 2."""
        word = self._encoded("Yes", as_text=True)
        return self._encoded(": Yes", as_text=True) == self._encoded(":", as_text=True) + word

    def _encoded(self, text: str, as_text: bool) -> list[int]:
        return self._tokenizer(text, add_special_tokens=False, split_special_tokens=as_text).input_ids
