"""From a user's texts to a trained model's ids, and back."""

from collections import defaultdict, deque
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from exposure_bias.base.errors import UserError
from exposure_bias.data import chats
from exposure_bias.data.corpus import Sentences
from exposure_bias.data.prompts import Prompts
from exposure_bias.data.references import with_unknown_marks
from exposure_bias.data.subwords import Subwords, tokens_of
from exposure_bias.data.tokens import detokenized, trimmed, words_as_in
from exposure_bias.modeling.models.trained import Trained

# Each is a text; or a chat, as a list of {"role": ..., "content": ...} or as {"messages": ..., "tools": ...}.
Inputs = str | Iterable[Any]
Read = tuple[list[list[str]], Sentences]  # the tokens of each text, and their ids


class ModelText:
    def __init__(self, trained: Trained):
        self._trained, self._vocabulary = trained, trained.vocabulary

    def tokens(self, sentence: str) -> list[str]:
        return tokens_of(sentence, self._vocabulary, self._trained.text)

    def sentences(self, sentences: str | Iterable[str], inputs: Inputs | None = None) -> Read:
        """On pairs, as the outputs for these inputs."""
        words = list(map(self.tokens, listed(sentences)))
        encoded = Sentences.of(map(self._vocabulary.encode, words), self.inputs_if_any(inputs))
        if encoded.inputs is not None and len(encoded.inputs) != len(words):
            raise UserError(f"There are {len(encoded.inputs):,} inputs for {len(words):,} outputs.")
        return words, encoded

    def inputs_if_any(self, inputs: Inputs | None) -> Sentences | None:
        if inputs is None and self._trained.input_vocabulary is not None:
            raise UserError("This model was trained on pairs, so it needs an input for each sentence.")
        return None if inputs is None else self.inputs(inputs)[1]

    def inputs(self, inputs: Inputs) -> Read:
        if (vocabulary := self._trained.input_vocabulary) is None:
            raise UserError("This model was trained on plain text, and reads no input. Use `sample` or `score`.")
        given, how = list(map(text_and_chat, listed(inputs))), self._trained.text["input"]
        if self._trained.is_pretrained:
            return [text.split() for text, _ in given], Sentences.of(self._prompts.ids(*each) for each in given)
        if isinstance(vocabulary, Subwords):
            words = [self.tokens(text if vocabulary.symbols.are_characters else trimmed(text)) for text, _ in given]
        else:
            words = [words_as_in(how, text) for text, _ in given]
        return words, Sentences.of(map(vocabulary.encode, words))

    def written(self, ids: list[int]) -> str:
        """An output, as the training outputs were written."""
        text, how = self._vocabulary.written(ids), self._trained.text
        if how["tokenize"] and self._trained.task == "pairs":
            return with_unknown_marks(detokenized(text.split(), how["language"]))
        return text

    @cached_property
    def _prompts(self) -> Prompts:
        assert isinstance(self._vocabulary, Subwords)
        return Prompts(self._vocabulary, **self._trained.text["input"])


def listed(texts: Inputs) -> list[Any]:
    return [texts] if isinstance(texts, str | Mapping) else list(texts)


def text_and_chat(given: Any) -> tuple[str, chats.Chat | None]:
    if isinstance(given, str):
        return given, None
    turns: Any
    turns, tools = (given.get("messages"), given.get("tools")) if isinstance(given, Mapping) else (given, None)
    try:
        if not chats.is_chat(turns):
            raise chats.Malformed("must be a text, or a list of turns that each have a `role`")
        messages = chats.messages_of(turns)
    except chats.Malformed as error:
        raise UserError(f"An input {error}.") from None
    return chats.as_text(messages, tools), chats.chat_of(messages, tools)


def as_spelled(words: list[str], ids: list[int], order: list[int]) -> str:
    """In word ordering, words outside the vocabulary come back as they were given, in the order of the input."""
    spellings: dict[int, deque[str]] = defaultdict(deque)
    for index, word in zip(ids, words, strict=True):
        spellings[index].append(word)
    return " ".join(spellings[index].popleft() for index in order)
