"""Words and their ids."""

from collections import Counter
from collections.abc import Iterable, Sequence

from exposure_bias.data.tokens import joined, trimmed

END = 0  # ends every sentence, and is the decoder's first input. No word of a text maps to it.
UNKNOWN = 1


class Vocabulary:
    """Ids 0 and 1 are the end symbol and the unknown word, and `words` follow.

    A literal `<unk>` in a text is the unknown word, as in the Penn Treebank. A literal `</s>` is a word like
    any other. There is no padding symbol, because batches hold no padding.
    """

    def __init__(self, words: Sequence[str]):
        self.words = list(words)
        self._names = ["</s>", "<unk>", *words]
        self._ids = {name: index for index, name in enumerate(self._names) if index != END}

    @classmethod
    def most_frequent(cls, sentences: Iterable[str], size: int, min_count: int = 1) -> "Vocabulary":
        counts = Counter(word for sentence in sentences for word in sentence.split())
        del counts["<unk>"]
        words = (word for word, count in counts.items() if count >= min_count)
        return cls(sorted(words, key=lambda word: (-counts[word], word))[:size])

    def __len__(self) -> int:
        """The number of symbols that a model can emit."""
        return len(self._names)

    def beside(self, inputs: "Vocabulary | None") -> tuple[int | None, bool]:
        """The size of the inputs' vocabulary, and whether it is this one."""
        return (None, False) if inputs is None else (len(inputs), inputs.words == self.words)

    def split(self, text: str) -> list[str]:
        """Of a text as it stands in a subset."""
        return text.split()

    def encode(self, words: Iterable[str]) -> list[int]:
        return [self._ids.get(word, UNKNOWN) for word in words]

    def decode(self, ids: Iterable[int]) -> list[str]:
        return [self._names[index] for index in ids]

    def text(self, ids: Iterable[int]) -> str:
        return " ".join(self.decode(ids))

    def written(self, ids: Iterable[int]) -> str:
        """The same as an output: in whole words, and without white space around it."""
        return joined(trimmed(self.text(ids)))
