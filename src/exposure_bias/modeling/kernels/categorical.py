"""Drawing from wide categorical distributions, many times faster than `torch.multinomial` on a CPU."""

import torch
from torch import Tensor

from exposure_bias.data.vocabulary import END

BLOCK = 64  # columns


def draw(weights: Tensor, uniform: Tensor | None = None) -> Tensor:
    """One column from each row of non-negative `weights` [R, V], by inverting its distribution function.

    A CPU is slow at running totals, so there it finds the block first, and then the column within that.
    """
    uniform = torch.rand_like(weights[:, :1]) if uniform is None else uniform.to(weights.dtype)
    levels, width = 1 - uniform, weights.shape[1]  # above 0, so a weight of 0 is never drawn
    if not weights.is_cpu or width < 8 * BLOCK:
        return _invert(weights.cumsum(1), levels)[:, 0]
    whole = width - width % BLOCK
    sums = [weights[:, :whole].unflatten(1, (-1, BLOCK)).sum(2), weights[:, whole:].sum(1, keepdim=True)]
    totals = torch.cat([torch.zeros_like(levels), *sums], 1).cumsum(1)
    blocks = _invert(totals, levels).clamp_min(1)
    below, above = totals.gather(1, blocks - 1), totals.gather(1, blocks)
    columns = (blocks - 1) * BLOCK + torch.arange(BLOCK)
    inside = weights.gather(1, columns.clamp_max(width - 1)) * (columns < width)
    chosen = _invert(inside.cumsum(1), (levels * totals[:, -1:] - below) / (above - below))
    return columns.gather(1, chosen)[:, 0].clamp_max(width - 1)


def _invert(totals: Tensor, levels: Tensor) -> Tensor:
    """[R, 1] where each row's running totals first reach that share of their last."""
    return torch.searchsorted(totals, levels * totals[:, -1:]).clamp_max(totals.shape[1] - 1)


def draw_word(scores: Tensor, uniform: Tensor | None = None) -> Tensor:
    """One word from the softmax of each row of `scores`, which is overwritten. It is never the end symbol."""
    scores.select(1, END).fill_(-torch.inf)
    return draw(torch.softmax(scores, 1, out=scores), uniform)


def draw_from_rows(weights: Tensor, rows: Tensor, uniform: Tensor) -> Tensor:
    """One column for each of the random numbers `uniform`, from its row of `weights`, which is overwritten."""
    width = weights.shape[1]
    totals = weights.cumsum_(1).view(-1)
    low = rows * width
    levels = (1 - uniform) * totals.take(low + width - 1)
    while width > 1:  # a binary search, as `searchsorted` cannot be told which row to look in
        half = width // 2
        low = low + half * (totals.take(low + (half - 1)) < levels)
        width -= half
    return low - rows * weights.shape[1]
