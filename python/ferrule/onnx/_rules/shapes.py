"""Ops that make tensors, read their sizes or rearrange them."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

import ferrule.functional as F
from ferrule._dim import Dim, Size, greater, lesser
from ferrule._ops.shapes import axis_key
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.errors import FormatError
from ferrule.onnx._files import Array, dtype_of
from ferrule.onnx._rules.table import (
    Node,
    axis_of,
    common_size,
    only,
    require,
    require_equal,
    rule,
    with_size,
)
from ferrule.onnx._values import NeedsShapes, Value, packed


@rule("Constant", on_values=True)
def _constant(
    node: Node,
    *,
    value: Array | None = None,
    value_int: Any = None,
    value_ints: Any = None,
    value_float: Any = None,
    value_floats: Any = None,
) -> Value:
    if len(node.attributes) != 1:
        raise FormatError("it needs exactly one value")
    ((name, given),) = node.attributes.items()
    dtype = np.int64 if "int" in name else np.float32 if "float" in name else None
    return node.importer.constant(np.asarray(given, dtype), node.outputs[0])


def _sizes_value(sizes: Any, device: Any) -> Value:
    array = packed(sizes)
    entries = [F.full((), size, DType.int64, device) for size in array.ravel().tolist()]
    tensor = F.stack(entries) if entries else F.zeros(0, DType.int64, device)
    return Value(tensor.reshape(array.shape), array=array)


@rule("Shape", on_values=True)
def _shape(x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return _sizes_value(list(x.tensor.shape[start:end]), x.tensor.device)


@rule("Size", on_values=True)
def _size(x: Value) -> Value:
    return _sizes_value(x.tensor.size, x.tensor.device)


@rule("Identity", on_values=True)
def _identity(x: Value) -> Value:
    return x


@rule("ConstantOfShape", sizes="shape")
def _constant_of_shape(shape: list[Size], *, value: Array | None = None) -> Tensor:
    fill = np.float32(0) if value is None else value.reshape(())
    return F.broadcast_to(F.asarray(fill), shape)


@rule("EyeLike")
def _eye_like(x: Tensor, *, k: int, dtype: int | None = None) -> Tensor:
    rows, columns = x.shape
    return F.eye(rows, columns, k, x.dtype if dtype is None else dtype_of(dtype), x.device)


@rule("Range", sizes="start limit", numbers="delta")
def _range(node: Node, start: Any, limit: Any, delta: Any, *, stash_type: int = 1) -> Tensor:
    assert node.inputs[0] is not None
    dtype = node.inputs[0].tensor.dtype
    start, limit, delta = (
        float(only(x)) if dtype.is_float() else only(x) for x in (start, limit, delta)
    )
    return F.arange(start, limit, delta, dtype)


@rule("Reshape", sizes="shape")
def _reshape(x: Tensor, shape: list[Size], *, allowzero: int = 0) -> Tensor:
    return x.reshape([x.shape[i] if n == 0 and not allowzero else n for i, n in enumerate(shape)])


@rule("Flatten")
def _flatten(x: Tensor, *, axis: int) -> Tensor:
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@rule("Squeeze", numbers="axes")
def _squeeze(x: Tensor, axes: list[int] | None = None) -> Tensor:
    if not axes and any(isinstance(size, Dim) for size in x.shape):
        raise NeedsShapes
    return F.squeeze(x, axes or None)


@rule("Unsqueeze", numbers="axes")
def _unsqueeze(x: Tensor, axes: list[int]) -> Tensor:
    return F.expand_dims(x, axes)


@rule("Transpose")
def _transpose(x: Tensor, *, perm: list[int] | None = None) -> Tensor:
    return F.permute_dims(x, perm)


@rule("Expand", sizes="shape")
def _expand(x: Tensor, shape: list[Size]) -> Tensor:
    x = F.expand_dims(x, range(len(shape) - x.ndim))
    wanted = [*[1] * (x.ndim - len(shape)), *shape]
    sizes = [common_size(pair) for pair in zip(wanted, x.shape, strict=True)]
    for axis, size in enumerate(sizes):
        x = with_size(x, axis, size)
        if wanted[axis] != 1:
            require_equal(wanted[axis], size)
    return F.broadcast_to(x, sizes)


@rule("Tile", sizes="repeats")
def _tile(x: Tensor, repeats: list[Size]) -> Tensor:
    return F.tile(x, repeats)


@rule("Concat")
def _concat(*parts: Tensor, axis: int) -> Tensor:
    return F.concat(parts, axis)


@rule("Split", sizes="split")
def _split(
    node: Node, x: Tensor, split: list[Size] | None = None, *, axis: int, num_outputs: int = 0
) -> tuple[Tensor, ...]:
    if not split:
        count, size = num_outputs or len(node.outputs), x.shape[axis_of(axis, x.ndim)]
        each = (size + count - 1) // count
        split = [lesser(each, greater(size - index * each, 0)) for index in range(count)]
    return tuple(F.split(x, sizes=split, axis=axis))


def _padding_positions(size: Size, before: Size, after: Size, mode: str) -> Tensor:
    positions = F.arange(size + before + after) - before
    if mode == "edge":
        return F.clip(positions, 0, size - 1)
    if mode == "wrap":
        return positions % size
    require(mode == "reflect", f"the mode {mode!r}")
    return (size - 1) - abs(positions % greater(2 * (size - 1), 1) - (size - 1))


@rule("Pad", sizes="pads", numbers="axes")
def _pad(
    x: Tensor, pads: list[Size], fill: Tensor | None = None, axes: Any = None, *, mode: str
) -> Tensor:
    axes = range(x.ndim) if axes is None else [axis_of(axis, x.ndim) for axis in axes]
    widths: list[tuple[Size, Size]] = [(0, 0)] * x.ndim
    for axis, before, after in zip(axes, pads[: len(axes)], pads[len(axes) :], strict=True):
        # Negative padding crops.
        size = x.shape[axis]
        start, end = greater(-before, 0), greater(size - greater(-after, 0), 0)
        x = x[axis_key(axis, slice(start, end))]
        room = size + before + after - x.shape[axis]
        # What is cropped beyond the tensor comes off the other end's padding.
        crops = any(isinstance(each, int) and each < 0 for each in (before, after))
        low = lesser(greater(before, 0), room) if crops else greater(before, 0)
        widths[axis] = low, room - low
    if mode == "constant":
        has_fill = fill is not None and fill.size != 0
        return F.pad(
            x, widths, constant_values=fill.reshape(()) if fill is not None and has_fill else False
        )
    for axis, (before, after) in enumerate(widths):
        if (before, after) != (0, 0):
            x = F.take(x, _padding_positions(x.shape[axis], before, after, mode), axis)
    return x


@rule("DepthToSpace")
def _depth_to_space(x: Tensor, *, blocksize: int, mode: str) -> Tensor:
    batch, channels, height, width = x.shape
    depth, n = channels // blocksize**2, blocksize
    if mode == "DCR":
        x = x.reshape(batch, n, n, depth, height, width).transpose(0, 3, 4, 1, 5, 2)
    else:
        x = x.reshape(batch, depth, n, n, height, width).transpose(0, 1, 4, 2, 5, 3)
    return x.reshape(batch, depth, height * n, width * n)


@rule("SpaceToDepth")
def _space_to_depth(x: Tensor, *, blocksize: int, mode: str = "DCR") -> Tensor:
    batch, channels, height, width = x.shape
    rows, columns = height // blocksize, width // blocksize
    x = x.reshape(batch, channels, rows, blocksize, columns, blocksize)
    x = x.transpose((0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return x.reshape(batch, channels * blocksize**2, rows, columns)


@rule("Trilu")
def _triangle(x: Tensor, k: Tensor | None = None, *, upper: int) -> Tensor:
    offset: Any = 0 if k is None else k.reshape(())
    return (F.triu if upper else F.tril)(x, offset)
