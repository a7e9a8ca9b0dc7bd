"""The large matrix products, by the fastest route that this build of PyTorch has."""

import platform
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn

TILE = 16  # oneDNN compiles a kernel for each shape that it meets, so rows come in multiples of this
SMALL = 1 << 16  # weights with fewer entries do not repay that
WORTHWHILE = 1 << 21  # multiplications in a product, from which oneDNN's speed repays its slower start
ALIGNMENT = 64  # cuBLAS has its fast kernels only for sizes that are multiples of 8, and its fastest for these

# PyTorch hands float32 to MKL, which does not use AVX-512 on AMD processors, and so runs at half of oneDNN's speed.
# Without AVX-512, MKL is the faster one for layers and for transposed factors.
HAS_AVX512 = torch.backends.cpu.get_cpu_capability() == "AVX512"


def linear(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """inputs [..., D] @ weight.T + bias, without a gradient.

    oneDNN's operator is the one that `torch.compile` emits for a linear layer.
    """
    if 0 in inputs.shape[:-1]:
        return inputs.new_empty(*inputs.shape[:-1], len(weight))
    if _suits_onednn(weight) and (HAS_AVX512 or weight.is_mkldnn or weight.is_contiguous()):
        return _by_onednn(inputs, weight, bias)
    if bias is None and inputs.dim() == 2 and weight.shape[1] > 4 * len(weight) and wants_weight_first(weight):
        return weight_first(weight, inputs).T.contiguous()  # as in the gradient of the output layer's inputs
    return nn.functional.linear(inputs, weight, bias)


def _by_onednn(inputs: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    rows = inputs if inputs.dim() == 2 else inputs.reshape(-1, inputs.shape[-1])
    outputs = torch.ops.mkldnn._linear_pointwise(
        in_tiles(rows) if len(rows) > TILE else rows, weight, bias, "none", [], ""
    )
    return outputs[: len(rows)] if rows is inputs else outputs[: len(rows)].view(*inputs.shape[:-1], len(weight))


def weight_gradient(outer: Tensor, inputs: Tensor) -> Tensor:
    """outer.T [O, R] @ inputs [R, I]. PyTorch itself hands bfloat16 to oneDNN.

    oneDNN reads only its second factor in place when that is transposed, so the wide `outer` goes there.
    """
    is_large = outer.shape[1] * inputs.shape[1] >= SMALL
    if HAS_AVX512 and is_large and outer.dtype == torch.float32 and _suits_onednn(outer):
        return linear(in_tiles(inputs).T, in_tiles(outer).T).T
    return outer.T @ inputs


def packed(weight: Tensor) -> Tensor:
    """For several calls of `linear` with a few rows each, which would spend their time laying the weight out."""
    return torch.ops.mkldnn._reorder_linear_weight(weight, TILE) if _suits_onednn(weight) else weight


def aligned(weight: Tensor, bias: Tensor) -> tuple[Tensor, Tensor]:
    """For bfloat16 on a GPU: with symbols of probability zero added, up to a multiple of ALIGNMENT."""
    extra = -len(weight) % ALIGNMENT
    if weight.is_cpu or weight.dtype != torch.bfloat16 or not extra:
        return weight, bias
    return nn.functional.pad(weight, (0, 0, 0, extra)), nn.functional.pad(bias, (0, extra), value=-torch.inf)


def in_tiles(rows: Tensor) -> Tensor:
    """With rows of zeros added, up to a multiple of TILE."""
    extra = -len(rows) % TILE
    return torch.cat([rows, rows.new_zeros(extra, *rows.shape[1:])]) if extra else rows


def _suits_onednn(weight: Tensor, least: int = SMALL) -> bool:
    return weight.is_cpu and weight.numel() >= least and _has_onednn(weight.dtype)


@cache
def _has_onednn(dtype: torch.dtype) -> bool:
    if platform.machine() != "x86_64" or not hasattr(torch.ops.mkldnn, "_linear_pointwise"):
        return False
    return dtype == torch.float32 or (dtype == torch.bfloat16 and torch.ops.mkldnn._is_mkldnn_bf16_supported())


def layer(inputs: Tensor, weight: Tensor, bias: Tensor | None = None, least: int = SMALL) -> Tensor:
    """`linear` with a gradient, for a weight of at least that size or a product that is worthwhile.

    Under autocast PyTorch itself calls oneDNN.
    """
    if not HAS_AVX512:
        return nn.functional.linear(inputs, weight, bias)
    worthwhile = WORTHWHILE * (4 if torch.is_grad_enabled() else 1)  # `_Layer` costs more to call
    if inputs.numel() * len(weight) >= worthwhile:
        least = 0
    if not (_suits_onednn(weight, least) and inputs.numel()) or torch.is_autocast_enabled("cpu"):
        return nn.functional.linear(inputs, weight, bias)
    if not torch.is_grad_enabled():
        return _by_onednn(inputs, weight, bias)
    return _Layer.apply(inputs.reshape(-1, inputs.shape[-1]), weight, bias).view(*inputs.shape[:-1], len(weight))


def wants_weight_first(weight: Tensor) -> bool:
    """Whether MKL computes this layer, and faster as weight @ inputs.T, which it divides better among its threads."""
    is_plain = weight.dtype == torch.float32 and not torch.is_autocast_enabled("cpu")
    return not HAS_AVX512 and is_plain and torch.get_num_threads() > 1 and weight.is_cpu and _has_onednn(weight.dtype)


def weight_first(weight: Tensor, rows: Tensor, bias: Tensor | None = None) -> Tensor:
    """[O, R] the transpose of `layer`, where that is wanted. For a few rows, oneDNN reads the weight faster."""
    if len(rows) <= TILE and not torch.is_grad_enabled() and weight.is_contiguous() and weight.numel() >= SMALL:
        outputs = torch.ops.mkldnn._linear_pointwise(weight, rows, None, "none", [], "")
        return outputs if bias is None else outputs.add_(bias[:, None])
    return weight @ rows.T if bias is None else torch.addmm(bias[:, None], weight, rows.T)


class Linear(nn.Linear):
    def forward(self, input: Tensor) -> Tensor:
        return layer(input, self.weight, self.bias)


class _Layer(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, inputs: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
        ctx.save_for_backward(inputs if ctx.needs_input_grad[1] else None, weight)
        return _by_onednn(inputs, weight, bias).detach()  # a view could not be changed in place

    @staticmethod
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, weight), (of_inputs, of_weight, of_bias) = ctx.saved_tensors, ctx.needs_input_grad
        d_weight = None
        if of_weight:  # the wider factor goes second, as in `weight_gradient`
            left, right = in_tiles(outer).T, in_tiles(inputs).T
            d_weight = layer(right, left, least=0).T if len(left) > 4 * len(right) else layer(left, right, least=0)
        return layer(outer, weight.T, least=0) if of_inputs else None, d_weight, outer.sum(0) if of_bias else None
