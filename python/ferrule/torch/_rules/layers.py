"""Layers that have a decomposition, but are traced and run faster as one op."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import ferrule.functional as F
from ferrule._ops.creation import diagonals
from ferrule._ops.elementwise import apply
from ferrule._ops.reductions import peak
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.torch._rules.reductions import axes_of
from ferrule.torch._rules.table import Call, require, rule


@rule("_softmax.default")
def softmax(call: Call, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return F.softmax(call.operand(x), axes_of(x, dim))


@rule("_log_softmax.default")
def log_softmax(call: Call, x: Tensor, dim: int, half_to_float: bool) -> Tensor:
    return F.log_softmax(call.operand(x), axes_of(x, dim))


@rule("native_layer_norm.default")
def layer_norm(
    call: Call,
    x: Tensor,
    shape: Sequence[object],
    weight: Tensor | None,
    bias: Tensor | None,
    eps: float,
) -> list[Tensor]:
    x, axes = call.operand(x), range(x.ndim - len(shape), x.ndim)
    mean = F.mean(x, axes, keepdims=True)
    centred = x - mean
    scale = apply("rsqrt", F.mean(centred * centred, axes, keepdims=True) + eps)
    result = centred * scale if weight is None else centred * scale * weight
    return [result if bias is None else result + bias, mean, scale]


@rule("_native_batch_norm_legit_no_training.default")
def batch_norm(
    call: Call,
    x: Tensor,
    weight: Tensor | None,
    bias: Tensor | None,
    mean: Tensor,
    variance: Tensor,
    momentum: float,
    eps: float,
) -> list[Tensor]:
    def spread(channels: Tensor) -> Tensor:
        return channels.reshape(x.shape[1], *[1] * (x.ndim - 2))

    inverse = apply("rsqrt", call.operand(variance, F.result_type(variance, "float32")) + eps)
    result = (call.operand(x) - spread(mean)) * spread(
        inverse if weight is None else inverse * weight
    )
    result = result if bias is None else result + spread(bias)
    # Only some devices keep the statistics for a backward pass.
    return [result, *([call.operand(0)] * 2 if 0 in call.results[1].shape else [mean, inverse])]


@rule("_cdist_forward.default")
def distances(call: Call, x: Tensor, y: Tensor, p: float, mode: object) -> Tensor:
    gaps = abs(x[..., None, :] - y[..., None, :, :])
    if p == math.inf:
        return apply("maximum", peak(gaps, -1)[..., 0], 0)
    return F.sum(gaps != 0, -1) if p == 0 else F.sum(gaps**p, -1) ** (1 / p)


class _Attention:
    """Query heads are in groups, [batch, key heads, group, queries, width], so that the keys and
    values that a group shares are broadcast."""

    def __init__(self, call: Call, query: Tensor, key: Tensor, value: Tensor, scale: Any) -> None:
        require(query.ndim == 4, f"a query of rank {query.ndim}")
        self.call, self.heads = call, (key.shape[1], query.shape[1] // key.shape[1])
        self.query = self.grouped(query)
        self.key, self.value = (call.operand(x)[:, :, None] for x in (key, value))
        self.scale = apply("rsqrt", query.shape[-1]) if scale is None else scale

    def grouped(self, x: Tensor) -> Tensor:
        heads = (1, 1) if x.shape[1] == 1 else self.heads
        return self.call.operand(x, F.result_type(x, "float32")).reshape(
            x.shape[0], *heads, *x.shape[2:]
        )

    def scores(self, mask: Tensor | None, is_causal: bool) -> Tensor:
        scores = (self.query @ self.key.mT) * self.scale
        if mask is not None:
            require(mask.dtype is not DType.bool, "a bool mask")
            scores += self.grouped(F.expand_dims(mask, range(4 - mask.ndim)))
        if is_causal:
            visible = diagonals(scores.shape[-2], scores.shape[-1], scores.device) <= 0
            scores = apply("where", visible, scores, -math.inf)
        return scores


@rule("_scaled_dot_product_flash_attention_for_cpu.default")
def attention(
    call: Call,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    dropout_p: float = 0,
    is_causal: bool = False,
    *,
    attn_mask: Tensor | None = None,
    scale: Any = None,
) -> list[Tensor]:
    require(dropout_p == 0, "dropout")
    heads = _Attention(call, query, key, value, scale)
    scores = heads.scores(attn_mask, is_causal)
    # A query that sees no key gives zeros.
    highest = peak(scores, -1)
    highest = apply("where", highest == -math.inf, 0, highest)
    weights = apply("exp", scores - highest)
    total = F.sum(weights, -1, keepdims=True)
    total = apply("where", total == 0, 1, total)
    result = (weights * (1 / total)) @ heads.value
    return [result.reshape(call.shape), (highest + apply("log", total)).reshape(query.shape[:3])]


@rule("_scaled_dot_product_flash_attention_for_cpu_backward.default")
def attention_backward(
    call: Call,
    gradient: Tensor,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    result: Tensor,
    logsumexp: Tensor,
    dropout_p: float,
    is_causal: bool,
    *,
    attn_mask: Tensor | None = None,
    scale: Any = None,
) -> list[Tensor]:
    heads = _Attention(call, query, key, value, scale)
    gradient = heads.grouped(gradient)
    weights = apply("exp", heads.scores(attn_mask, is_causal) - heads.grouped(logsumexp)[..., None])
    expected = F.sum(gradient * heads.grouped(result), -1, keepdims=True)
    of_scores = weights * (gradient @ heads.value.mT - expected) * heads.scale
    return [
        (of_scores @ heads.key).reshape(query.shape),
        F.sum(of_scores.mT @ heads.query, 2),
        F.sum(weights.mT @ gradient, 2),
    ]
