"""Hard constraints on a beam's successors."""

from typing import Protocol

import torch
from torch import Tensor

from exposure_bias.modeling.models.decoder import Given


class Constraint(Protocol):
    """For n sentences with K hypotheses each. A successor is a column of `candidates`."""

    candidates: Tensor  # [n, C] the only words that a sentence can ever have

    def allowed(self) -> Tensor:
        """[n, K, C] which candidates may come next. Any one word is allowed in at most one column."""

    def advance(self, parents: Tensor, columns: Tensor) -> None:
        """Each new hypothesis continues the one in `parents` with the candidate in `columns`, both [n, K]."""

    def keep(self, rows: slice | Tensor) -> None:
        """Drop all sentences but these."""


class Permutation:
    """Every word of the input exactly as often as it occurs, and then the end symbol."""

    def __init__(self, given: Given):
        self.candidates, padding = given.padded_inputs()
        places = torch.arange(padding.shape[1], device=padding.device)
        self.unused = ~padding[:, None]  # [n, K, S]
        # [n, S, S] a place waits for the earlier copies of its word, and the end symbol for all earlier places.
        same = self.candidates[:, :, None] == self.candidates[:, None]
        last = places == self.unused.sum(2, keepdim=True) - 1
        self.waits_for = ((same | last) & (places[:, None] < places)).float()

    def allowed(self) -> Tensor:
        return self.unused & (self.unused.float() @ self.waits_for == 0)

    def advance(self, parents: Tensor, columns: Tensor) -> None:
        self.unused = self.unused.take_along_dim(parents[:, :, None], 1).scatter(2, columns[:, :, None], False)

    def keep(self, rows: slice | Tensor) -> None:
        self.candidates, self.unused, self.waits_for = self.candidates[rows], self.unused[rows], self.waits_for[rows]
