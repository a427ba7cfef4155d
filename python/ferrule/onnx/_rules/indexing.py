"""Reading and writing at positions."""

from __future__ import annotations

import math
from typing import Any

import ferrule.functional as F
from ferrule._dim import Size, greater
from ferrule._ops.shapes import axis_key
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.onnx._rules.table import Node, aligned, along, axis_of, only, require, rule, with_size
from ferrule.onnx._values import known_if_constant

_COMBINE = {"mul": "multiply", "max": "maximum", "min": "minimum"}


@rule("Slice", sizes="starts ends", numbers="axes steps")
def _slice(
    x: Tensor, starts: list[Size], ends: list[Size], axes: Any = None, steps: Any = None
) -> Tensor:
    key = [slice(None)] * x.ndim
    columns = starts, ends, steps or [1] * len(starts), axes or range(len(starts))
    for start, end, step, axis in zip(*columns, strict=True):
        size = x.shape[axis_of(axis, x.ndim)]
        # Where Python would take nothing, ONNX starts at the first element.
        if step < 0 and start != -1:
            start = greater(start, -size)
        key[axis] = slice(start, end, step)
    return x[tuple(key)]


@rule("Gather")
def _gather(node: Node, x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    assert node.inputs[1] is not None
    # As a view, one entry costs nothing, and a run of them can be re-rolled.
    index = None if indices.ndim else known_if_constant(node.inputs[1])
    if index is not None:
        return x[axis_key(axis_of(axis, x.ndim), int(index))]
    return F.take(x, indices, axis)


def _positions(x: Tensor, axis: int) -> Tensor:
    return along(F.arange(x.shape[axis], device=x.device), axis, x.ndim)


def _element_key(indices: Tensor, axis: int) -> tuple[Tensor, ...]:
    axis = axis_of(axis, indices.ndim)
    return tuple(indices if a == axis else _positions(indices, a) for a in range(indices.ndim))


@rule("GatherElements")
def _gather_elements(x: Tensor, indices: Tensor, *, axis: int) -> Tensor:
    return x[_element_key(indices, axis)]


@rule("GatherND")
def _gather_nd(x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    columns = F.unstack(indices, -1)
    return x[(*(_positions(columns[0], axis) for axis in range(batch_dims)), *columns)]


def _scatter(x: Tensor, key: tuple[Tensor, ...], updates: Tensor, reduction: str) -> Tensor:
    if reduction in ("none", "add"):
        return (F.scatter_add if reduction == "add" else F.scatter)(x, key, updates)
    require(reduction in _COMBINE, f"the reduction {reduction!r}")
    # One update after another, since positions may repeat.
    shape = updates.shape[: updates.ndim - (x.ndim - len(key))]
    columns = tuple(F.broadcast_to(each, shape).ravel() for each in key)

    def step(x: Tensor, entry: Any) -> tuple[Tensor, None]:
        at, update = entry
        return F.scatter(x, at, getattr(F, _COMBINE[reduction])(x[at], update)), None

    rows = updates.reshape(math.prod(shape), *updates.shape[len(shape) :])
    result: Tensor = F.scan(step, x, (columns, rows))[0]
    return result


@rule("ScatterElements Scatter")
def _scatter_elements(
    x: Tensor, indices: Tensor, updates: Tensor, *, axis: int, reduction: str = "none"
) -> Tensor:
    indices, updates = aligned(indices, updates)
    return _scatter(x, _element_key(indices, axis), updates, reduction)


@rule("ScatterND")
def _scatter_nd(x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    key = F.unstack(indices, -1)
    for axis, size in enumerate((*indices.shape[:-1], *x.shape[len(key) :])):
        updates = with_size(updates, axis, size)
    return _scatter(x, key, updates, reduction)


@rule("TensorScatter")
def _tensor_scatter(
    cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int, mode: str
) -> Tensor:
    positions = _positions(update, axis)
    if starts is not None:
        positions = positions + along(starts, 0, update.ndim)
    if mode == "circular":
        positions = positions % cache.shape[axis]
    return F.scatter(cache, _element_key(F.broadcast_to(positions, update.shape), axis), update)


@rule("OneHot", sizes="depth")
def _one_hot(indices: Tensor, depth: Any, values: Tensor, *, axis: int) -> Tensor:
    count = only(depth)
    count = int(count) if isinstance(count, float) else count
    indices = F.expand_dims(indices.astype(DType.int64), axis)
    classes = along(F.arange(count, device=indices.device), axis, indices.ndim)
    return F.where((indices == classes) | (indices + count == classes), values[1], values[0])


@rule("NonZero")
def _nonzero(x: Tensor) -> Tensor:
    return F.argwhere(x).T if x.ndim else F.argwhere(x[None]).T[:0]


@rule("Compress")
def _compress(x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    return F.take(x, F.nonzero(condition)[0], axis)


@rule("TopK", sizes="k")
def _top_k(x: Tensor, k: Any, *, axis: int, largest: int, sorted: int) -> tuple[Tensor, Tensor]:
    return F.top_k(x, only(k), axis, largest=bool(largest))


@rule("ReverseSequence")
def _reverse_sequence(x: Tensor, lengths: Tensor, *, batch_axis: int, time_axis: int) -> Tensor:
    times = _positions(x, time_axis)
    lengths = along(with_size(lengths, 0, x.shape[batch_axis]), batch_axis, x.ndim)
    sources = F.where(times < lengths, lengths - 1 - times, times)
    return F.take_along_axis(x, F.broadcast_to(sources, x.shape), time_axis)
