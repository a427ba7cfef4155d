"""Reductions. `axis` is one axis, several, or None for all."""

from __future__ import annotations

import enum
import math

from ferrule._dim import integer
from ferrule._ops.elementwise import apply
from ferrule._ops.operation import (
    VALUE,
    Axes,
    cast,
    encode_axes,
    operation,
    resolve_axes,
    resolve_axis,
    widened,
)
from ferrule._ops.shapes import pad, ravel
from ferrule._source import located
from ferrule._tensor import Tensor, TensorLike
from ferrule._trace import as_tensor, building
from ferrule.dtype import DType, DTypeLike
from ferrule.errors import ShapeError

# fr_reduction
_Kind = enum.Enum("_Kind", "SUM PROD MAX MIN ARGMAX ARGMIN ANY ALL MAX_OR_LOWEST", start=0)


def _code(dtype: DTypeLike | None) -> int:
    return 0 if dtype is None else DType.from_numpy(dtype).value


def _reduce(
    kind: _Kind, x: TensorLike, axis: Axes | None, keepdims: bool, dtype: DTypeLike | None = None
) -> Tensor:
    trace = building()
    axes = None if axis is None else encode_axes(axis)
    return trace.tensor(
        trace.builder.reduce(kind.value, trace.value(x), axes, bool(keepdims), _code(dtype))
    )


def peak(x: Tensor, axis: Axes | None) -> Tensor:
    """The maximum with its axes kept, which is -inf over no elements."""
    return _reduce(_Kind.MAX_OR_LOWEST, x, axis, True)


@operation(x=VALUE)
def sum(
    x: TensorLike,
    /,
    axis: Axes | None = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The sum. Without `dtype`, bool and integers are widened to 64 bits."""
    return _reduce(_Kind.SUM, x, axis, keepdims, dtype)


@operation(x=VALUE)
def prod(
    x: TensorLike,
    /,
    axis: Axes | None = None,
    *,
    dtype: DTypeLike | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The product. Without `dtype`, bool and integers are widened to 64 bits."""
    return _reduce(_Kind.PROD, x, axis, keepdims, dtype)


@operation(x=VALUE)
def max(x: TensorLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """The greatest element, or NaN if there is one. An empty axis is an error."""
    return _reduce(_Kind.MAX, x, axis, keepdims)


@operation(x=VALUE)
def min(x: TensorLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """The least element, or NaN if there is one. An empty axis is an error."""
    return _reduce(_Kind.MIN, x, axis, keepdims)


@operation(x=VALUE)
def argmax(x: TensorLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """The row-major position, within the axes, of the first NaN or first greatest element."""
    return _reduce(_Kind.ARGMAX, x, axis, keepdims)


@operation(x=VALUE)
def argmin(x: TensorLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """The row-major position, within the axes, of the first NaN or first least element."""
    return _reduce(_Kind.ARGMIN, x, axis, keepdims)


@operation(x=VALUE)
def any(x: TensorLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether some element is not zero."""
    return _reduce(_Kind.ANY, x, axis, keepdims)


@operation(x=VALUE)
def all(x: TensorLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """Whether no element is zero."""
    return _reduce(_Kind.ALL, x, axis, keepdims)


@operation(x=VALUE)
def count_nonzero(x: TensorLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """How many elements are not zero."""
    return sum(cast(x, DType.bool), axis, keepdims=keepdims)


@operation(x=VALUE)
def mean(x: TensorLike, /, axis: Axes | None = None, *, keepdims: bool = False) -> Tensor:
    """The average. That of bool or integers is float32."""
    (wide,), dtype = widened(x)
    axes = resolve_axes("mean", axis, wide.ndim)
    count = math.prod(wide.shape[each] for each in axes)
    return cast(sum(wide, axes, keepdims=keepdims) / count, dtype)


def _variance(op: str, x: Tensor, axis: Axes | None, lost: TensorLike, keepdims: bool) -> Tensor:
    axes = resolve_axes(op, axis, x.ndim)
    count = math.prod(x.shape[each] for each in axes)
    centred = x - mean(x, axes, keepdims=True)
    freedom = apply("maximum", apply("subtract", count, lost), 0)
    return sum(centred * centred, axes, keepdims=keepdims) / freedom


@operation(x=VALUE, correction=VALUE, ddof=VALUE)
def var(
    x: TensorLike,
    /,
    axis: Axes | None = None,
    *,
    correction: float = 0,
    ddof: float | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The variance, with the count less `correction` (NumPy's `ddof`) as divisor."""
    (wide,), dtype = widened(x)
    return cast(_variance("var", wide, axis, correction if ddof is None else ddof, keepdims), dtype)


@operation(x=VALUE, correction=VALUE, ddof=VALUE)
def std(
    x: TensorLike,
    /,
    axis: Axes | None = None,
    *,
    correction: float = 0,
    ddof: float | None = None,
    keepdims: bool = False,
) -> Tensor:
    """The square root of `var`."""
    (wide,), dtype = widened(x)
    variance = _variance("std", wide, axis, correction if ddof is None else ddof, keepdims)
    return cast(apply("sqrt", variance), dtype)


@operation(x=VALUE)
def cumulative_sum(
    x: TensorLike,
    /,
    axis: int | None = None,
    *,
    dtype: DTypeLike | None = None,
    include_initial: bool = False,
) -> Tensor:
    """The running sum along `axis`, which only a vector may leave out."""
    trace, x = building(), as_tensor(x)
    if axis is None and x.ndim != 1:
        raise located(ShapeError, f"cumulative_sum: a tensor of rank {x.ndim} needs an axis")
    along = integer(axis or 0, "an axis")
    sums = trace.tensor(trace.builder.cumulative_sum(x._value, along, _code(dtype)))
    if not include_initial:
        return sums
    along = resolve_axis("cumulative_sum", along, x.ndim)
    return pad(sums, [(int(each == along), 0) for each in range(x.ndim)])


@operation(x=VALUE)
def cumsum(x: TensorLike, /, axis: int | None = None, dtype: DTypeLike | None = None) -> Tensor:
    """NumPy's running sum, which flattens `x` if there is no axis."""
    return cumulative_sum(ravel(x) if axis is None else x, axis, dtype=dtype)
