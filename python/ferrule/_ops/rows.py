"""Compositions that normalise along rows. Each computes in float32 at least, and rounds once."""

from __future__ import annotations

import math

from ferrule._ops.creation import diagonals
from ferrule._ops.elementwise import apply
from ferrule._ops.operation import VALUE, Axes, cast, operation, resolve_axes, widened
from ferrule._ops.reductions import mean, peak, sum
from ferrule._ops.shapes import squeeze
from ferrule._source import located
from ferrule._tensor import Tensor, TensorLike
from ferrule._trace import as_tensor
from ferrule.dtype import DType
from ferrule.errors import ShapeError


def _finite_peak(x: Tensor, axis: Axes) -> Tensor:
    """What to subtract before exp, where a row of -inf must not give NaN."""
    highest = peak(x, axis)
    return apply("where", apply("isinf", highest), 0, highest)


@operation(x=VALUE)
def softmax(x: TensorLike, /, axis: Axes = -1) -> Tensor:
    """Turn scores into weights that sum to one along `axis`.

    >>> softmax([3.0, 3.0]).tolist()
    [0.5, 0.5]
    """
    (wide,), dtype = widened(x)
    axes = resolve_axes("softmax", axis, wide.ndim)
    # Shifting by the maximum keeps exp from overflowing.
    weights = apply("exp", wide - peak(wide, axes))
    return cast(weights * (1 / sum(weights, axes, keepdims=True)), dtype)


@operation(x=VALUE)
def log_softmax(x: TensorLike, /, axis: Axes = -1) -> Tensor:
    """The logarithm of `softmax`, accurate where that underflows."""
    (wide,), dtype = widened(x)
    axes = resolve_axes("log_softmax", axis, wide.ndim)
    shifted = wide - peak(wide, axes)
    return cast(shifted - apply("log", sum(apply("exp", shifted), axes, keepdims=True)), dtype)


@operation(x=VALUE)
def logsumexp(x: TensorLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """log(sum(exp(x))), without overflow."""
    (wide,), dtype = widened(x)
    axes = resolve_axes("logsumexp", axis, wide.ndim)
    shift = _finite_peak(wide, axes)
    result = shift + apply("log", sum(apply("exp", wide - shift), axes, keepdims=True))
    return cast(result if keepdims else squeeze(result, axes), dtype)


@operation(x=VALUE, weight=VALUE, bias=VALUE, eps=VALUE)
def layer_norm(
    x: TensorLike,
    /,
    weight: TensorLike | None = None,
    bias: TensorLike | None = None,
    eps: float = 1e-5,
    *,
    axis: Axes = -1,
) -> Tensor:
    """Give each row mean 0 and variance 1, then scale and shift it. The dtype is that of `x`."""
    (wide,), dtype = widened(x)
    axes = resolve_axes("layer_norm", axis, wide.ndim)
    centred = wide - mean(wide, axes, keepdims=True)
    result = centred * apply("rsqrt", mean(centred * centred, axes, keepdims=True) + eps)
    if weight is not None:
        result = result * weight
    return cast(result if bias is None else result + bias, dtype)


@operation(query=VALUE, key=VALUE, value=VALUE, attn_mask=VALUE, scale=VALUE)
def scaled_dot_product_attention(
    query: TensorLike,
    key: TensorLike,
    value: TensorLike,
    attn_mask: TensorLike | None = None,
    *,
    is_causal: bool = False,
    scale: float | None = None,
) -> Tensor:
    """softmax(query @ key.mT * scale) @ value, where `scale` is 1 / sqrt(width) by default.

    A bool mask is true where a query may see a key; any other is added to the scores. With
    `is_causal`, query i sees keys 0 to i. A query that sees no key gives zeros.
    """
    (q, k, v), dtype = widened(query, key, value)
    if min(q.ndim, k.ndim, v.ndim) < 2:
        raise located(
            ShapeError,
            "scaled_dot_product_attention: query, key and value need at least two axes, but "
            f"have {q.ndim}, {k.ndim} and {v.ndim}",
        )
    scores = (q @ k.mT) * (apply("rsqrt", q.shape[-1]) if scale is None else scale)
    if attn_mask is not None:
        mask = as_tensor(attn_mask)
        is_bool = mask.dtype is DType.bool
        scores = apply("where", mask, scores, -math.inf) if is_bool else scores + mask
    if is_causal:
        visible = diagonals(q.shape[-2], k.shape[-2], q.device) <= 0
        scores = apply("where", visible, scores, -math.inf)
    weights = apply("exp", scores - _finite_peak(scores, -1))
    total = sum(weights, -1, keepdims=True)
    return cast((weights / apply("where", total == 0, 1, total)) @ v, dtype)
