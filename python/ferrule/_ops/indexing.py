"""Reading and writing by index, with NumPy's rules. An index out of range is an error."""

from __future__ import annotations

import enum
from typing import TYPE_CHECKING, Any

import numpy as np

from ferrule._context import current_trace
from ferrule._dim import Dim, Size, integer
from ferrule._eager import Pattern, Shapes, all_ones, no_ones, stretched_ones
from ferrule._ops.creation import arange
from ferrule._ops.elementwise import astype
from ferrule._ops.operation import KEY, VALUE, operation, resolve_axis
from ferrule._ops.shapes import axis_key, expand_dims, ravel
from ferrule._source import located
from ferrule._tensor import Tensor, TensorLike, is_array, to_buffer
from ferrule._trace import as_tensor, building
from ferrule.dtype import DType
from ferrule.errors import ArgumentError, DTypeError, ShapeError

if TYPE_CHECKING:
    from ferrule._compiler import _Index

# fr_index_kind
_Kind = enum.Enum("_Kind", "SLICE AT NEW_AXIS ELLIPSIS TENSOR", start=0)

_INT64_MAX = 2**63 - 1


def _as_key(key: object) -> tuple[object, ...]:
    """A tuple, with arrays in place of lists and Python's bools."""
    return tuple(
        to_buffer(item, None if np.size(item) else DType.int64).to_numpy()
        if isinstance(item, list | tuple | range | bool)
        else int(item)
        if isinstance(item, np.integer)
        else item
        for item in (key if isinstance(key, tuple) else (key,))
    )


def _clamped(number: object) -> int:
    return max(-_INT64_MAX, min(integer(number, "an index"), _INT64_MAX))


def _position(position: object) -> int | str | None:
    if position is None:
        return None
    return position._text if isinstance(position, Dim) else _clamped(position)


def _encode(item: Any) -> _Index:
    if item is None or item is Ellipsis:
        return _Kind.NEW_AXIS.value if item is None else _Kind.ELLIPSIS.value, None, None, None
    if isinstance(item, slice):
        step = None if item.step is None else _clamped(item.step)
        return _Kind.SLICE.value, _position(item.start), _position(item.stop), step
    if is_array(item):
        return _Kind.TENSOR.value, building().value(item), None, None
    return _Kind.AT.value, _position(item), None, None


def _ones_of_indices(shapes: Shapes) -> Pattern:
    return no_ones(shapes[:1]) + stretched_ones(shapes[1:])


def _ones_of_update(shapes: Shapes) -> Pattern:
    return no_ones(shapes[:1]) + all_ones(shapes[1:])


@operation(x=VALUE, key=KEY, literal_ones=_ones_of_indices)
def _index(x: Tensor, key: tuple[object, ...]) -> Tensor:
    trace = building()
    return trace.tensor(trace.builder.subscript(trace.value(x), tuple(map(_encode, key))))


def read(x: Tensor, key: object) -> Tensor:
    """x[key]"""
    items = _as_key(key)
    result = _index(x, items)
    result._is_view = not any(map(is_array, items))
    return result


@operation(x=VALUE, key=KEY, update=VALUE, literal_ones=_ones_of_update)
def _update(x: TensorLike, key: tuple[object, ...], update: TensorLike, add: bool) -> Tensor:
    trace = building()
    indices = tuple(map(_encode, key))
    return trace.tensor(trace.builder.subscript(trace.value(x), indices, trace.value(update), add))


@operation(x=VALUE, key=KEY, update=VALUE, literal_ones=_ones_of_update, updates_first=True)
def _assign(x: Tensor, key: tuple[object, ...], update: TensorLike) -> None:
    value = _update(x, key, update, False)._value
    if x._mutable_input:
        building().builder.write(x._mutable_input, value)
    x._value = value


def _apart_from(target: Tensor, operand: Any) -> Any:
    if not is_array(operand):
        return operand
    buffer = to_buffer(operand)
    if buffer._gpu >= 0 or target.device._gpu >= 0:
        return buffer.copy() if buffer._gpu >= 0 else operand
    return buffer.copy() if np.may_share_memory(target.to_numpy(), buffer.to_numpy()) else buffer


