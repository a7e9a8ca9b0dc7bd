"""The large matrix products, by the fastest route that this build of PyTorch has."""

import platform
from functools import cache

import torch
from torch import Tensor, nn

TILE = 16  # oneDNN compiles a kernel for each shape that it meets, so rows come in multiples of this
SMALL = 1 << 16  # weights with fewer entries do not repay that
ALIGNMENT = 64  # cuBLAS has its fast kernels only for sizes that are multiples of 8, and its fastest for these


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """inputs [R, D] @ weight.T + bias, without a gradient.

    `addmm` hands float32 to MKL, which runs at half speed on AMD, and copies the bias into the result first.
    oneDNN does neither. The operator is the one that `torch.compile` emits for a linear layer.
    """
    if not len(inputs):
        return inputs.new_empty(0, len(weight))
    if not _suits_onednn(weight):
        return nn.functional.linear(inputs, weight, bias)
    tiled = in_tiles(inputs) if len(inputs) > TILE else inputs
    return torch.ops.mkldnn._linear_pointwise(tiled, weight, bias, "none", [], "")[: len(inputs)]


def packed(weight: Tensor) -> Tensor:
    """For several calls of `linear` with a few rows each, which would spend their time laying the weight out."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, TILE) if _suits_onednn(weight) else weight


def aligned(weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """For bfloat16 on a GPU: with symbols of probability zero added, up to a multiple of ALIGNMENT."""
    extra = -len(weight) % ALIGNMENT
    if weight.is_cpu or weight.dtype != torch.bfloat16 or not extra:
        return weight, bias
    return nn.functional.pad(weight, (0, 0, 0, extra)), nn.functional.pad(bias, (0, extra), value=-torch.inf)


def in_tiles(*parts: Tensor) -> Tensor:
    """Their rows, with rows of zeros added up to a multiple of TILE."""
    first, extra = parts[0], -sum(map(len, parts)) % TILE
    return torch.cat([*parts, first.new_zeros(extra, *first.shape[1:])]) if extra or len(parts) > 1 else first


def _suits_onednn(weight: Tensor) -> bool:
    return weight.is_cpu and weight.numel() >= SMALL and _has_onednn(weight.dtype)


@cache
def _has_onednn(dtype: torch.dtype) -> bool:
    if platform.machine() != "x86_64" or not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())
