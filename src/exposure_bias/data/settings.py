"""The sections `corpus` and `vectors`, in the parts that single jobs take."""

import codecs
import re
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from exposure_bias.base.addresses import is_url, refuse_secrets
from exposure_bias.base.errors import UserError
from exposure_bias.base.settings import Count, Positive, Section, Seed, Several, Text, Unnamed, distinct, usable_path
from exposure_bias.data import inflection, languages, multi30k
from exposure_bias.data.encoding import detect
from exposure_bias.data.generated import source_class
from exposure_bias.data.locations import KNOWN_CORPORA, short_name
from exposure_bias.data.splits import EXTRA, SPLITS


def _share_or_count(value: float) -> float:
    if value >= 1 and not value.is_integer():
        raise ValueError(f"must be a share below 1 or a whole number of sentences, not {value}")
    return value


def _yes_or_no(value: Any) -> Any:
    """YAML 1.2 reads these words as text."""
    return {"yes": True, "on": True, "no": False, "off": False}.get(str(value).lower(), value)


def _source(text: str) -> str:
    if "://" not in text:
        return usable_path(text)
    refuse_secrets(text)
    if not is_url(text):
        raise ValueError("an address must start with http:// or https://")
    return text


def _language(language: str) -> str:
    languages.code_of(language)
    return language


def _counts_from_one(field: str) -> str:
    if field == "0":
        raise ValueError("columns are numbered from 1")
    return field


def _as_list(value: Any) -> Any:
    return value if isinstance(value, list | tuple) else [value]


Language = Annotated[Text, AfterValidator(_language)]
FieldName = Annotated[Text, AfterValidator(_counts_from_one)]
Source = Annotated[Text, AfterValidator(_source)]  # a name, a path or an address
Sources = Annotated[list[Source], Field(min_length=1), BeforeValidator(_as_list)]  # several only for aligned files
Amount = Annotated[Positive, AfterValidator(_share_or_count)]
Checksum = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)]
Tokenize = Annotated[Literal["auto", True, False], BeforeValidator(_yes_or_no)]
Flag = Annotated[bool | None, AfterValidator(lambda is_set: is_set or None)]  # while it is off, it names no job
Normalization = Literal["whiten", "center", "unit"]


class Origin(Section):
    """Where text or vectors come from. The content of a user's files names a job, and their paths do not."""

    name: str | None = None  # a known corpus, or a gensim-data name
    file: str | None = None  # what to call a download
    sha256: list[str] | None = None
    kinds: list[str] | None = None  # what their names say about how to read them, if anything
    paths: Annotated[list[str], Unnamed()] = Field(default_factory=list)
    strays: Annotated[list[str], Unnamed()] = Field(default_factory=list)

    def checksums(self) -> dict[str, str]:
        return dict(zip(self.paths, self.sha256 or [], strict=True))


class Download(Section):
    """With a checksum the address does not matter, so a mirror or a local copy retrains nothing."""

    sha256: Checksum | None
    address: str | None  # only if there is no checksum
    fetch_from: Annotated[str, Unnamed()]


class KnownFile(Section):
    path: str  # in the corpus's repository
    sha256: str | None
    fetch_from: Annotated[str, Unnamed()]


class Generating(Section):
    file: Annotated[str, Unnamed()]  # its code is in the digest instead
    split: str
    seed: Seed


class ReadSettings(Section):
    """How to read text. Each `auto` is decided file by file."""

    encoding: str = "auto"
    format: Literal["auto", "text", "table", "jsonl", "json"] = "auto"
    field: FieldName = "text"
    layout: Literal["auto", "lines", "paragraphs", "prose"] = "auto"
    tokenize: Tokenize = "auto"
    language: Language = "en"
    lowercase: bool = True
    markup: Literal["drop", "keep"] = "drop"

    @property
    def code_page(self) -> str | None:
        """The encoding of the files that are not Unicode. It serves pairs and vectors too."""
        return None if self.encoding == "auto" else self.encoding

    @field_validator("encoding")
    @classmethod
    def _codec(cls, name: str) -> str:
        try:
            if name != "auto":
                detect(b"", name := codecs.lookup(name).name)
            return name
        except (LookupError, ValueError):
            raise ValueError(f"'{name}' is unknown. Allowed: auto, or a codec such as utf-8 or cp1252") from None