def write(x: Tensor, key: object, update: TensorLike) -> None:
    """x[key] = update"""
    if x._is_view:
        raise located(
            ArgumentError,
            "assigning to a slice or view would not change the tensor that it came from; write "
            "x[i, j] = ... in place of x[i][j] = ..., or assign to a copy()",
        )
    trace, items = current_trace.get(), _as_key(key)
    if trace is None:
        items, update = tuple(_apart_from(x, item) for item in items), _apart_from(x, update)
    elif x._trace is None:
        raise located(
            ArgumentError,
            "a graph cannot assign to a tensor from outside it; pass the tensor as a BufferType "
            "input, or assign to a copy()",
        )
    elif x._depth < trace.depth and not x._mutable_input:
        # The assignment would happen once, however often the function runs.
        raise located(
            ArgumentError,
            "a loop or a branch cannot assign to a tensor from outside it; pass the tensor as a "
            "carry or an operand and return it, or assign to a copy()",
        )
    _assign(x, items, update)


def scatter(x: TensorLike, key: object, updates: TensorLike, /) -> Tensor:
    """A copy of `x` after `x[key] = updates`. Where indices repeat, the last wins."""
    return _update(x, _as_key(key), updates, False)


def scatter_add(x: TensorLike, key: object, updates: TensorLike, /) -> Tensor:
    """A copy of `x` with `updates` added at `key`. Where indices repeat, all count."""
    items = _as_key(key)
    may_repeat = any(is_array(item) or isinstance(item, list) for item in items)
    dtype = (x if isinstance(x, Tensor) else to_buffer(x)).dtype if may_repeat else None
    if dtype is DType.float16 or dtype is DType.bfloat16:
        # They would be rounded after every term.
        return astype(_update(astype(x, DType.float32), items, updates, True), dtype)
    return _update(x, items, updates, True)


def _integers(op: str, indices: TensorLike) -> Tensor:
    indices = as_tensor(indices)
    if not indices.dtype.is_integral():
        raise located(DTypeError, f"{op}: indices must be integers, not {indices.dtype}")
    return indices


@operation(x=VALUE, indices=VALUE, literal_ones=no_ones)
def take(x: TensorLike, indices: TensorLike, /, axis: int | None = None) -> Tensor:
    """The entries at `indices` along an axis; without one, `x` is flattened first."""
    x = ravel(x) if axis is None else as_tensor(x)
    return x[axis_key(resolve_axis("take", axis or 0, x.ndim), _integers("take", indices))]


@operation(x=VALUE, indices=VALUE)
def take_along_axis(x: TensorLike, indices: TensorLike, /, axis: int = -1) -> Tensor:
    """For each position of `indices`, the element of `x` there, with that index along `axis`."""
    x, indices = as_tensor(x), _integers("take_along_axis", indices)
    if x.ndim != indices.ndim:
        raise located(
            ShapeError, f"take_along_axis: x has rank {x.ndim}, but indices has rank {indices.ndim}"
        )
    axis = resolve_axis("take_along_axis", axis, x.ndim)
    key = [
        expand_dims(arange(size, device=x.device), range(1, x.ndim - each))
        for each, size in enumerate(x.shape)
    ]
    key[axis] = indices
    return x[tuple(key)]


@operation(x=VALUE, shift=VALUE)
def roll(x: TensorLike, /, shift: Size, axis: int | None = None) -> Tensor:
    """Move elements `shift` places along an axis, or in row-major order, wrapping around."""
    x = as_tensor(x)
    if axis is None:
        return roll(ravel(x), shift, 0).reshape(x.shape)
    size = x.shape[resolve_axis("roll", axis, x.ndim)]
    return take(x, (arange(size, device=x.device) - shift) % size, axis)


@operation(x=VALUE)
def argwhere(x: TensorLike, /) -> Tensor:
    """The positions of the elements that are not zero, one in each row."""
    trace = building()
    return trace.tensor(trace.builder.nonzero(trace.value(x)))


@operation(x=VALUE)
def nonzero(x: TensorLike, /) -> tuple[Tensor, ...]:
    """For each axis, the indices of the elements that are not zero."""
    x = as_tensor(x)
    if not x.ndim:
        raise located(ShapeError, "nonzero: a tensor of rank 0 has no indices")
    positions = argwhere(x)
    return tuple(positions[:, axis].copy() for axis in range(x.ndim))
