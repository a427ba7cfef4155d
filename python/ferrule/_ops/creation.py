"""Ops that make a tensor from sizes and numbers."""

from __future__ import annotations

import math

import numpy as np

from ferrule._context import current_trace, dtype_on, placement
from ferrule._devices import KINDS, Device, DeviceRef
from ferrule._dim import Dim, ShapeLike, Size, checked_name, decode_size, encode_size, integer
from ferrule._eager import all_ones
from ferrule._ops.elementwise import apply, astype
from ferrule._ops.operation import SIZES, VALUE, cast, operation
from ferrule._source import located
from ferrule._tensor import Tensor, TensorLike, concrete, has_device, is_array, to_buffer
from ferrule._trace import as_tensor, building
from ferrule._types import encode_type
from ferrule.dtype import DType, DTypeLike
from ferrule.errors import ShapeError

_Place = Device | DeviceRef | None


def _optional(dtype: DTypeLike | None) -> DType | None:
    return None if dtype is None else DType.from_numpy(dtype)


def _is_python_float(x: object) -> bool:
    return type(x) is float or (isinstance(x, Tensor) and x.dtype.is_float() and x._is_number)


def asarray(data: TensorLike, /, dtype: DTypeLike | None = None, device: _Place = None) -> Tensor:
    """`data` as a Tensor. An array is shared outside a graph, and copied into one."""
    trace, element = current_trace.get(), _optional(dtype)
    if isinstance(data, Dim):
        result = astype(data, element or DType.int64)
    elif isinstance(data, Tensor):
        if element is None and _is_python_float(data):
            element = dtype_on(placement(device))
        result = astype(data, element) if element else data
    else:
        shared = has_device(data) or (trace is None and is_array(data))
        place = device or (None if shared else placement(None))
        buffer = to_buffer(data, element, dtype_on(place) if place else None)
        if trace is None:
            return concrete(buffer.to(place) if place else buffer)
        trace.locate()
        return trace.tensor(trace.captures.array(buffer, place or buffer.device))
    return result.to(device) if device else result


def transfer_to(x: TensorLike, /, device: Device | DeviceRef) -> Tensor:
    """`x` on `device`. Inside a graph, the copy is made when the graph runs."""
    if not isinstance(x, Tensor):
        return asarray(x, device=device)
    if current_trace.get() is None:
        return concrete(x._to_buffer().to(device))
    return _transfer_to(x, DeviceRef.from_device(device))


@operation(x=VALUE)
def _transfer_to(x: Tensor, device: DeviceRef) -> Tensor:
    trace = building()
    kind = KINDS.index(device.device_type)
    return trace.tensor(trace.builder.transfer(trace.value(x), kind, device.id))


@operation(shape=SIZES, fill=VALUE, literal_ones=all_ones)
def _full(shape: ShapeLike, fill: TensorLike, dtype: DType | None, device: _Place) -> Tensor:
    trace = building()
    return trace.tensor(trace.builder.full(encode_type(dtype, shape, device), trace.value(fill)))


def full(
    shape: ShapeLike, fill_value: TensorLike, dtype: DTypeLike | None = None, device: _Place = None
) -> Tensor:
    """`fill_value` in every position. A Python float gets the default dtype."""
    if isinstance(fill_value, Tensor) and (fill_value.ndim or fill_value.device._gpu >= 0):
        device = device or fill_value.device
    device = placement(device)
    if dtype is None and _is_python_float(fill_value):
        dtype = dtype_on(device)
    return _full(shape, fill_value, _optional(dtype), device)


def zeros(shape: ShapeLike, dtype: DTypeLike | None = None, device: _Place = None) -> Tensor:
    """Zeros, of the default dtype unless another is given."""
    return full(shape, False, dtype_on(placement(device), dtype), device)


def ones(shape: ShapeLike, dtype: DTypeLike | None = None, device: _Place = None) -> Tensor:
    """Ones, of the default dtype unless another is given."""
    return full(shape, True, dtype_on(placement(device), dtype), device)


def full_like(x: TensorLike, /, fill_value: TensorLike, dtype: DTypeLike | None = None) -> Tensor:
    """`full` with the shape, dtype and device of `x`."""
    x = asarray(x)
    return full(x.shape, fill_value, x.dtype if dtype is None else dtype, x.device)


def zeros_like(x: TensorLike, /, dtype: DTypeLike | None = None) -> Tensor:
    """Zeros with the shape, dtype and device of `x`."""
    return full_like(x, False, dtype)