class Drawing(Section):
    """Which sentences are used, and how they are split."""

    unit: Literal["sentence", "passage", "record"] = "sentence"
    min_tokens: Count = 1
    max_tokens: Count = 50
    deduplicate: bool = True
    sentences: Count | None = None
    test: Amount = 0.1
    valid: Amount = 0.1
    seed: Seed = 0

    @model_validator(mode="after")
    def _lengths(self) -> Self:
        if self.min_tokens > self.max_tokens:
            raise ValueError(f"min_tokens must be at most max_tokens ({self.max_tokens})")
        return self


class SubsetSettings(Section):
    reading: ReadSettings
    drawing: Drawing
    as_written: bool = False  # the same texts, but not tokenised or lower-cased
    without_held_out: Literal[True] | None = None  # whether to take the texts of the user's test sets out of training
    source: dict[str, Origin]  # "all" or the ready-made splits, and any further test sets


class Pairing(Section):
    """What only pairs have."""

    input_field: Annotated[Several[FieldName], BeforeValidator(_as_list)] | None = None
    input_language: Language | None = None  # by default that of the outputs
    references: Literal["as_written", "tokenized"] = "as_written"
    turns: Literal["all", "last"] | None = None  # the assistant's that carry loss; by default all
    prompts_only: Flag = None  # the records have no outputs
    check_alignment: Annotated[bool, Unnamed()] = True


class PairSubsetSettings(Section):
    reading: ReadSettings
    pairing: Pairing
    drawing: Drawing
    as_written: bool = False
    characters: Flag = None
    without_held_out: Literal[True] | None = None
    source: dict[str, list[Origin]]


class VocabularySize(Section):
    vocabulary: Annotated[Count, Field(ge=2)] = 10_000
    min_count: Count | None = None  # a rarer word is unknown


class SubwordLearning(Section):
    vocabulary: Count
    lowercase: bool
    language: str


class CharacterSet(Section):
    vocabulary: Count
    tags: str | None = None  # a pattern for what is one token


def implied_by(source: Any) -> dict[str, Any]:
    """The defaults that come with a source."""
    if source == inflection.NAME:
        return {"task": "pairs", "characters": True, "max_tokens": 200, "deduplicate": False}
    return {"task": "pairs"} if source == multi30k.NAME or str(source).endswith(".py") else {}


def _check_names_of_tests(names: Iterable[str]) -> None:
    for name in names:
        if name in SPLITS or not re.fullmatch("[A-Za-z0-9_-]+", name):
            raise ValueError(f"'{name}' cannot name a test set. Use letters, digits, _ and -, and no split's name")
    distinct([name.lower() for name in names])


