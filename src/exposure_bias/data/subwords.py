"""A vocabulary of subwords: a pretrained model's, or one made from the corpus, which may be its characters."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from exposure_bias.base.files import copy, read_json, write_json, write_text
from exposure_bias.data.tokens import words_as_in
from exposure_bias.data.vocabulary import END, UNKNOWN, Vocabulary

# Those that a pretrained model's tokeniser may have, beside tokenizer.json.
_TOKENIZER_FILES = ("tokenizer_config.json", "chat_template.jinja")
_OF_MARIAN = ("source.spm", "target.spm", "vocab.json", "target_vocab.json")


@dataclass(frozen=True)
class Symbols:
    """In the model's own ids."""

    count: int  # that its output layer scores, which may exceed the tokeniser's
    start: int
    end: int
    unknown: int  # or, if it has none, a token that text does not use
    lead: list[int] = field(default_factory=list)  # that every output starts with, as BART's do
    are_characters: bool = False

    def save(self, folder: Path) -> None:
        fields = {name: value for name, value in asdict(self).items() if value != [] and value is not False}
        write_json(folder / "symbols.json", {"format": 1, **fields})

    @classmethod
    def load(cls, folder: Path) -> "Symbols":
        return cls(**{name: value for name, value in read_json(folder / "symbols.json").items() if name != "format"})

    def order(self) -> list[int]:
        """The model's id for each of ours. Two swaps bring the end and the unknown symbol to our 0 and 1."""
        order = list(range(self.count))
        for ours, theirs in ((END, self.end), (UNKNOWN, self.unknown)):
            place = order.index(theirs)
            order[ours], order[place] = order[place], order[ours]
        return order


class Subwords(Vocabulary):
    """A word here is one of the tokeniser's tokens. Special tokens that stand in a text are read as plain text."""

    def __init__(self, definition: str, symbols: Symbols, pretrained: Path | None = None):
        """`definition` is the tokeniser as JSON, if it has that form. `pretrained` is the folder of its model."""
        self.definition, self.symbols, self.pretrained = definition, symbols, pretrained
        self._tokenizer = _from_json(definition) if definition else _MarianTokenizer(pretrained)
        self._order = self.symbols.order()
        self._names = [str(self._tokenizer.id_to_token(index) or f"<unused {index}>") for index in self._order]
        self._ids = {name: index for index, name in enumerate(self._names) if index != END}
        self.words = self._names[UNKNOWN + 1 :]
        self._lead = [self._order.index(index) for index in symbols.lead]

    @classmethod
    def load(cls, folder: Path) -> "Subwords":
        pretrained = folder if (folder / "tokenizer_config.json").exists() else None
        definition = "" if (folder / _OF_MARIAN[0]).exists() else (folder / "tokenizer.json").read_text("utf-8")
        return cls(definition, Symbols.load(folder), pretrained)

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / "symbols.json").exists()

    def split(self, text: str) -> list[str]:
        ids = self.symbols.lead + self._tokenizer.encode(text, add_special_tokens=False).ids
        return [str(self._tokenizer.id_to_token(index)) for index in ids]

    def text(self, ids: Iterable[int]) -> str:
        """In a prompt, an end symbol is stored as the number of symbols."""
        ids = list(ids)
        ids = ids[len(self._lead) :] if ids[: len(self._lead)] == self._lead else ids
        return self._tokenizer.decode([self._order[index % len(self)] for index in ids], skip_special_tokens=False)

    def written(self, ids: Iterable[int]) -> str:
        return self.text(ids) if self.symbols.are_characters else super().written(ids)

    def save(self, folder: Path) -> None:
        if self.definition:
            write_text(folder / "tokenizer.json", self.definition)
        self.symbols.save(folder)
        for name in (*_TOKENIZER_FILES, *(() if self.definition else _OF_MARIAN)):
            if self.pretrained and (self.pretrained / name).exists():
                copy(self.pretrained / name, folder / name)


def tokens_of(written: str, vocabulary: Vocabulary, text: dict[str, Any]) -> list[str]:
    """Tokenise as the texts of a corpus were, given its facts `text`."""
    return vocabulary.split(written) if isinstance(vocabulary, Subwords) else words_as_in(text, written)


def _from_json(definition: str) -> Any:
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_str(definition)
    tokenizer.encode_special_tokens = True
    tokenizer.no_truncation()
    tokenizer.no_padding()
    return tokenizer


class _MarianTokenizer:
    """That of the outputs. Marian has SentencePiece models and no tokenizer.json, so only transformers can read it."""

    def __init__(self, folder: Path | None):
        import transformers

        self._library: Any = transformers.AutoTokenizer.from_pretrained(folder)
        self.id_to_token = self._library.convert_ids_to_tokens

    def encode(self, text: str, add_special_tokens: bool) -> SimpleNamespace:
        encoded = self._library(text_target=text, add_special_tokens=add_special_tokens, split_special_tokens=True)
        return SimpleNamespace(ids=encoded.input_ids)

    def decode(self, ids: list[int], skip_special_tokens: bool) -> str:
        return self._library.decode(ids, skip_special_tokens=skip_special_tokens)
