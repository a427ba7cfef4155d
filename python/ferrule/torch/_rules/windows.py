"""Convolution and pooling, and their gradients."""

from __future__ import annotations

import math
import re
from collections.abc import Sequence
from typing import Any

import ferrule.functional as F
from ferrule._dim import Size, lesser
from ferrule._ops.elementwise import apply
from ferrule._tensor import Tensor
from ferrule.torch._rules.table import Call, require, rule

Ints = Sequence[int]


def _for_each(call: Call, count: int, values: int | Ints) -> list[int]:
    listed = [values] if isinstance(values, int) else list(map(call.fixed, values))
    return listed * count if len(listed) == 1 else listed


def _geometry(
    call: Call, count: int, stride: Ints, padding: Ints, dilation: Ints
) -> dict[str, Any]:
    given = {"stride": stride, "padding": padding, "dilation": dilation}
    return {name: _for_each(call, count, values) for name, values in given.items()}


def _spread_back(
    gradient: Tensor, weight: Tensor, sizes: Sequence[Size], groups: int, **geometry: Any
) -> Tensor:
    """The gradient of a convolution's input, which had `sizes`."""
    steps = geometry["stride"], geometry["padding"], geometry["dilation"]
    unread = [
        size + 2 * padding - ((count - 1) * stride + (window - 1) * dilation + 1)
        for size, count, window, stride, padding, dilation in zip(
            sizes, gradient.shape[2:], weight.shape[2:], *steps, strict=True
        )
    ]
    return F.conv_transpose(gradient, weight, output_padding=unread, groups=groups, **geometry)


@rule("convolution.default")
def convolution(
    call: Call,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
) -> Tensor:
    geometry, groups = _geometry(call, x.ndim - 2, stride, padding, dilation), call.fixed(groups)
    if not transposed:
        return F.conv(x, weight, bias, groups=groups, **geometry)
    extra = _for_each(call, x.ndim - 2, output_padding)
    return F.conv_transpose(x, weight, bias, output_padding=extra, groups=groups, **geometry)


@rule("convolution_backward.default")
def convolution_backward(
    call: Call,
    gradient: Tensor,
    x: Tensor,
    weight: Tensor,
    bias_sizes: object,
    stride: Ints,
    padding: Ints,
    dilation: Ints,
    transposed: bool,
    output_padding: Ints,
    groups: int,
    wanted: Sequence[bool],
) -> list[Tensor]:
    geometry, groups = _geometry(call, x.ndim - 2, stride, padding, dilation), call.fixed(groups)
    if transposed:
        # With a dilation, the output padding may leave room for windows that had no input.
        extra = _for_each(call, x.ndim - 2, output_padding)
        padded = F.pad(gradient, [(0, 0), (0, 0), *((p, p) for p in geometry["padding"])])
        key = [slice(size - cut) for size, cut in zip(padded.shape[2:], extra, strict=True)]
        geometry["padding"], pair = 0, (padded[(..., *key)], x)
        of_input = F.conv(pair[0], weight, groups=groups, **geometry)
    else:
        pair = x, gradient
        of_input = _spread_back(gradient, weight, x.shape[2:], groups, **geometry)
    of_weight = F.conv_weight_gradient(*pair, weight.shape[2:], groups=groups, **geometry)
    return [of_input, of_weight, F.sum(gradient, (0, *range(2, x.ndim)))]


def _pooled_rank(call: Call) -> int:
    return int(re.findall(r"(\d)d", str(call.node.target))[0])


def _pool_geometry(
    call: Call, window: Ints, stride: Ints, padding: int | Ints, dilation: int | Ints = 1
) -> list[Any]:
    given = window, stride or window, padding, dilation
    return [_for_each(call, _pooled_rank(call), values) for values in given]


@rule("max_pool2d_with_indices.default max_pool3d_with_indices.default")
def max_pool(
    call: Call,
    x: Tensor,
    window: Ints,
    stride: Ints = (),
    padding: int | Ints = 0,
    dilation: int | Ints = 1,
    ceil_mode: bool = False,
) -> list[Tensor]:
    geometry = _pool_geometry(call, window, stride, padding, dilation)
    return [pool(x, *geometry, ceil_mode=ceil_mode) for pool in (F.max_pool, F.argmax_pool)]


@rule("""max_pool2d_with_indices_backward.default max_pool3d_with_indices_backward.default
    adaptive_max_pool2d_backward.default adaptive_max_pool3d_backward.default""")
def max_pool_backward(call: Call, gradient: Tensor, x: Tensor, *rest: Any) -> Tensor:
    first = x.ndim - _pooled_rank(call)
    planes, count = math.prod(x.shape[:first]), math.prod(gradient.shape[first:])
    key = F.arange(planes, device=x.device)[:, None], rest[-1].reshape(planes, count)
    zeros = F.zeros((planes, math.prod(x.shape[first:])), x.dtype, x.device)
    return F.scatter_add(zeros, key, gradient.reshape(planes, count)).reshape(x.shape)


