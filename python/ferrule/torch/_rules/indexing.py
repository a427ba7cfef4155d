"""Reading and writing by index, and sorting."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import ferrule.functional as F
from ferrule._dim import Size
from ferrule._ops.elementwise import apply, convert
from ferrule._ops.shapes import axis_key
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.torch._rules.table import Call, axis_of, require, rule
from ferrule.torch._rules.views import part


def _from_start(index: Tensor) -> Tensor:
    """Indices that must not count from the end: as unsigned ones, those are out of range."""
    return F.astype(F.astype(index, DType.int64), DType.uint64)


def _at_least_vector(x: Tensor) -> Tensor:
    return x if x.ndim else x[None]


@rule("embedding.default")
def embedding(call: Call, weight: Tensor, indices: Tensor, *_: object) -> Tensor:
    return weight[_from_start(indices)]


@rule("index_select.default")
def index_select(call: Call, x: Tensor, dim: int, index: Tensor) -> Tensor:
    return F.take(_at_least_vector(x), _from_start(index), dim).reshape(call.shape)


def _along_axis(x: Tensor, dim: int, index: Tensor) -> tuple[Tensor, ...]:
    """The key of gather and scatter, whose index may be smaller than `x` on any axis."""
    index = _at_least_vector(index)
    key = [
        F.expand_dims(F.arange(size, device=x.device), range(1, index.ndim - axis))
        for axis, size in enumerate(index.shape)
    ]
    key[axis_of(x, dim)] = _from_start(index)
    return tuple(key)


@rule("gather.default")
def gather(call: Call, x: Tensor, dim: int, index: Tensor, **_: object) -> Tensor:
    if 0 in index.shape:
        return call.operand(0)
    return _at_least_vector(x)[_along_axis(x, dim, index)].reshape(call.shape)


def _scatter(x: Tensor, dim: int, index: Tensor, source: Tensor, *, add: bool) -> Tensor:
    if 0 in index.shape:
        return x
    for axis, size in enumerate(_at_least_vector(index).shape[: source.ndim]):
        source = part(source, axis, 0, size)
    key = _along_axis(x, dim, index)
    return _update(_at_least_vector(x), key, source, add=add).reshape(x.shape)


def _update(x: Tensor, key: object, source: Tensor, *, add: bool) -> Tensor:
    if add and x.dtype is DType.bool:
        return F.scatter_add(F.astype(x, DType.int64), key, source) != 0
    return (F.scatter_add if add else F.scatter)(x, key, convert(source, x.dtype))


@rule("scatter.src scatter.value scatter.reduce scatter.value_reduce")
def scatter(
    call: Call, x: Tensor, dim: int, index: Tensor, source: Any, *, reduce: str | None = None
) -> Tensor:
    require(reduce in (None, "add"), f"reduce={reduce!r}")
    return _scatter(x, dim, index, call.operand(source), add=reduce == "add")


@rule("scatter_add.default")
def scatter_add(call: Call, x: Tensor, dim: int, index: Tensor, source: Tensor) -> Tensor:
    return _scatter(x, dim, index, source, add=True)


@rule("scatter_reduce.two")
def scatter_reduce(
    call: Call,
    x: Tensor,
    dim: int,
    index: Tensor,
    source: Tensor,
    reduce: str,
    *,
    include_self: bool = True,
) -> Tensor:
    require(reduce in ("sum", "mean"), f"reduce={reduce!r}")
    if not include_self:
        x = _scatter(x, dim, index, call.operand(0), add=False)
    sums = _scatter(x, dim, index, source, add=True)
    if reduce == "sum":
        return sums
    counts = F.full(x.shape, int(include_self), DType.int64, x.device)
    counts = _scatter(counts, dim, index, call.operand(1, DType.int64), add=True)
    counts = apply("maximum", counts, 1)
    return sums / counts if x.dtype.is_float() else sums // counts


def _key(x: Tensor, indices: Sequence[Tensor | None]) -> tuple[object, ...]:
    # PyTorch still reads bytes as a mask.
    tensors = [i != 0 if i is not None and i.dtype is DType.uint8 else i for i in indices]
    return tuple(slice(None) if index is None else index.to(x.device) for index in tensors)


@rule("index.Tensor _unsafe_index.Tensor")
def index(call: Call, x: Tensor, indices: Sequence[Tensor | None]) -> Tensor:
    return x[_key(x, indices)]


@rule("index_put.default _unsafe_index_put.default")
def index_put(
    call: Call,
    x: Tensor,
    indices: Sequence[Tensor | None],
    values: Tensor,
    accumulate: bool = False,
) -> Tensor:
    return _update(x, _key(x, indices), values.to(x.device), add=accumulate)


@rule("nonzero.default")
def nonzero(call: Call, x: Tensor) -> Tensor:
    return F.argwhere(_at_least_vector(x))[:, : x.ndim]


@rule("masked_scatter.default")
def masked_scatter(call: Call, x: Tensor, mask: Tensor, source: Tensor) -> Tensor:
    mask = F.ravel(F.broadcast_to(mask, call.shape))
    # Positions that are left alone read an extra element, which exists even if the source is empty.
    taken = F.pad(F.ravel(source), [(1, 0)])[apply("where", mask, F.cumsum(mask), 0)]
    return apply("where", mask.reshape(call.shape), taken.reshape(call.shape), x)


@rule("searchsorted.Tensor searchsorted.Scalar")
def searchsorted(
    call: Call,
    ordered: Tensor,
    values: Any,
    *,
    right: bool = False,
    side: str | None = None,
    sorter: Tensor | None = None,
    **_: object,
) -> Tensor:
    """A binary search, which settles one bit of the position at a time."""
    length = ordered.shape[-1]
    require(isinstance(length, int), "a symbolic length")
    if sorter is not None:
        ordered = F.take_along_axis(ordered, sorter)
    pick = F.take if ordered.ndim == 1 else F.take_along_axis
    position = F.zeros(call.shape, DType.int64, call.device)
    for bit in reversed(range(int(length).bit_length())):
        further = position + (1 << bit)
        last = pick(ordered, apply("minimum", further, length) - 1)
        stops = last > values if right or side == "right" else last >= values
        position = apply("where", stops | (further > length), position, further)
    return position


@rule("bucketize.Tensor bucketize.Scalar")
def bucketize(call: Call, values: Any, boundaries: Tensor, **options: Any) -> Tensor:
    return searchsorted(call, boundaries, values, **options)


def _first_in_order(x: Tensor, count: Size, dim: int, largest: bool) -> tuple[Tensor, Tensor]:
    values, positions = F.top_k(_at_least_vector(x), count, dim, largest=largest)
    return (values, positions) if x.ndim else (values.reshape(), positions.reshape())


@rule("sort.default sort.stable")
def sort(
    call: Call, x: Tensor, dim: int = -1, descending: bool = False, *, stable: object = None
) -> tuple[Tensor, Tensor]:
    return _first_in_order(x, _at_least_vector(x).shape[dim], dim, descending)


@rule("topk.default")
def topk(
    call: Call, x: Tensor, k: Size, dim: int = -1, largest: bool = True, sorted: bool = True
) -> tuple[Tensor, Tensor]:
    return _first_in_order(x, k if x.ndim else 1, dim, largest)


@rule("kthvalue.default")
def kthvalue(call: Call, x: Tensor, k: Size, dim: int = -1, keepdim: bool = False) -> list[Tensor]:
    smallest = _first_in_order(_at_least_vector(x), k, dim, False)
    return [each[axis_key(axis_of(x, dim), -1)].reshape(call.shape) for each in smallest]


@rule("median.default nanmedian.default median.dim nanmedian.dim")
def median(
    call: Call, x: Tensor, dim: int | None = None, keepdim: bool = False
) -> Tensor | list[Tensor]:
    """The lower of the middle elements."""
    if dim is None and 0 in x.shape:
        return call.operand(float("nan"))
    x, axis = (F.ravel(x), 0) if dim is None else (_at_least_vector(x), dim)
    numbers = F.sum(~apply("isnan", x), axis, keepdims=True)
    middle = apply("maximum", numbers - 1, 0) // 2
    if "nanmedian" not in str(call.node.target):
        middle = apply("where", numbers < x.shape[axis], numbers, middle)
    position = F.take_along_axis(F.argsort(x, axis), middle, axis)
    value = F.take_along_axis(x, position, axis).reshape(call.shape)
    return value if dim is None else [value, position.reshape(call.shape)]
