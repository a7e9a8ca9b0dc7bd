"""The shapes of the networks."""

from typing import Annotated, Any, Literal, Self

from pydantic import ConfigDict, Field, model_validator

from exposure_bias.base.settings import (
    MAX_UNITS,
    Count,
    PathText,
    Positive,
    Section,
    Share,
    Text,
    Units,
    Unnamed,
    refuse_unknown,
)
from exposure_bias.data.settings import Origin
from exposure_bias.modeling.models import kinds


class LoRA(Section):
    rank: Annotated[Count, Field(le=1024)] = 8
    alpha: Positive | None = None  # by default twice the rank


class ModelSettings(Section):
    """The section `model`. If its kind is a user's file, any other keys are the settings of the class there."""

    model_config = ConfigDict(extra="allow")
    kind: PathText = "gru"
    # These two name a run through the job that fetches the model.
    pretrained: Annotated[PathText | None, Unnamed()] = None
    revision: Annotated[Text | None, Unnamed()] = None
    prompt: Annotated[Text | None, Unnamed()] = None  # likewise, through the job that tokenises
    lora: LoRA | None = None
    hidden: Units = 128
    layers: Annotated[Count, Field(le=100)] | None = None  # of an LSTM or a Transformer, and on each side of pairs
    heads: Count | None = None
    feed_forward: Annotated[Count, Field(le=4 * MAX_UNITS)] | None = None  # by default four times `hidden`
    code: Units = 32  # dimensions of z
    dropout: Share = 0.0
    tied: bool = False
    # What a GRU's embeddings start from: the word vectors in some normalisation, or noise. It names a run through
    # the job that makes those vectors.
    embeddings: Annotated[Literal["center", "unit", "whiten", "random"], Unnamed()] = "center"
    embedding_scale: Positive = 0.3  # their standard deviation at the start
    initialization: Literal["uniform", "pytorch"] = "pytorch"  # of the LSTM. The first is Wiseman and Rush's

    @property
    def of_kind(self) -> kinds.Kind:
        return kinds.PRETRAINED if self.pretrained else kinds.BUILT_IN.get(self.kind, kinds.OWN)

    @property
    def in_words(self) -> str:
        name = f"{self.of_kind.article} {self.of_kind.name}"
        return name if self.pretrained else f"{name} of {self.hidden} units from scratch"

    @property
    def file(self) -> str | None:
        """The user's, if the kind is one."""
        return self.kind if self.kind.endswith(".py") else None

    @property
    def own(self) -> dict[str, Any]:
        return self.model_extra or {}

    @property
    def depth(self) -> int:
        return self.layers or self.of_kind.depth

    @property
    def head_count(self) -> int:
        return self.heads or 4

    def identity(self) -> dict[str, Any]:
        return super().identity() | ({"of_model": self.own} if self.own else {})

    @model_validator(mode="before")
    @classmethod
    def _kind_of_pretrained(cls, data: Any) -> Any:
        return {"kind": "transformer"} | data if isinstance(data, dict) and data.get("pretrained") else data

    @model_validator(mode="after")
    def _fits_its_kind(self) -> Self:
        if not self.file:
            refuse_unknown(self.own, list(type(self).model_fields))
            if self.kind not in kinds.BUILT_IN:
                raise ValueError(f"kind should be {', '.join(kinds.BUILT_IN)} or a .py file, not '{self.kind}'")
        has_heads = "heads" in kinds.BUILT_IN.get(self.kind, kinds.OWN).settings
        is_open = "kind" not in self.model_fields_set  # each row then gets the kind that suits its task
        if (self.pretrained and self.kind != "transformer") or (
            not (has_heads or is_open) and (self.heads or self.feed_forward)
        ):
            raise ValueError(
                "pretrained, heads and feed_forward need `kind: transformer`. The last two suit `causal` too"
            )
        if self.prompt is not None and self.prompt.count("{input}") != 1:
            raise ValueError("prompt must hold {input} once, where each pair's input goes")
        if self.of_kind.has_one_layer and self.depth > 1 and not is_open:
            raise ValueError(f"layers needs `kind: transformer` or `kind: lstm`. The {self.of_kind.name} has one layer")
        if has_heads and not self.pretrained and self.hidden % (8 * self.head_count):
            raise ValueError(f"hidden must be a multiple of 8 times heads ({self.head_count}), not {self.hidden}")
        return self


class Pretrained(Section):
    source: Origin
    revision: str | None
    for_pairs: Literal[True] | None = None
    input_language: str | None = None  # these two on pairs, for a tokeniser that marks them
    language: str | None = None
    fetch_from: Annotated[str, Unnamed()]


class Prompting(Section):
    prompt: str | None = None
