"""The schema of `params.yaml`. The comments in that file say what each setting means."""

import codecs
import dataclasses
import difflib
from collections.abc import Iterable
from typing import Annotated, Any, Literal, Self, TypeVar

from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    Field,
    TypeAdapter,
    field_validator,
    model_validator,
)

from exposure_bias.errors import UserError
from exposure_bias.methods.registry import method_class

T = TypeVar("T")


def refuse_unknown(keys: Iterable[Any], allowed: list[str]) -> None:
    for key in keys:
        if key not in allowed:
            close = difflib.get_close_matches(str(key), allowed, 1)
            hint = f" Did you mean '{close[0]}'?" if close else ""
            raise ValueError(f"'{key}' is not a setting here.{hint} Allowed: {', '.join(allowed)}")


def _number(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"must be a number, not {str(value).lower()}")
    return value


def _distinct(values: list[T]) -> list[T]:
    for index, value in enumerate(values):
        if value in values[:index]:
            raise ValueError(f"{value} is listed twice")
    return values


def _share_or_count(value: float) -> float:
    if value >= 1 and not value.is_integer():
        raise ValueError(f"must be a share below 1 or a whole number of sentences, not {value}")
    return value


Count = Annotated[int, Field(ge=1), BeforeValidator(_number)]
Seed = Annotated[int, Field(ge=0, lt=2**32), BeforeValidator(_number)]
Positive = Annotated[float, Field(gt=0, allow_inf_nan=False), BeforeValidator(_number)]
Amount = Annotated[Positive, AfterValidator(_share_or_count)]
Several = Annotated[list[T], Field(min_length=1), AfterValidator(_distinct)]
Checksum = Annotated[str, Field(pattern="^[0-9a-fA-F]{64}$"), AfterValidator(str.lower)]
Text = Annotated[str, Field(min_length=1)]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if isinstance(data, dict) and cls.model_config.get("extra") != "allow":
            refuse_unknown(data, list(cls.model_fields))
        return data


class Corpus(Section):
    source: dict[str, Text]  # "all", or the ready-made splits
    address: Text | None = None
    sha256: Checksum | None = None
    encoding: str = "auto"
    format: Literal["auto", "text", "jsonl"] = "auto"
    field: Text = "text"
    layout: Literal["auto", "lines", "paragraphs", "prose"] = "auto"
    tokenize: Literal["auto", True, False] = "auto"
    language: Text = "en"
    lowercase: bool
    min_tokens: Count
    max_tokens: Count
    deduplicate: bool
    sentences: Count | None
    test: Amount
    valid: Amount
    vocabulary: Annotated[Count, Field(ge=2)]
    seed: Seed

    @field_validator("source", mode="before")
    @classmethod
    def _parts(cls, source: Any) -> Any:
        if isinstance(source, str):
            return {"all": source}
        if not isinstance(source, dict) or set(source) | {"valid"} != {"train", "valid", "test"}:
            raise ValueError("must be a name, path or address, or have the keys train, test and optionally valid")
        return source

    @field_validator("encoding")
    @classmethod
    def _codec(cls, name: str) -> str:
        try:
            return name if name == "auto" else codecs.lookup(name).name
        except LookupError:
            raise ValueError(f"'{name}' is unknown. Allowed: auto, or a codec such as utf-8 or cp1252") from None

    @model_validator(mode="after")
    def _lengths(self) -> Self:
        if "all" not in self.source and (self.address or self.sha256):
            raise ValueError("address and sha256 describe one download, so they must be null with a ready-made split")
        if self.min_tokens > self.max_tokens:
            raise ValueError(f"min_tokens must be at most max_tokens ({self.max_tokens})")
        return self


class Vectors(Section):
    source: Text
    sha256: Checksum | None = None
    normalization: Literal["whiten", "center", "unit"]
    algorithm: Literal["skipgram", "cbow"]
    dimensions: Annotated[Count, Field(ge=2)]
    window: Count
    epochs: Count
    seed: Seed


class Model(Section):
    hidden: Count
    code: Count


