"""Hard constraints on a beam's successors."""

from typing import Protocol

import torch
from torch import Tensor

from exposure_bias.models.seq2seq import SourceBatch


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
    """Every source word exactly as often as it occurs, and then the end symbol."""

    def __init__(self, source: SourceBatch):
        self.candidates = source.words
        size = source.words.shape[1]
        places = torch.arange(size, device=source.words.device)
        self.unused = ~source.padding()[:, None]  # [n, K, S]
        # [n, S, S] a place waits for the earlier copies of its word, and the end symbol for all earlier places.
        same = source.words[:, :, None] == source.words[:, None]
        last = (places == source.lengths[:, None] - 1)[:, None]
        self.waits_for = ((same | last) & (places[:, None] < places)).float()

    def allowed(self) -> Tensor:
        return self.unused & (self.unused.float() @ self.waits_for == 0)

    def advance(self, parents: Tensor, columns: Tensor) -> None:
        self.unused = self.unused.take_along_dim(parents[:, :, None], 1).scatter(2, columns[:, :, None], False)

    def keep(self, rows: slice | Tensor) -> None:
        self.candidates, self.unused, self.waits_for = self.candidates[rows], self.unused[rows], self.waits_for[rows]