def _divisors(
    call: Call, x: Tensor, pooled: Tensor, geometry: list[Any], count_include_pad: bool
) -> Tensor:
    """How many elements each window of an average has."""
    divisors = call.operand(1)
    sizes = [each.shape[-_pooled_rank(call) :] for each in (x, pooled)]
    for size, count, window, stride, padding, _ in zip(*sizes, *geometry, strict=True):
        starts = F.arange(count, device=x.device) * stride - padding
        margin = padding if count_include_pad else 0
        own = apply("minimum", starts + window, size + margin) - apply("maximum", starts, -margin)
        divisors = divisors[..., None] * own
    return divisors


@rule("avg_pool2d.default avg_pool3d.default")
def avg_pool(
    call: Call,
    x: Tensor,
    window: Ints,
    stride: Ints = (),
    padding: int | Ints = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    require(x.dtype.is_float(), "integers")
    geometry = _pool_geometry(call, window, stride, padding)
    options = {"ceil_mode": ceil_mode, "count_include_pad": count_include_pad}
    means = F.avg_pool(call.operand(x), *geometry, **options)
    if divisor_override is None:
        return means
    return means * (_divisors(call, x, means, geometry, count_include_pad) / divisor_override)


@rule("avg_pool2d_backward.default avg_pool3d_backward.default")
def avg_pool_backward(
    call: Call,
    gradient: Tensor,
    x: Tensor,
    window: Ints,
    stride: Ints,
    padding: Ints,
    ceil_mode: bool,
    count_include_pad: bool,
    divisor_override: int | None,
) -> Tensor:
    geometry = _pool_geometry(call, window, stride, padding)
    divisors = divisor_override or _divisors(call, x, gradient, geometry, count_include_pad)
    first = x.ndim - _pooled_rank(call)
    shares = call.operand(gradient) / divisors
    planes = shares.reshape(math.prod(x.shape[:first]), 1, *shares.shape[first:])
    ones = F.ones((1, 1, *geometry[0]), shares.dtype, x.device)
    steps = _geometry(call, x.ndim - first, *geometry[1:])
    return _spread_back(planes, ones, x.shape[first:], 1, **steps).reshape(x.shape)


def _adaptive_windows(x: Tensor, counts: Sequence[Size]) -> list[tuple[Tensor, Tensor, Size]]:
    """For each pooled axis: where its windows start and end, and a bound on their length."""
    found = []
    for size, count in zip(x.shape[-len(counts) :], counts, strict=True):
        edges = F.arange(count, device=x.device) * size
        longest = size // count if size % count == 0 else lesser(size // count + 2, size)
        found.append((edges // count, (edges + (size + count - 1)) // count, longest))
    return found


def _adaptive_elements(x: Tensor, counts: Sequence[Size]) -> tuple[Tensor, Tensor, Tensor]:
    """[..., windows..., elements]: their positions in a plane, whether each exists, and their
    values. Short windows repeat their last element."""
    rank = len(counts)
    positions, exists = F.full((), 0, device=x.device), F.full((), True, device=x.device)
    for axis, (starts, ends, longest) in enumerate(_adaptive_windows(x, counts)):
        own = starts[:, None] + F.arange(longest, device=x.device)
        others = [each for each in range(2 * rank) if each % rank != axis]
        last = F.expand_dims(ends[:, None] - 1, others)
        own = F.expand_dims(own, others)
        positions = positions * x.shape[axis - rank] + apply("minimum", own, last)
        exists = exists & (own <= last)
    flat = (*counts, math.prod(positions.shape[rank:]))
    positions, exists = positions.reshape(flat), exists.reshape(flat)
    return positions, exists, _planes(x, rank)[..., positions]


def _planes(x: Tensor, rank: int) -> Tensor:
    return x.reshape(*x.shape[:-rank], math.prod(x.shape[-rank:]))


@rule("_adaptive_avg_pool2d.default _adaptive_avg_pool3d.default")
def adaptive_avg_pool(call: Call, x: Tensor, counts: Sequence[Size]) -> Tensor:
    _, exists, values = _adaptive_elements(call.operand(x), counts)
    return F.sum(apply("where", exists, values, 0), -1) / F.sum(exists, -1)


@rule("_adaptive_avg_pool2d_backward.default _adaptive_avg_pool3d_backward.default")
def adaptive_avg_pool_backward(call: Call, gradient: Tensor, x: Tensor) -> Tensor:
    rank = _pooled_rank(call)
    positions, exists, _ = _adaptive_elements(x, gradient.shape[-rank:])
    shares = apply("where", exists, (call.operand(gradient) / F.sum(exists, -1))[..., None], 0)
    zeros = F.zeros_like(_planes(x, rank), shares.dtype)
    return F.scatter_add(zeros, (..., positions), shares).reshape(x.shape)


@rule("adaptive_max_pool2d.default adaptive_max_pool3d.default")
def adaptive_max_pool(call: Call, x: Tensor, counts: Sequence[Size]) -> list[Tensor]:
    positions, _, values = _adaptive_elements(x, counts)
    chosen = F.argmax(values, -1, keepdims=True)
    where = F.take_along_axis(F.broadcast_to(positions, values.shape), chosen, -1)
    return [F.max(values, -1), where[..., 0]]
