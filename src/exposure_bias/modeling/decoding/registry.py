"""From a strategy as it is written to its class, and the section `decoding`."""

from typing import Annotated, Any

from pydantic import BeforeValidator, SerializeAsAny

from exposure_bias.base.settings import BeamWidth, LengthPenalty, Samples, Section, Several
from exposure_bias.modeling.decoding.base import Strategy
from exposure_bias.modeling.decoding.beam import BeamSearch, Greedy
from exposure_bias.modeling.decoding.sampling import Sampling

# By the setting that tells each from those after it. With none of these, it is sampling.
BUILT_IN: dict[str, type[Strategy]] = {"greedy": Greedy, "beam": BeamSearch}
_BY_NAME: dict[str, dict[str, float]] = {
    "greedy": {"greedy": True},
    "ancestral": {},
    "beam": {"beam": 4},
    "temperature": {"temperature": 0.8},
    "top_k": {"top_k": 50},
    "top_p": {"top_p": 0.9},
}


def strategy_of(written: Any) -> Any:
    """It is a name, or settings such as {top_p: 0.95}."""
    if isinstance(written, str):
        if written.replace("-", "_") not in _BY_NAME:
            raise ValueError(
                f"'{written}' is no strategy. Allowed: {', '.join(_BY_NAME)}, or settings such as {{top_p: 0.95}}"
            )
        written = _BY_NAME[written.replace("-", "_")]
    if not isinstance(written, dict):
        return written
    strategy = next((kind for key, kind in BUILT_IN.items() if key in written), Sampling).model_validate(written)
    return Greedy() if written.get("temperature") == 0 else strategy


AnyStrategy = Annotated[SerializeAsAny[Strategy], BeforeValidator(strategy_of)]


class DecodingSection(Section):
    """Table 1 and the verdicts use the first of each."""

    beams: Several[BeamWidth] = [5, 1, 10]
    length_penalties: Several[LengthPenalty] = [1.0]
    max_tokens: Samples | None = None  # of an output. By default there is room for every reference

    def all_strategies(self) -> list[Strategy]:
        return [
            BeamSearch(beam=beam, length_penalty=penalty) for beam in self.beams for penalty in self.length_penalties
        ]
