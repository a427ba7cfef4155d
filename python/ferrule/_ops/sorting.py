"""Sorting. Equal elements keep their order, and NaN is greater than every number."""

from __future__ import annotations

from ferrule._dim import SizeLike, encode_size, integer
from ferrule._eager import no_ones
from ferrule._ops.indexing import take_along_axis
from ferrule._ops.operation import SIZES, VALUE, operation
from ferrule._tensor import Tensor, TensorLike
from ferrule._trace import building


def _positions(x: TensorLike, axis: int, descending: bool, kept: int | str | None) -> Tensor:
    trace = building()
    along = integer(axis, "an axis")
    return trace.tensor(trace.builder.argsort(trace.value(x), along, bool(descending), kept))


@operation(x=VALUE, literal_ones=no_ones)
def argsort(
    x: TensorLike, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """The positions along `axis` that put `x` in order. The sort is always stable."""
    return _positions(x, axis, descending, None)


@operation(x=VALUE, literal_ones=no_ones)
def sort(
    x: TensorLike, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Tensor:
    """`x` in order along `axis`.

    >>> sort([2, 3, 1]).tolist()
    [1, 2, 3]
    """
    return take_along_axis(x, _positions(x, axis, descending, None), axis)


@operation(x=VALUE, k=SIZES, literal_ones=no_ones)
def top_k(
    x: TensorLike, /, k: SizeLike, axis: int = -1, *, largest: bool = True
) -> tuple[Tensor, Tensor]:
    """The `k` largest (or smallest) elements along `axis` in order, and their positions."""
    positions = _positions(x, axis, largest, encode_size(k))
    return take_along_axis(x, positions, axis), positions
