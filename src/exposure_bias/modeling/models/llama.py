"""A layer of Llama or its relatives. It has the library's weights, but takes far fewer operations.

Queries, keys and values come from one product, and so do both halves of the gated feed-forward layer.
"""

from collections.abc import Iterable
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.autograd.function import once_differentiable

from exposure_bias.modeling.kernels.projection import Projection, Reduced, in_one_block, joined, move_into_one_block
from exposure_bias.modeling.models.dropout import without_dropout
from exposure_bias.modeling.models.layers import projection_of
from exposure_bias.modeling.models.packed_attention import attention

FAMILY = ("llama", "mistral", "qwen2", "qwen3", "smollm3")  # the tests compare each with the library's layers


def is_relative(config: Any) -> bool:
    return config.model_type in FAMILY and config.hidden_act == "silu"


def lay_out(body: Any, weights: Iterable[Tensor]) -> None:
    """Put those of its weights together that a block joins, unless they are already.

    All other `weights` move too. They may be mapped from one file, which stays in memory while any of it is used.
    """
    if not all(map(in_one_block, _weights_to_join(body.layers[0]))):
        groups = [group for layer in body.layers for group in _weights_to_join(layer)]
        together = {weight for group in groups for weight in group}
        for group in groups + [[weight] for weight in weights if weight not in together]:
            move_into_one_block(group)


@torch.no_grad()
def agrees(body: Any) -> bool:
    """Whether blocks give what its layers give. They would not with an option that they do not know."""
    states = body.get_input_embeddings().weight[None, :4]
    options = {
        "position_embeddings": body.rotary_emb(states, torch.arange(states.shape[1], device=states.device)[None]),
        "attend": lambda attention, *tensors: attention(*tensors, None),
    }
    with without_dropout(body), torch.autocast(states.device.type, enabled=False):
        for layer in body.layers:
            found, states = Block(layer)(states, **options), type(layer).forward(layer, states, **options)
            if (found - states).norm() > 1e-4 * states.norm():
                return False
    return True


def _to_join(layer: Any) -> list[list[nn.Module]]:
    own, mlp = layer.self_attn, layer.mlp
    return [[own.q_proj, own.k_proj, own.v_proj], [mlp.gate_proj, mlp.up_proj]]


def _weights_to_join(layer: Any) -> list[list[Tensor]]:
    return [[projection_of(part).weight for part in parts] for parts in _to_join(layer)]


class Block:
    """It is valid until the layer's weights change."""

    def __init__(self, layer: Any, in_bfloat16: bool = False):
        def projection(*parts: nn.Module) -> Projection | Reduced:
            whole = joined(list(map(projection_of, parts))) if len(parts) > 1 else projection_of(parts[0])
            return whole.in_bfloat16() if in_bfloat16 else whole

        own, config = layer.self_attn, layer.self_attn.config
        self._attention = own
        self._heads = config.num_attention_heads, config.num_key_value_heads
        self._head_norms = (own.q_norm, own.k_norm) if config.model_type == "qwen3" else None
        self._is_rotary = config.model_type != "smollm3" or own.use_rope
        self._norms, self._eps = (
            (layer.input_layernorm.weight, layer.post_attention_layernorm.weight),
            config.rms_norm_eps,
        )
        self._to_heads, self._widen = (projection(*parts) for parts in _to_join(layer))
        self._from_heads, self._narrow = projection(own.o_proj), projection(layer.mlp.down_proj)

    def __call__(self, states: Tensor, position_embeddings: tuple[Tensor, Tensor], attend: Any, **_: Any) -> Tensor:
        """As the library calls a layer, with states [B, T, D]."""
        own, tokens = self._attention, states.flatten(0, 1)
        heads = self._to_heads(self._normed(tokens, 0)).view(*states.shape[:2], -1, own.head_dim)
        rate = own.attention_dropout if own.training else 0.0
        answers, _weights = attention(
            own, *self._apart(heads, *position_embeddings), attend=attend, dropout=rate, scaling=own.scaling
        )
        tokens = tokens + self._from_heads(answers.reshape(len(tokens), -1), by_columns=True)
        inner = _Gated.apply(self._widen(self._normed(tokens, 1), by_columns=True))
        tokens = tokens + self._narrow(inner, by_columns=True)
        return tokens.view(states.shape)

    def _normed(self, tokens: Tensor, number: int) -> Tensor:
        if not tokens.is_cpu:  # PyTorch has one kernel for it there
            return nn.functional.rms_norm(tokens, tokens.shape[1:], self._norms[number], self._eps)
        return _RMSNorm.apply(tokens, self._norms[number], self._eps)

    def _apart(self, heads: Tensor, cos: Tensor, sin: Tensor) -> list[Tensor]:
        """From [B, T, all heads, size] to the queries, keys and values, each [B, heads, T, size]."""
        placed, values = heads.split([sum(self._heads), self._heads[1]], 2)
        if self._head_norms:
            parts = zip(self._head_norms, placed.split(self._heads, 2), strict=True)
            placed = torch.cat([norm(part) for norm, part in parts], 2)
        if self._is_rotary:
            cos, sin = (each.view(*each.shape[:2], 1, 2, -1) for each in (cos, sin))
            pairs = placed.unflatten(3, (2, -1))
            placed = torch.addcmul(pairs * cos, pairs.roll(1, 3), sin * _signs(sin.device)).flatten(3)
        return [each.transpose(1, 2) for each in (*placed.split(self._heads, 2), values)]


@cache
def _signs(device: torch.device) -> Tensor:
    with torch.inference_mode(False):
        return torch.tensor([[-1.0], [1.0]], device=device)


class _Gated(torch.autograd.Function):
    """SiLU of the first half of each row, times the second half. It keeps its input alone."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor) -> Tensor:
        ctx.save_for_backward(rows)
        gate, values = rows.chunk(2, 1)
        return nn.functional.silu(gate).mul_(values)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor) -> Tensor:
        (rows,) = ctx.saved_tensors
        gradient = torch.empty_like(rows)
        (gate, values), (of_gate, of_values) = rows.chunk(2, 1), gradient.chunk(2, 1)
        sigmoid = gate.sigmoid()
        passed = torch.mul(sigmoid, outer, out=of_gate)
        torch.mul(passed, gate, out=of_values)
        passed.addcmul_(of_values, sigmoid.sub_(1), value=-1).mul_(values)  # silu' = s + gs(1 - s)
        return gradient


class _RMSNorm(torch.autograd.Function):
    """It keeps its input alone, and takes half of autograd's passes."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, weight: Tensor, eps: float) -> Tensor:
        scale = rows.square().mean(1, keepdim=True).add_(eps).rsqrt_()
        ctx.save_for_backward(rows, weight, scale)
        return (rows * scale).mul_(weight)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, outer: Tensor) -> tuple[Tensor, Tensor | None, None]:
        rows, weight, scale = ctx.saved_tensors
        scaled = outer * scale
        along = scaled * rows
        of_weight = along.sum(0) if ctx.needs_input_grad[1] else None
        share = (along @ weight)[:, None] * scale.square()
        return scaled.mul_(weight).addcmul_(rows, share, value=-1 / len(weight)), of_weight, None
