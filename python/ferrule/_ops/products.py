"""Matrix products."""

from __future__ import annotations

import functools

from ferrule._eager import no_ones, stretched_ones
from ferrule._ops.operation import VALUE, operation
from ferrule._ops.shapes import moveaxis, ravel
from ferrule._tensor import Tensor, TensorLike
from ferrule._trace import building

ones_of_batches = functools.partial(stretched_ones, core_axes=2)


@operation(x=VALUE, y=VALUE, literal_ones=ones_of_batches)
def matmul(x: TensorLike, y: TensorLike, /) -> Tensor:
    """The matrix product over the last two axes; the others broadcast. Either may be a vector."""
    trace = building()
    return trace.tensor(trace.builder.matmul(*trace.values((x, y))))


@operation(x=VALUE, y=VALUE, literal_ones=no_ones)
def outer(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Each element of `x` times each of `y`, as a matrix."""
    return ravel(x)[:, None] * ravel(y)


@operation(x=VALUE, y=VALUE)
def vecdot(x: TensorLike, y: TensorLike, /, axis: int = -1) -> Tensor:
    """The dot product along an axis; the others broadcast."""
    rows, columns = moveaxis(x, axis, -1)[..., None, :], moveaxis(y, axis, -1)[..., None]
    return matmul(rows, columns).squeeze((-2, -1))