class CorpusSettings(VocabularySize, Drawing, Pairing, ReadSettings):
    task: Literal["text", "pairs", "ordering"] = "text"
    source: dict[str, Sources]  # "all", or the ready-made splits
    extra_tests: dict[str, Sources] | None = None
    overlap: Literal["remove", "keep"] = "remove"
    subwords: bool = False
    characters: Flag = None
    group_field: FieldName | None = None  # test items that share it are not independent
    size: Literal["low", "medium", "high"] | None = None  # of inflection's training set; by default low
    address: Source | None = None
    sha256: Checksum | None = None

    @property
    def name(self) -> str:
        """For a heading."""
        if self.is_inflection:
            return f"{inflection.name_of(self.language).title()} inflection"
        parts = (" to ".join(map(short_name, files[:2])) for files in self.source.values())
        return next(parts) if self.task == "pairs" else ", ".join(parts)

    @property
    def parts(self) -> dict[str, list[str]]:
        return self.source | {EXTRA + name: files for name, files in (self.extra_tests or {}).items()}

    @property
    def tests(self) -> list[str]:
        built_in = (
            multi30k.EXTRA_TESTS if self.is_multi30k else source_class(self.file).extra_tests if self.file else ()
        )
        return list(dict.fromkeys(["test", *built_in, *(self.extra_tests or ())]))

    @property
    def language_of_inputs(self) -> str | None:
        """If the study says so."""
        if self.is_multi30k:
            return "de" if languages.code_of(self.language) == "en" else "en"
        return self.input_language

    @property
    def is_multi30k(self) -> bool:
        return self.source.get("all") == [multi30k.NAME]

    @property
    def is_inflection(self) -> bool:
        return self.source.get("all") == [inflection.NAME]

    @property
    def file(self) -> str | None:
        """The user's Python file that generates the pairs, if the source is one."""
        first, *others = self.source.get("all", [""])
        return first if self.task == "pairs" and first.endswith(".py") and not others else None

    @property
    def test_set(self) -> tuple[Any, ...]:
        """What tells it from another corpus's."""
        return self.task, self.source.get("test", self.source), self.language if self.is_inflection else None

    @model_validator(mode="before")
    @classmethod
    def _implied(cls, data: Any) -> Any:
        return implied_by(data.get("source")) | data if isinstance(data, dict) else data

    @field_validator("source", mode="before")
    @classmethod
    def _parts(cls, source: Any) -> Any:
        if isinstance(source, str | list):
            return {"all": source}
        if not isinstance(source, dict) or (set(source) | {"valid"} != set(SPLITS) and set(source) != {"all"}):
            raise ValueError("must be a name, path or address, or have the keys train, test and optionally valid")
        return source

    @field_validator("extra_tests")
    @classmethod
    def _names(cls, tests: dict[str, list[str]] | None) -> dict[str, list[str]] | None:
        _check_names_of_tests(tests or ())
        return tests

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if (self.address or self.sha256) and len(self.source.get("all", ())) != 1:
            raise ValueError("address and sha256 describe one download, so they must be null with several sources")
        if self.subwords and self.vocabulary < 256:
            raise ValueError("with subwords, vocabulary must be at least 256, which is the number of bytes")
        if self.characters and (self.subwords or self.references == "tokenized"):
            raise ValueError(
                "characters are scored as written, so they go with neither subwords nor tokenized references"
            )
        if self.size and not self.is_inflection:
            raise ValueError("size is that of the corpus inflection. For any other, set `sentences`")
        named = {source for files in self.parts.values() for source in files}
        if self.task == "pairs":
            self._check_pairs(named)
        elif (
            named & {multi30k.NAME, inflection.NAME}
            or self.input_field
            or self.prompts_only
            or self.group_field
            or any(len(files) > 1 for files in self.parts.values())
        ):
            raise ValueError(
                "aligned files, input_field, group_field, prompts_only, inflection and multi30k are for pairs. "
                "Set `task: pairs`"
            )
        return self

    def _check_pairs(self, named: set[str]) -> None:
        if self.unit == "passage":
            raise ValueError("a pair is one example, so `unit` cannot be passage")
        if texts := named & set(KNOWN_CORPORA):
            raise ValueError(f"{texts.pop()} is plain text, and has no pairs. Set `task` to text or ordering")
        if self.is_inflection:
            inflection.name_of(self.language)
        if self.file:
            try:
                _check_names_of_tests([*source_class(self.file).extra_tests, *(self.extra_tests or ())])
            except UserError as error:
                raise ValueError(str(error)) from error
        if multi30k.NAME in named:
            sides = [languages.code_of(name) for name in (self.language, self.input_language) if name]
            if not self.is_multi30k or self.sha256:
                raise ValueError("multi30k has its own splits and checksums. Write `source: multi30k`, and no sha256")
            if not set(sides) <= {"de", "en"} or len(set(sides)) < len(sides):
                raise ValueError("multi30k has German and English: one is `input_language`, and the other `language`")


class Word2Vec(Section):
    algorithm: Literal["skipgram", "cbow"] = "skipgram"
    dimensions: Annotated[Count, Field(ge=2, le=8192)] = 100
    window: Count = 5
    epochs: Count = 30
    seed: Seed = 0


class VectorFile(Section):
    source: Origin
    encoding: str | None = None


class Normalizing(Section):
    normalization: Normalization = "whiten"
    seed: Seed = 0


class VectorSettings(Normalizing, Word2Vec):
    source: Source = "word2vec"
    sha256: Checksum | None = None


class Shuffling(Section):
    seed: Seed
