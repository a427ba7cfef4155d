"""Ops that rearrange elements."""

from __future__ import annotations

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from ferrule._dim import (
    Dim,
    ShapeLike,
    Size,
    SizeLike,
    as_shape,
    as_size,
    encode_shape,
    integer,
    is_listed,
    need_numbers,
    trip_count,
)
from ferrule._eager import all_ones, no_ones
from ferrule._ops.operation import (
    SIZES,
    VALUE,
    VALUES,
    Axes,
    encode_axes,
    operation,
    resolve_axes,
    resolve_axis,
)
from ferrule._source import located
from ferrule._tensor import Tensor, TensorLike
from ferrule._trace import as_tensor, building
from ferrule.errors import ArgumentError, ShapeError


def _view(source: TensorLike, value: int) -> Tensor:
    result = building().tensor(value)
    result._is_view = isinstance(source, Tensor) and bool(source._is_view or source._mutable_input)
    return result


@operation(x=VALUE, shape=SIZES)
def reshape(x: TensorLike, /, shape: ShapeLike) -> Tensor:
    """The same elements in row-major order. One size may be -1."""
    trace = building()
    return _view(x, trace.builder.reshape(trace.value(x), encode_shape(shape)))


@operation(x=VALUE)
def ravel(x: TensorLike, /) -> Tensor:
    """The elements as a vector."""
    return reshape(x, -1)


@operation(x=VALUE, shape=SIZES, literal_ones=all_ones)
def broadcast_to(x: TensorLike, /, shape: ShapeLike) -> Tensor:
    """Repeat along new leading axes, and along those of size 1."""
    trace = building()
    return _view(x, trace.builder.broadcast(trace.value(x), encode_shape(shape)))


@operation(x=VALUE)
def permute_dims(x: TensorLike, /, axes: Sequence[int] | None = None) -> Tensor:
    """Axis i of the result is `axes[i]` of `x`. Without `axes`, they are reversed."""
    trace = building()
    order = None if axes is None else encode_axes(axes)
    return _view(x, trace.builder.transpose(trace.value(x), order))


@operation(x=VALUE)
def swapaxes(x: TensorLike, /, axis1: int, axis2: int) -> Tensor:
    """Exchange two axes."""
    x = as_tensor(x)
    first, second = resolve_axes("swapaxes", (axis1, axis2), x.ndim)
    return permute_dims(x, [{first: second, second: first}.get(a, a) for a in range(x.ndim)])


def matrix_transpose(x: TensorLike, /) -> Tensor:
    """Exchange the last two axes."""
    return swapaxes(x, -2, -1)


@operation(x=VALUE)
def moveaxis(x: TensorLike, /, source: Axes, destination: Axes) -> Tensor:
    """Move some axes to new positions. The others keep their order."""
    x = as_tensor(x)
    origins = resolve_axes("moveaxis", source, x.ndim)
    places = resolve_axes("moveaxis", destination, x.ndim)
    if not len(origins) == len(places) == len(set(origins)) == len(set(places)):
        raise located(ShapeError, f"moveaxis: {source} and {destination} do not pair up")
    moved = dict(zip(places, origins, strict=True))
    rest = (axis for axis in range(x.ndim) if axis not in origins)
    return permute_dims(x, [moved[a] if a in moved else next(rest) for a in range(x.ndim)])


@operation(x=VALUE, literal_ones=all_ones)
def squeeze(x: TensorLike, /, axis: Axes | None = None) -> Tensor:
    """Remove axes of size 1: those given, or all whose size is known to be 1."""
    trace, x = building(), as_tensor(x)
    # Under jit a symbol may stand for 1, and then the rank depends on it.
    may_hide_one = trace.can_fix_sizes and any(isinstance(size, Dim) for size in x.shape)
    if axis is None and may_hide_one:
        need_numbers(*x.shape)
    return _view(x, trace.builder.squeeze(x._value, None if axis is None else encode_axes(axis)))


@operation(x=VALUE)
def expand_dims(x: TensorLike, /, axis: Axes = 0) -> Tensor:
    """Add axes of size 1 at these positions of the result."""
    trace = building()
    return _view(x, trace.builder.expand_dims(trace.value(x), encode_axes(axis)))


@operation(tensors=VALUES, literal_ones=no_ones)
def concat(tensors: Sequence[TensorLike], /, axis: int | None = 0) -> Tensor:
    """Join along an axis; with None, join the flattened tensors."""
    trace = building()
    if axis is None:
        tensors, axis = [ravel(x) for x in tensors], 0
    return trace.tensor(trace.builder.concat(trace.values(tensors), integer(axis, "an axis")))


