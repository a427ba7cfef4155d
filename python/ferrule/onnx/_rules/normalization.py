"""Normalising layers. Each computes in float32 at least."""

from __future__ import annotations

import ferrule.functional as F
from ferrule._tensor import Tensor
from ferrule.onnx._files import dtype_of
from ferrule.onnx._rules.table import Node, along, axis_of, require, rule, wide


@rule("LayerNormalization")
def _layer_norm(
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int,
    epsilon: float,
    stash_type: int,
) -> tuple[Tensor, Tensor, Tensor]:
    axes, stash = range(axis_of(axis, x.ndim), x.ndim), dtype_of(stash_type)
    mean = F.mean(wide(x), axes, keepdims=True)
    inverse = F.rsqrt(F.var(wide(x), axes, keepdims=True) + epsilon)
    return (
        F.layer_norm(x, scale, bias, epsilon, axis=axes),
        mean.astype(stash),
        inverse.astype(stash),
    )


@rule("InstanceNormalization")
def _instance_norm(x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float) -> Tensor:
    scale, bias = along(scale, 1, x.ndim), along(bias, 1, x.ndim)
    return F.layer_norm(x, scale, bias, epsilon, axis=range(2, x.ndim))


@rule("BatchNormalization")
def _batch_norm(
    node: Node,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float,
    momentum: float,
    training_mode: int = 0,
) -> tuple[Tensor, ...]:
    require(training_mode or not node.wants(1), "training outputs before opset 14")
    channel, running = min(1, x.ndim - 1), []
    if training_mode:
        axes = [axis for axis in range(x.ndim) if axis != channel]
        pairs = [(mean, F.mean(wide(x), axes)), (variance, F.var(wide(x), axes))]
        running = [(old * momentum + new * (1 - momentum)).astype(old.dtype) for old, new in pairs]
        (_, mean), (_, variance) = pairs
    factor = wide(scale) * F.rsqrt(wide(variance) + epsilon)
    mean, factor, bias = (along(each, channel, x.ndim) for each in (mean, factor, bias))
    return ((wide(x) - mean) * factor + bias).astype(x.dtype), *running


@rule("LpNormalization")
def _lp_norm(x: Tensor, *, axis: int, p: int) -> Tensor:
    norm = F.sum(abs(wide(x)) ** p, axis, keepdims=True) ** (1 / p)
    return F.where(norm == 0, 0, wide(x) / norm).astype(x.dtype)


@rule("LRN")
def _local_response_norm(x: Tensor, *, size: int, alpha: float, beta: float, bias: float) -> Tensor:
    ends = (size - 1) // 2, size // 2
    squares = F.sliding_window_view(F.square(wide(x)), size, 1, padding=[ends])
    return (wide(x) / (bias + alpha / size * squares.sum(-1)) ** beta).astype(x.dtype)
