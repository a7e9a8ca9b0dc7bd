"""From a strategy as it is written to its class, and the section `decoding`."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, SerializeAsAny, model_validator

from exposure_bias.base.settings import BeamWidth, LengthPenalty, Samples, Section, Several
from exposure_bias.modeling.decoding.base import Strategy
from exposure_bias.modeling.decoding.beam import BeamSearch, Greedy
from exposure_bias.modeling.decoding.mbr import MBR
from exposure_bias.modeling.decoding.sampling import Sampling

# By the setting that tells each from those after it. With none of these, it is sampling.
BUILT_IN: dict[str, type[Strategy]] = {"greedy": Greedy, "beam": BeamSearch, "mbr": MBR}
_BY_NAME: dict[str, dict[str, float]] = {
    "greedy": {"greedy": True},
    "ancestral": {},
    "beam": {"beam": 4},
    "temperature": {"temperature": 0.8},
    "top_k": {"top_k": 50},
    "top_p": {"top_p": 0.9},
    "mbr": {"mbr": 16},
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
    return Greedy() if written.get("temperature") == 0 and strategy.draws == 1 else strategy


# A function with an argument of this type has the code of every strategy in its digest.
AnyStrategy = Annotated[SerializeAsAny[Strategy], BeforeValidator(strategy_of)]


class DecodingSection(Section):
    """Table 1 and the verdicts use the first strategy. `beams` is short for strategies that are all beams."""

    strategies: Several[AnyStrategy] | None = None
    beams: Several[BeamWidth] = [5, 1, 10]
    length_penalties: Several[LengthPenalty] = [1.0]  # for each beam that has none of its own
    max_tokens: Samples | None = None  # of an output. By default there is room for every reference

    @model_validator(mode="after")
    def _one_list(self) -> Self:
        if self.strategies and "beams" in self.model_fields_set:
            raise ValueError("give either strategies or beams. Among strategies, a beam is written as {beam: 5}")
        return self

    def all_strategies(self) -> list[Strategy]:
        found: list[Strategy] = []
        for strategy in self.strategies or [BeamSearch(beam=beam) for beam in self.beams]:
            if type(strategy) is BeamSearch and "length_penalty" not in strategy.model_fields_set:
                found += [strategy.overridden({"length_penalty": penalty}) for penalty in self.length_penalties]
            else:
                found.append(strategy)
        return list(dict.fromkeys(found))
