"""From a pair's input to the ids that a pretrained model reads. Training and decoding both come through here."""

import re
from datetime import datetime
from functools import cached_property
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.data.subwords import Subwords
from exposure_bias.data.vocabulary import END

Turns = list[tuple[str, str]]  # each one's role and text
_PLACE = "\ue000"  # stands for a turn's text
_ANSWER = "\ue001"  # and for the text of the answer
# A template that writes the date must give the same prompt on any day. Llama 3.1's has this date.
_TODAY = datetime(2024, 7, 26)
_DATE_CODES = (f"%{code}" for code in ("-d", "-m", *"aAbBdeFHIjmMpSTyYzZ"))
_FILLING = "".join(f" | replace('{code}', '{_TODAY.strftime(code)}')" for code in _DATE_CODES)
_CLOCK = "{% macro strftime_now(format) %}{{ format" + _FILLING + " }}{% endmacro %}"


def around_answer(tokenizer: Any, turns: Turns) -> tuple[str, str]:
    """What the chat template writes before the assistant's answer to these turns, and what it writes after it."""
    messages = [{"role": role, "content": text} for role, text in (*turns, ("assistant", _ANSWER))]
    template = tokenizer.chat_template
    template = _CLOCK + template if "strftime_now" in template else template
    try:
        rendered = tokenizer.apply_chat_template(messages, tokenize=False, chat_template=template)
    except Exception as error:  # a template may raise anything
        roles = ", ".join(role for role, _ in turns)
        raise UserError(f"The model's chat template refuses a chat with the turns {roles}: {error}") from error
    before, answer, after = rendered.rpartition(_ANSWER)
    if not answer:
        raise UserError("The model's chat template leaves the assistant's answer out. Choose another model.")
    return before, after


class Prompts:
    def __init__(self, subwords: Subwords, prompt: str | None, is_causal: bool):
        """`prompt` holds {input}. By default a line break follows that, for a causal model with no chat template."""
        import transformers

        self._tokenizer: Any = transformers.AutoTokenizer.from_pretrained(subwords.pretrained)
        self._is_causal, self._is_chat = is_causal, bool(is_causal and self._tokenizer.chat_template)
        self._prompt = prompt or ("{input}\n" if is_causal and not self._is_chat else "{input}")
        # An end symbol would end the input, so within one it is stored as the number of symbols.
        self._ours = {
            theirs: ours if ours != END else len(subwords) for ours, theirs in enumerate(subwords.symbols.order())
        }
        special = [token.content for token in self._tokenizer.added_tokens_decoder.values() if token.special]
        self._special = re.compile("|".join(map(re.escape, special)))

    def ids(self, given: str | Turns) -> list[int]:
        """Without a last end symbol. A special token that stands in the user's text is read as plain text."""
        turns = [("user", given)] if isinstance(given, str) else given
        if self._is_chat:
            last = max((at for at, (role, _) in enumerate(turns) if role == "user"), default=-1)
            ids = self._of_chat(
                [(role, self._filled(text) if at == last else text) for at, (role, text) in enumerate(turns)]
            )
        else:
            text = self._filled("\n".join(text.strip() for _, text in turns if text.strip()))
            ids = self._tokenizer(text, split_special_tokens=True).input_ids
            ids = ids[:-1] if ids[-1:] == [self._tokenizer.eos_token_id] else ids
        return [self._ours[index] for index in ids]

    def _filled(self, text: str) -> str:
        return self._prompt.replace("{input}", text.strip())

    def _of_chat(self, turns: Turns) -> list[int]:
        """The template writes the start token itself, if the model has one."""
        apart = any(self._special.search(text) for _, text in turns)
        rendered, _ = around_answer(self._tokenizer, [(role, _PLACE if apart else text) for role, text in turns])
        rendered = rendered.removesuffix(" ") if self._answers_bring_a_space else rendered
        first, *frames = rendered.split(_PLACE) if apart else [rendered]
        ids = self._encoded(first, as_text=False)
        for (_, text), frame in zip(turns, frames, strict=False):
            ids += self._encoded(text, as_text=True) + self._encoded(frame, as_text=False)
        return ids

    @cached_property
    def _answers_bring_a_space(self) -> bool:
        """Whether the first token of any text stands for a space too, as in Llama 2."""
        word = self._encoded("Yes", as_text=True)
        return self._encoded(": Yes", as_text=True) == self._encoded(":", as_text=True) + word

    def _encoded(self, text: str, as_text: bool) -> list[int]:
        return self._tokenizer(text, add_special_tokens=False, split_special_tokens=as_text).input_ids