@operation(tensors=VALUES, literal_ones=no_ones)
def stack(tensors: Sequence[TensorLike], /, axis: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis."""
    return concat([expand_dims(x, integer(axis, "an axis")) for x in tensors], axis)


def axis_key(axis: int, index: object) -> tuple[object, ...]:
    """The key that indexes one axis, counted from 0."""
    return (*[slice(None)] * axis, index)


@operation(x=VALUE)
def unstack(x: TensorLike, /, axis: int = 0) -> tuple[Tensor, ...]:
    """A tensor for each position along an axis of known size."""
    x = as_tensor(x)
    axis = resolve_axis("unstack", axis, x.ndim)
    return tuple(x[axis_key(axis, position)] for position in range(trip_count(x.shape[axis], axis)))


@operation(x=VALUE, sizes=SIZES)
def _split(x: TensorLike, axis: int, count: int, sizes: ShapeLike | None) -> list[Tensor]:
    trace = building()
    sections = count if sizes is None else encode_shape(sizes)
    parts = trace.builder.split(trace.value(x), integer(axis, "an axis"), sections)
    return [_view(x, part) for part in parts]


@operation(x=VALUE, positions=SIZES)
def _split_at(x: TensorLike, axis: int, positions: ShapeLike) -> list[Tensor]:
    x = as_tensor(x)
    axis = resolve_axis("split", axis, x.ndim)
    bounds = itertools.pairwise([None, *as_shape(positions), None])
    return [x[axis_key(axis, slice(start, stop))] for start, stop in bounds]


def split(
    x: TensorLike,
    /,
    indices_or_sections: int | Sequence[SizeLike] | None = None,
    axis: int = 0,
    *,
    sizes: Sequence[SizeLike] | None = None,
) -> list[Tensor]:
    """Cut into a number of equal parts, or at a list of positions, or into parts of `sizes`.

    One of `sizes` may be -1.
    """
    if (indices_or_sections is None) == (sizes is None):
        raise located(ArgumentError, "split: give a count, a list of positions, or sizes")
    if indices_or_sections is None:
        return _split(x, axis, 0, sizes)
    if is_listed(indices_or_sections):
        return _split_at(x, axis, indices_or_sections)
    count = integer(indices_or_sections, "a number of parts")
    if not 0 < count < 2**31:
        raise located(ShapeError, f"split: cannot make {count} parts")
    return _split(x, axis, count, None)


@operation(x=VALUE, pad_width=SIZES, constant_values=VALUE)
def pad(x: TensorLike, /, pad_width: Any, *, constant_values: TensorLike = False) -> Tensor:
    """Surround with a constant, zero by default.

    `pad_width` is a (before, after) pair for each axis, one pair for all, or one size for all.
    """
    trace, x = building(), as_tensor(x)
    try:
        widths = np.broadcast_to(np.array(pad_width, dtype=object), (x.ndim, 2))
    except ValueError:
        raise located(
            ShapeError, f"pad: {pad_width} is not a (before, after) pair for each of {x.ndim} axes"
        ) from None
    low, high = encode_shape(widths[:, 0]), encode_shape(widths[:, 1])
    return trace.tensor(trace.builder.pad(x._value, low, high, trace.value(constant_values)))


@operation(x=VALUE)
def flip(x: TensorLike, /, axis: Axes | None = None) -> Tensor:
    """Reverse the order along some axes, or all."""
    x = as_tensor(x)
    axes = resolve_axes("flip", axis, x.ndim)
    if len(set(axes)) != len(axes):
        raise located(ShapeError, f"flip: the axes {axis} repeat")
    return x[tuple(slice(None, None, -1 if each in axes else 1) for each in range(x.ndim))]


def _repeat_axis(x: Tensor, axis: int, count: Size, *, inner: bool) -> Tensor:
    if isinstance(count, int) and count == 1:
        return x
    place = axis + inner
    spread = broadcast_to(expand_dims(x, place), (*x.shape[:place], count, *x.shape[place:]))
    return reshape(spread, (*x.shape[:axis], x.shape[axis] * count, *x.shape[axis + 1 :]))


@operation(x=VALUE, repeats=SIZES)
def repeat(x: TensorLike, /, repeats: SizeLike, axis: int | None = None) -> Tensor:
    """Repeat each element along an axis; without one, `x` is flattened first."""
    x = ravel(x) if axis is None else as_tensor(x)
    axis = resolve_axis("repeat", axis or 0, x.ndim)
    return _repeat_axis(x, axis, as_size(repeats), inner=True).copy()


@operation(x=VALUE, repetitions=SIZES)
def tile(x: TensorLike, /, repetitions: ShapeLike) -> Tensor:
    """Repeat the whole tensor along its last axes."""
    x, counts = as_tensor(x), as_shape(repetitions)
    x = expand_dims(x, range(len(counts) - x.ndim))
    for axis, count in enumerate(counts, x.ndim - len(counts)):
        x = _repeat_axis(x, axis, count, inner=False)
    return x.copy()