class Training(Section):
    learning_rate: Positive
    batch_size: Count
    clip: Positive
    evaluations_per_epoch: Count
    patience: Count
    max_epochs: Count
    curve_sentences: Count | None
    precision: Literal["auto", "float32", "bfloat16"]
    device: Literal["auto", "cpu", "cuda"]
    threads: Count
    jobs_per_gpu: Count
    checkpoint_seconds: Positive


class Evaluation(Section):
    train_sentences: Count | None
    importance_samples: Count
    importance_sentences: Count | None


class Row(Section):
    """A method with its settings, which are whatever other keys the row has."""

    model_config = ConfigDict(extra="allow")
    label: Text
    method: Text
    latent: bool = False

    @model_validator(mode="after")
    def _method(self) -> Self:
        self.method_settings()
        return self

    def method_settings(self) -> dict[str, Any]:
        """The method's fields, checked and with their defaults."""
        try:
            method: Any = method_class(self.method)
        except UserError as error:
            raise ValueError(f"method: {error}") from error
        given = self.model_extra or {}
        refuse_unknown(given, [*type(self).model_fields, *(field.name for field in dataclasses.fields(method))])
        adapter = TypeAdapter(method)
        settings = adapter.dump_python(adapter.validate_python(given))
        for name, value in settings.items():
            if isinstance(value, float):
                _finite_number(name, given.get(name), value)
        return adapter.dump_python(method(**settings), mode="json")

    def changed(self, **changes: Any) -> "Row":
        return Row.model_validate(self.model_dump() | changes)


def _finite_number(name: str, given: Any, value: float) -> None:
    if isinstance(given, bool) or value - value != 0:
        raise ValueError(f"{name} must be a finite number, not {given}")


class Figure4(Section):
    beta: Positive
    alphas: Several[Positive]


class Generation(Section):
    temperatures: Several[Positive]
    samples: Count
    order: Annotated[Count, Field(le=4)]


class Oracle(Section):
    teacher: Text
    rows: Several[Text]
    prefixes: Count
    corrupt_at: Count
    particles: Count


class Tune(Section):
    row: Text
    grid: Annotated[dict[str, Several[Any]], Field(min_length=1)]


class Translation(Section):
    train: tuple[Text, Text] | None
    valid: tuple[Text, Text] | None
    test: tuple[Text, Text] | None
    tokenize: Literal["auto", True, False]
    lowercase: bool
    max_tokens: Count
    vocabulary: Count


class Table2(Section):
    task: Literal["ordering", "translation"]
    translation: Translation
    hidden: Count
    layers: Count
    dropout: Annotated[float, Field(ge=0, lt=1), BeforeValidator(_number)]
    batch_size: Count
    clip: Positive
    learning_rates: tuple[Positive, Positive]
    bso_learning_rates: tuple[Positive, Positive]
    pretrain_epochs: Count
    epochs: Count
    first_beam: Annotated[Count, Field(ge=2)]
    last_beam: Count
    epochs_per_beam: Count
    cost: Literal["one", "bleu"]
    valid_beam: Count
    valid_sentences: Count | None
    test_beams: Several[Count]

    @model_validator(mode="after")
    def _beams(self) -> Self:
        if self.last_beam < self.first_beam:
            raise ValueError(f"last_beam must be at least first_beam ({self.first_beam})")
        return self


class Settings(Section):
    format: Literal[1]
    corpus: Corpus
    vectors: Vectors
    model: Model
    training: Training
    evaluation: Evaluation
    seeds: Several[Seed]
    rows: Annotated[dict[str, Row], Field(min_length=1)]
    figure4: Figure4
    table2: Table2
    generation: Generation
    oracle: Oracle
    tune: Tune

    @field_validator("rows", mode="before")
    @classmethod
    def _keys(cls, rows: Any) -> Any:
        if not isinstance(rows, dict):
            return rows
        for key in rows:
            if not (isinstance(key, str) and key.isidentifier() and key.isascii()):
                raise ValueError(f"the key '{key}' may hold only letters, digits and _, and no digit first")
        return {key: {"label": key} | row if isinstance(row, dict) else row for key, row in rows.items()}

    @field_validator("rows")
    @classmethod
    def _labels(cls, rows: dict[str, Row]) -> dict[str, Row]:
        _distinct([f"the label {row.label}" for row in rows.values()])
        return rows
