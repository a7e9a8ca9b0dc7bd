"""Drawing from wide categorical distributions, many times faster than `torch.multinomial` on a CPU."""

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END


def draw(weights: Tensor) -> Tensor:
    """One column from each row of non-negative `weights` [R, V], by inverting its distribution function."""
    totals = weights.cumsum(1)
    levels = (1 - torch.rand_like(totals[:, :1])) * totals[:, -1:]  # above 0, so a weight of 0 is never drawn
    return torch.searchsorted(totals, levels)[:, 0].clamp_max(weights.shape[1] - 1)


def draw_word(scores: Tensor) -> Tensor:
    """One word from the softmax of each row of `scores`, which is overwritten. It is never the end symbol."""
    scores[:, END] = -torch.inf
    return draw(torch.softmax(scores, 1, out=scores))


def draw_from_rows(weights: Tensor, rows: Tensor) -> Tensor:
    """One column for each entry of `rows`, from that row of `weights`, which is overwritten."""
    width = weights.shape[1]
    totals = weights.cumsum_(1).view(-1)
    low = rows * width
    levels = (1 - torch.rand(rows.shape, dtype=totals.dtype, device=rows.device)) * totals.take(low + width - 1)
    while width > 1:  # a binary search, as `searchsorted` cannot be told which row to look in
        half = width // 2
        low = low + half * (totals.take(low + (half - 1)) < levels)
        width -= half
    return low - rows * weights.shape[1]
