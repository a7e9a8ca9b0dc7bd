"""A vocabulary of subwords: a pretrained model's, or one learnt from the corpus."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass
from pathlib import Path

from exposure_bias.data.vocabulary import END, UNKNOWN, Vocabulary
from exposure_bias.files import copy, read_json, write_json, write_text


@dataclass(frozen=True)
class Symbols:
    """In the model's own ids."""

    count: int  # that its output layer scores, which may exceed the tokeniser's
    start: int
    end: int
    unknown: int  # or, if it has none, a token that text does not use

    def save(self, folder: Path) -> None:
        write_json(folder / "symbols.json", {"format": 1, **asdict(self)})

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
        """`definition` is the tokeniser as JSON, and `pretrained` the folder of the model that it belongs to."""
        from tokenizers import Tokenizer

        self.definition, self.symbols, self.pretrained = definition, symbols, pretrained
        self._tokenizer = Tokenizer.from_str(definition)
        self._tokenizer.encode_special_tokens = True
        self._tokenizer.no_truncation()
        self._tokenizer.no_padding()
        self._order = self.symbols.order()
        self._names = [self._tokenizer.id_to_token(index) or f"<unused {index}>" for index in self._order]
        self._ids = {name: index for index, name in enumerate(self._names) if index != END}
        self.words = self._names[UNKNOWN + 1 :]

    @classmethod
    def load(cls, folder: Path) -> "Subwords":
        pretrained = folder if (folder / "tokenizer_config.json").exists() else None
        return cls((folder / "tokenizer.json").read_text("utf-8"), Symbols.load(folder), pretrained)

    @staticmethod
    def is_in(folder: Path) -> bool:
        return (folder / "symbols.json").exists()

    def split(self, text: str) -> list[str]:
        ids = self._tokenizer.encode(text, add_special_tokens=False).ids
        return [str(self._tokenizer.id_to_token(index)) for index in ids]

    def text(self, ids: Iterable[int]) -> str:
        return self._tokenizer.decode([self._order[index] for index in ids], skip_special_tokens=False)

    def save(self, folder: Path) -> None:
        write_text(folder / "tokenizer.json", self.definition)
        self.symbols.save(folder)
        if self.pretrained:
            copy(self.pretrained / "tokenizer_config.json", folder / "tokenizer_config.json")