def ones_like(x: TensorLike, /, dtype: DTypeLike | None = None) -> Tensor:
    """Ones with the shape, dtype and device of `x`."""
    return full_like(x, True, dtype)


@operation(start=SIZES, stop=SIZES)
def _arange(start: object, stop: object, step: int, dtype: DType | None, device: _Place) -> Tensor:
    trace = building()
    like = encode_type(dtype, (), device)
    return trace.tensor(trace.builder.arange(encode_size(start), encode_size(stop), step, like))


@operation(count=SIZES, start=VALUE, step=VALUE)
def _spaced(count: Size, start: float, step: float, dtype: DType, device: _Place) -> Tensor:
    return cast(start + _arange(0, count, 1, DType.float64, device) * step, dtype)


def arange(
    start: float | Dim,
    /,
    stop: float | Dim | None = None,
    step: float = 1,
    dtype: DTypeLike | None = None,
    device: _Place = None,
) -> Tensor:
    """start, start + step, ... short of `stop`; or 0, 1, ... short of the only bound.

    Integers and sizes give int64, and floats the default dtype.
    """
    device = placement(device)
    if stop is None:
        start, stop = 0, start
    if any(isinstance(each, float | np.floating) for each in (start, stop, step)):
        start, stop, step = float(start), float(stop), float(step)
        if not step or not math.isfinite(steps := (stop - start) / step):
            raise located(ShapeError, f"arange: steps of {step} do not go from {start} to {stop}")
        return _spaced(max(math.ceil(steps), 0), start, step, dtype_on(device, dtype), device)
    return _arange(start, stop, integer(step, "a step"), _optional(dtype), device)


def diagonals(rows: Size, columns: Size, device: _Place) -> Tensor:
    """Column less row, for each position of a matrix."""
    return arange(columns, device=device) - arange(rows, device=device)[:, None]


@operation(rows=SIZES, columns=SIZES, k=VALUE)
def _eye(rows: Size, columns: Size, k: Size, dtype: DType, device: _Place) -> Tensor:
    return cast(diagonals(rows, columns, device) == k, dtype)


def eye(
    n_rows: Size,
    n_cols: Size | None = None,
    /,
    k: Size = 0,
    dtype: DTypeLike | None = None,
    device: _Place = None,
) -> Tensor:
    """Ones on the diagonal that is `k` above the main one, and zeros elsewhere."""
    device = placement(device)
    return _eye(n_rows, n_rows if n_cols is None else n_cols, k, dtype_on(device, dtype), device)


def _diagonals_of(op: str, x: Tensor) -> Tensor:
    if x.ndim < 2:
        raise located(ShapeError, f"{op}: expected a matrix or a stack of them, not {x.type}")
    return diagonals(x.shape[-2], x.shape[-1], x.device)


@operation(x=VALUE, k=VALUE)
def tril(x: TensorLike, /, k: Size = 0) -> Tensor:
    """Zero what is above diagonal `k` of each matrix."""
    x = as_tensor(x)
    return apply("where", _diagonals_of("tril", x) <= k, x, False)


@operation(x=VALUE, k=VALUE)
def triu(x: TensorLike, /, k: Size = 0) -> Tensor:
    """Zero what is below diagonal `k` of each matrix."""
    x = as_tensor(x)
    return apply("where", _diagonals_of("triu", x) >= k, x, False)


def bound_size(size: Size, /, max: int) -> None:
    """Make it an error if `size` is over `max`. Later slices and index widths rely on that."""
    limit = integer(max, "a size's max")
    if isinstance(size, Dim):
        trace = building()
        trace.locate()
        trace.builder.bound(size._text, limit)
    elif size > limit:
        raise located(ShapeError, f"the size {size} is over its maximum of {limit}")


def bind_size(scalar: TensorLike, /, name: str | None = None, *, max: int | None = None) -> Size:
    """A size read from an integer of rank 0. It is an error if that is negative or over `max`."""
    trace = current_trace.get()
    size: Size
    if trace is not None:
        trace.locate()
        symbol = None if name is None else checked_name(name, "a size")
        size = decode_size(trace.builder.bind_size(trace.value(scalar), symbol))
    elif (size := integer(scalar, "a size")) < 0:
        raise located(ShapeError, f"bind_size: the size {size} is negative")
    if max is not None:
        bound_size(size, max)
    return size
