"""The settings of decoding: the section `decoding`, and the entries of `continuations.decoders`."""

from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from exposure_bias.settings import BeamWidth, Count, LengthPenalty, NonNegative, Positive, Samples, Section, Several

_BY_NAME: dict[str, dict[str, float]] = {
    "greedy": {"temperature": 0},
    "ancestral": {},
    "beam": {"beam": 4},
    "temperature": {"temperature": 0.8},
    "top_k": {"top_k": 50},
    "top_p": {"top_p": 0.9},
}


class Decoding(Section):
    """Table 1 and the verdicts use the first of each."""

    beams: Several[BeamWidth] = [5, 1, 10]
    length_penalties: Several[LengthPenalty] = [1.0]
    max_tokens: Samples | None = None  # of an output. By default there is room for every reference


class Strategy(Section):
    """Written as a name, or as settings such as {top_p: 0.95}."""

    beam: BeamWidth | None = None
    temperature: NonNegative = 1.0
    top_k: Count | None = None
    top_p: Annotated[Positive, Field(le=1)] | None = None

    @property
    def name(self) -> str:
        if self.temperature == 0:
            return "greedy"
        given = self.model_dump(exclude_defaults=True)
        return " ".join(f"{name} {value:g}" for name, value in given.items()) or "ancestral"

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, data: Any) -> Any:
        if isinstance(data, str) and data.replace("-", "_") not in _BY_NAME:
            raise ValueError(
                f"'{data}' is no decoder. Allowed: {', '.join(_BY_NAME)}, or settings such as {{top_p: 0.95}}"
            )
        return _BY_NAME[data.replace("-", "_")] if isinstance(data, str) else data

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if self.beam and (self.temperature != 1 or self.top_k or self.top_p):
            raise ValueError("a beam draws nothing, so it takes no temperature, top_k or top_p")
        return self
