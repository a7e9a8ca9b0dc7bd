"""The shapes of the networks."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from exposure_bias.data.settings import Origin
from exposure_bias.settings import Count, PathText, Positive, Section, Share, Text, Units, Unnamed

TRANSFORMER = "models.transformer"


class ModelSettings(Section):
    """The section `model`."""

    kind: Literal["gru", "transformer"] = "gru"
    # These two name a run through the job that fetches the model.
    pretrained: Annotated[PathText | None, Unnamed()] = None
    revision: Annotated[Text | None, Unnamed()] = None
    hidden: Units = 128
    layers: Annotated[Count, Field(le=100)] | None = None  # of a Transformer
    heads: Count | None = None
    code: Units = 32  # dimensions of z
    dropout: Share = 0.0
    tied: bool = False
    # What a GRU's embeddings start from: the word vectors in some normalisation, or noise. It names a run through
    # the job that makes those vectors.
    embeddings: Annotated[Literal["center", "unit", "whiten", "random"], Unnamed()] = "center"
    embedding_scale: Positive = 0.3  # their standard deviation at the start

    @property
    def depth(self) -> int:
        return self.layers or 2

    @property
    def head_count(self) -> int:
        return self.heads or 4

    @model_validator(mode="before")
    @classmethod
    def _kind_of_pretrained(cls, data: Any) -> Any:
        return {"kind": "transformer"} | data if isinstance(data, dict) and data.get("pretrained") else data

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if self.kind == "gru" and (self.pretrained or self.heads or self.layers not in (None, 1)):
            raise ValueError("pretrained, layers and heads need `kind: transformer`. The GRU has one layer")
        if self.kind == "transformer" and not self.pretrained and self.hidden % (8 * self.head_count):
            raise ValueError(f"hidden must be a multiple of 8 times heads ({self.head_count}), not {self.hidden}")
        return self


class Pretrained(Section):
    source: Origin
    revision: str | None
    fetch_from: Annotated[str, Unnamed()]


class Seq2SeqSettings(Section):
    hidden: Units = 96
    layers: Annotated[Count, Field(le=100)] = 1
    dropout: Share = 0.2
    initialization: Literal["uniform", "pytorch"] = "uniform"
