"""The sections `corpus` and `vectors`, in the parts that single jobs take."""

import codecs
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, field_validator, model_validator

from exposure_bias.addresses import is_url, refuse_secrets
from exposure_bias.data import languages
from exposure_bias.data.encoding import detect
from exposure_bias.settings import Count, PathText, Positive, Section, Seed, Text, Unnamed, usable_path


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


Source = Annotated[Text, AfterValidator(_source)]  # a name, a path or an address
Amount = Annotated[Positive, AfterValidator(_share_or_count)]
Checksum = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)]
Tokenize = Annotated[Literal["auto", True, False], BeforeValidator(_yes_or_no)]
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


class Reading(Section):
    """How to read text. Each `auto` is decided file by file."""

    encoding: str = "auto"
    format: Literal["auto", "text", "table", "jsonl", "json"] = "auto"
    field: Text = "text"
    layout: Literal["auto", "lines", "paragraphs", "prose"] = "auto"
    tokenize: Tokenize = "auto"
    language: Text = "en"
    lowercase: bool = True
    markup: Literal["drop", "keep"] = "drop"

    @property
    def code_page(self) -> str | None:
        """The encoding of the files that are not Unicode. It serves pairs and vectors too."""
        return None if self.encoding == "auto" else self.encoding

    @field_validator("language")
    @classmethod
    def _language(cls, language: str) -> str:
        languages.code_of(language)
        return language

    @field_validator("field")
    @classmethod
    def _counts_from_one(cls, field: str) -> str:
        if field == "0":
            raise ValueError("columns are numbered from 1")
        return field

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

    unit: Literal["sentence", "passage"] = "sentence"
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
    reading: Reading
    drawing: Drawing
    as_written: bool = False  # the same texts, but not tokenised or lower-cased
    source: dict[str, Origin]  # "all", or the ready-made splits


class VocabularySize(Section):
    vocabulary: Annotated[Count, Field(ge=2)] = 10_000


class SubwordLearning(Section):
    vocabulary: Count
    lowercase: bool
    language: str


class CorpusSettings(VocabularySize, Drawing, Reading):
    source: dict[str, Source]  # "all", or the ready-made splits
    subwords: bool = False
    address: Source | None = None
    sha256: Checksum | None = None

    @field_validator("source", mode="before")
    @classmethod
    def _parts(cls, source: Any) -> Any:
        if isinstance(source, str):
            return {"all": source}
        if not isinstance(source, dict) or set(source) | {"valid"} != {"train", "valid", "test"}:
            raise ValueError("must be a name, path or address, or have the keys train, test and optionally valid")
        return source

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if "all" not in self.source and (self.address or self.sha256):
            raise ValueError("address and sha256 describe one download, so they must be null with a ready-made split")
        if self.subwords and self.vocabulary < 256:
            raise ValueError("with subwords, vocabulary must be at least 256, which is the number of bytes")
        return self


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


class PairReading(Section):
    tokenize: Tokenize = "auto"
    lowercase: bool = True
    max_tokens: Count = 50
    vocabulary: Count = 10_000


class ParallelFiles(Section):
    reading: PairReading
    encoding: str | None = None
    files: dict[str, Origin]  # by SPLIT.source and SPLIT.target


class Shuffling(Section):
    seed: Seed


class Translation(PairReading):
    train: tuple[PathText, PathText] | None = None
    valid: tuple[PathText, PathText] | None = None
    test: tuple[PathText, PathText] | None = None
