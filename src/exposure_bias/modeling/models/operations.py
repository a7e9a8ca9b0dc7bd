"""A run's floating-point operations, counted from tokens and parameters, and so the same on every machine.

A weight costs 2 operations for each token that passes it, 2 more for the gradient of its input, and 2 for its own. As
in Kaplan et al. (2020), embeddings, norms and the products of attention are left out.
"""

import re
from typing import Any, NamedTuple

from torch import nn

from exposure_bias.modeling.models.decoder import Given

# The weights that an input's tokens pass: those of an encoder, and those that give attention its keys and values.
_OF_INPUTS = re.compile(r"(^|\.)(encoder|across\.(key|value)|EncDecAttention\.[kv]|encoder_attn\.[kv]_proj)\.")
_LOOKED_UP = re.compile(r"embed|wte|wpe|shared|relative_attention")


class _Cost(NamedTuple):
    """Of one token."""

    of_input: int
    of_state: int
    of_logits: int


class Operations:
    """Adds up what the steps of one run ask of its networks."""

    def __init__(self) -> None:
        self.total = 0
        self._costs: dict[tuple[int, bool], _Cost] = {}

    def add_states(self, network: Any, tokens: int, gradient: bool = False) -> None:
        self.total += tokens * self._cost(network, gradient).of_state

    def add_logits(self, decoder: Any, tokens: int, gradient: bool = False) -> None:
        self.total += tokens * self._cost(decoder, gradient).of_logits

    def add_pass(self, decoder: Any, given: Given, tokens: int, gradient: bool = False, logits: bool = True) -> None:
        """Over so many tokens, after what is `given`. An encoder reads an input once, however often it is given."""
        self.add_states(decoder, tokens, gradient)
        self.add_logits(decoder, tokens * logits, gradient)
        if inputs := given.inputs:
            self.total += len(inputs.words) * self._cost(decoder, gradient).of_input
            if getattr(decoder, "reads_prompts", False):  # a prompt's last token gives the output's first state
                self.add_states(decoder, (len(inputs.words) - len(inputs)) * len(given) // len(inputs), gradient)

    def _cost(self, network: nn.Module, gradient: bool) -> _Cost:
        if (key := (id(network), gradient)) not in self._costs:
            costs, output = [0, 0, 0], getattr(getattr(network, "output", None), "weight", None)
            for name, weight in network.named_parameters():
                if weight is output or (weight.dim() > 1 and not _LOOKED_UP.search(name)):
                    part = 2 if weight is output else 0 if _OF_INPUTS.search(name) else 1
                    costs[part] += 2 * weight.numel() * (2 + weight.requires_grad if gradient else 1)
            self._costs[key] = _Cost(*costs)
        return self._costs[key]
