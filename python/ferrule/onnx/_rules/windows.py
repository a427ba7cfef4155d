"""Convolution and pooling."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import ferrule.functional as F
from ferrule._dim import Size, greater
from ferrule._tensor import Tensor
from ferrule.onnx._rules.table import Node, along, require, rule, wide

_Ints = Sequence[int] | None


class Windows(NamedTuple):
    shape: Sequence[Size]
    strides: Sequence[int]
    padding: Sequence[tuple[Size, Size]]
    dilations: Sequence[int]

    def span(self, axis: int) -> Size:
        return (self.shape[axis] - 1) * self.dilations[axis] + 1


def _halves(total: Size, *, upper: bool) -> tuple[Size, Size]:
    half = total // 2
    return (half, total - half) if upper else (total - half, half)


def _given_windows(node: Node, shape: Sequence[Size]) -> Windows:
    rank, given = len(shape), node.attributes
    pads = given.get("pads") if given.get("auto_pad", "NOTSET") == "NOTSET" else None
    pads = pads or [0] * 2 * rank
    padding = list(zip(pads[:rank], pads[rank:], strict=True))
    return Windows(
        shape, given.get("strides") or [1] * rank, padding, given.get("dilations") or [1] * rank
    )


def windows_of(node: Node, x: Tensor, shape: Sequence[Size]) -> Windows:
    """From the attributes that convolutions and pools share."""
    windows, mode = _given_windows(node, shape), node.attributes["auto_pad"]
    if not mode.startswith("SAME"):
        return windows
    padding = []
    for axis, (size, stride) in enumerate(zip(x.shape[2:], windows.strides, strict=True)):
        total = greater((size - 1) // stride * stride + windows.span(axis) - size, 0)
        padding.append(_halves(total, upper=mode == "SAME_UPPER"))
    return windows._replace(padding=padding)


# Rules read these from the node.
GEOMETRY = "auto_pad dilations kernel_shape pads strides"


def convolve(node: Node, x: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    _, strides, padding, dilations = windows_of(node, x, weight.shape[2:])
    return F.conv(x, weight, bias, strides, padding, dilations, node.attributes["group"])


@rule("Conv", reads=f"{GEOMETRY} group")
def _conv(node: Node, x: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    return convolve(node, x, weight, bias)


@rule("ConvTranspose", reads=GEOMETRY)
def _conv_transpose(
    node: Node,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    group: int,
    output_padding: _Ints = None,
    output_shape: Sequence[Size] | None = None,
) -> Tensor:
    windows, mode = _given_windows(node, weight.shape[2:]), node.attributes["auto_pad"]
    sizes, padding = x.shape[2:], list(windows.padding)
    extra: list[Size] = list(output_padding or [0] * len(sizes))
    if not output_shape and mode.startswith("SAME"):
        output_shape = [size * stride for size, stride in zip(sizes, windows.strides, strict=True)]
    for axis, wanted in enumerate(output_shape[-len(sizes) :] if output_shape else ()):
        total = (
            (sizes[axis] - 1) * windows.strides[axis] + extra[axis] + windows.span(axis) - wanted
        )
        padding[axis] = _halves(greater(total, 0), upper=mode == "SAME_UPPER")
        extra[axis] += greater(-total, 0)
    return F.conv_transpose(
        x, weight, bias, windows.strides, padding, extra, group, windows.dilations
    )


def _pooling(node: Node, x: Tensor) -> tuple[Windows, bool]:
    """The windows, and whether the last may run past the end."""
    given = node.attributes
    is_ceiled = bool(given.get("ceil_mode")) and given["auto_pad"] == "NOTSET"
    return windows_of(node, x, given["kernel_shape"]), is_ceiled


@rule("MaxPool", reads=f"{GEOMETRY} ceil_mode")
def _max_pool(node: Node, x: Tensor, *, storage_order: int) -> tuple[Tensor, ...]:
    windows, ceil_mode = _pooling(node, x)
    pooled = F.max_pool(x, *windows, ceil_mode=ceil_mode)
    if not node.wants(1):
        return (pooled,)
    positions, sizes = F.argmax_pool(x, *windows, ceil_mode=ceil_mode), x.shape[2:]
    if storage_order:
        rest, positions = positions, F.zeros_like(positions)
        for size in reversed(sizes):
            rest, positions = rest // size, positions * size + rest % size
    planes = F.arange(x.shape[0] * x.shape[1], device=x.device) * math.prod(sizes)
    return pooled, positions + planes.reshape(*x.shape[:2], *[1] * len(sizes))


@rule("AveragePool", reads=f"{GEOMETRY} ceil_mode")
def _average_pool(node: Node, x: Tensor, *, count_include_pad: int) -> Tensor:
    windows, ceil_mode = _pooling(node, x)
    # Whether what lies past the padding counts: PyTorch says no, and has no dilations; for those,
    # ONNX's reference and ONNX Runtime disagree.
    is_disputed = ceil_mode and count_include_pad and set(windows.dilations) != {1}
    require(not is_disputed, "dilations, ceil_mode and count_include_pad together")
    return F.avg_pool(x, *windows, ceil_mode=ceil_mode, count_include_pad=bool(count_include_pad))


@rule("LpPool", reads=f"{GEOMETRY} ceil_mode")
def _lp_pool(node: Node, x: Tensor, *, p: int) -> Tensor:
    windows, ceil_mode = _pooling(node, x)
    counts = F.max_pool(x, *windows, ceil_mode=ceil_mode).shape[2:]
    padding = [
        (before, greater((count - 1) * stride + windows.span(axis) - size - before, 0))
        for axis, ((before, _), count, stride, size) in enumerate(
            zip(windows.padding, counts, windows.strides, x.shape[2:], strict=True)
        )
    ]
    means = F.avg_pool(abs(wide(x)) ** p, *windows._replace(padding=padding))
    return ((means * math.prod(windows.shape)) ** (1 / p)).astype(x.dtype)


@rule("GlobalAveragePool GlobalMaxPool GlobalLpPool")
def _global_pool(node: Node, x: Tensor, *, p: int = 2) -> Tensor:
    axes = range(2, x.ndim)
    if node.op == "GlobalLpPool":
        # Scaled, so that the powers cannot overflow.
        top = F.max(abs(wide(x)), axes, keepdims=True)
        top = F.where(F.isfinite(top) & (top > 0), top, 1)
        return (F.sum((abs(wide(x)) / top) ** p, axes, keepdims=True) ** (1 / p) * top).astype(
            x.dtype
        )
    return (F.max if node.op == "GlobalMaxPool" else F.mean)(x, axes, keepdims=True)


@rule("MaxUnpool", sizes="output_shape", reads="kernel_shape pads strides")
def _max_unpool(node: Node, x: Tensor, positions: Tensor, output_shape: Any = None) -> Tensor:
    windows = _given_windows(node, node.attributes["kernel_shape"])
    shape = [*x.shape[:2]]
    for axis, (before, after) in enumerate(windows.padding):
        shape.append(
            (x.shape[2 + axis] - 1) * windows.strides[axis] + windows.span(axis) - before - after
        )
    shape = output_shape or shape
    zeros = F.zeros(math.prod(shape), x.dtype, x.device)
    return F.scatter(zeros, positions.ravel(), x.ravel()).reshape(shape)


@rule("Col2Im", sizes="image_shape", numbers="block_shape", reads="dilations pads strides")
def _columns_to_image(node: Node, x: Tensor, image_shape: list[Size], block_shape: Any) -> Tensor:
    windows, rank = _given_windows(node, block_shape), len(block_shape)
    planes = x.shape[0], x.shape[1] // math.prod(block_shape)
    key, counts, padded, inside = [], [], [], []
    for axis, (size, (before, after)) in enumerate(zip(image_shape, windows.padding, strict=True)):
        padded.append(size + before + after)
        inside.append(slice(before, before + size))
        counts.append((padded[-1] - windows.span(axis)) // windows.strides[axis] + 1)
        within = along(F.arange(block_shape[axis]) * windows.dilations[axis], axis, 2 * rank)
        key.append(
            within + along(F.arange(counts[-1]) * windows.strides[axis], rank + axis, 2 * rank)
        )
    blocks = x.reshape(*planes, *block_shape, *counts)
    image = F.scatter_add(F.zeros((*planes, *padded), x.dtype, x.device), (..., *key), blocks)
    return image[(..., *inside)]
