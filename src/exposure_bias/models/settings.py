"""The shapes of the networks."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from exposure_bias.data.settings import Origin
from exposure_bias.settings import Added, Count, Positive, Section, Share, Text, Units, Unnamed

TRANSFORMER = "exposure_bias.models.transformer"


class ModelSettings(Section):
    """The section `model`."""

    kind: Annotated[Literal["gru", "transformer"], Added("gru")] = "gru"
    # These two name a run through the job that fetches the model.
    pretrained: Annotated[Text | None, Unnamed()] = None
    revision: Annotated[Text | None, Unnamed()] = None
    hidden: Units = 128
    layers: Annotated[Annotated[Count, Field(le=100)] | None, Added(None)] = None  # of a Transformer
    heads: Annotated[Count | None, Added(None)] = None
    code: Units = 32  # dimensions of z
    dropout: Annotated[Share, Added(0.0)] = 0.0
    tied: Annotated[bool, Added(False)] = False
    # What the embeddings start from: the word vectors in some normalisation, the reward's very own, or noise.
    embeddings: Annotated[Literal["center", "unit", "whiten", "reward", "random"], Added("reward")] = "center"
    embedding_scale: Annotated[Positive, Added(1.0)] = 0.3  # their standard deviation at the start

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
    initialization: Annotated[Literal["uniform", "pytorch"], Added("pytorch")] = "uniform"
