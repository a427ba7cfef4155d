"""Reductions and running totals."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import ferrule.functional as F
from ferrule._ops.reductions import peak
from ferrule._ops.shapes import axis_key
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.onnx._rules.table import Node, axis_of, only, rule, wide
from ferrule.onnx._values import numbers

_Axes = list[int]


def _extreme(x: Tensor, axes: _Axes, *, greatest: bool) -> Tensor:
    """Over no elements, ONNX gives the other end of the type's range."""
    if x.dtype is DType.bool:
        return (F.any if greatest else F.all)(x, axes)
    if x.dtype.is_float():
        return peak(x, axes).squeeze(axes) if greatest else -peak(-x, axes).squeeze(axes)
    return peak(x, axes).squeeze(axes) if greatest else ~peak(~x, axes).squeeze(axes)


def _real(x: Tensor) -> Tensor:
    return wide(x) if x.dtype.is_float() else x.astype(DType.float64)


def _mean(x: Tensor, axes: _Axes) -> Tensor:
    if x.dtype.is_float():
        return F.mean(x, axes)
    return F.trunc_divide(F.sum(x, axes), math.prod(x.shape[axis] for axis in axes))


_REDUCTIONS: dict[str, Callable[[Tensor, _Axes], Tensor]] = {
    "ReduceL1": lambda x, axes: F.sum(abs(x), axes),
    "ReduceL2": lambda x, axes: F.sqrt(F.sum(F.square(_real(x)), axes)),
    "ReduceLogSum": lambda x, axes: F.log(F.sum(_real(x), axes)),
    "ReduceLogSumExp": lambda x, axes: F.logsumexp(_real(x), axes),
    "ReduceMax": lambda x, axes: _extreme(x, axes, greatest=True),
    "ReduceMean": _mean,
    "ReduceMin": lambda x, axes: _extreme(x, axes, greatest=False),
    "ReduceProd": F.prod,
    "ReduceSum": F.sum,
    "ReduceSumSquare": lambda x, axes: F.sum(x * x, axes),
}


def _chosen_axes(axes: Any, rank: int, none_if_empty: int) -> _Axes:
    given = [axes] if isinstance(axes, int) else axes
    return sorted({axis_of(axis, rank) for axis in given or range(0 if none_if_empty else rank)})


@rule(" ".join(_REDUCTIONS), numbers="axes")
def _reduce(
    node: Node, x: Tensor, axes: Any = None, *, keepdims: int, noop_with_empty_axes: int = 0
) -> Tensor:
    chosen = _chosen_axes(axes, x.ndim, noop_with_empty_axes)
    result = _REDUCTIONS[node.op](x, chosen).astype(x.dtype)
    return F.expand_dims(result, chosen) if keepdims else result


@rule("ArgMax ArgMin")
def _position(
    node: Node, x: Tensor, *, axis: int, keepdims: int, select_last_index: int = 0
) -> Tensor:
    find = F.argmax if node.op == "ArgMax" else F.argmin
    if not select_last_index:
        return find(x, axis, keepdims=bool(keepdims))
    return -find(F.flip(x, axis), axis, keepdims=bool(keepdims)) + (x.shape[axis] - 1)


@rule("CumSum CumProd", numbers="axis")
def _running(node: Node, x: Tensor, axis: Any, *, exclusive: int, reverse: int) -> Tensor:
    axis = axis_of(only(axis), x.ndim)
    if node.op == "CumProd":

        def step(product: Tensor, entry: Tensor) -> tuple[Tensor, Tensor]:
            return product * entry, product if exclusive else product * entry

        ones = F.ones(x.shape[:axis] + x.shape[axis + 1 :], x.dtype, x.device)
        products: Tensor = F.scan(step, ones, x, axis, bool(reverse))[1]
        return products
    x = F.flip(x, axis) if reverse else x
    sums = F.cumulative_sum(x, axis, dtype=x.dtype, include_initial=bool(exclusive))
    sums = sums[axis_key(axis, slice(x.shape[axis]))]
    return F.flip(sums, axis) if reverse else sums


def _log_of_sum(powers: Tensor, exponents: Tensor, axes: _Axes) -> Tensor:
    """log(sum(powers)), with its axes kept, and accurate where small powers are added to a 1."""
    is_one = exponents == 0
    ones = F.sum(is_one.astype(powers.dtype), axes, keepdims=True)
    rest = F.sum(F.where(is_one, 0, powers), axes, keepdims=True)
    return F.where(ones > 0, F.log1p(rest + (ones - 1)), F.log(rest))


@rule("Log")
def _log(node: Node, x: Tensor) -> Tensor:
    """A LogSoftmax that is written out gets the accuracy of the op."""
    total = node.producer(0, "ReduceSum")
    powers = total and total.producer(0, "Exp")
    if not (total and powers and powers.inputs[0]):
        return F.log(x)
    exponents = wide(powers.inputs[0].tensor)
    listed = total.inputs[1] if len(total.inputs) > 1 else None
    given = numbers(listed).tolist() if listed else total.attributes.get("axes")
    axes = _chosen_axes(given, exponents.ndim, total.attributes.get("noop_with_empty_axes", 0))
    return _log_of_sum(F.exp(exponents), exponents, axes).reshape(x.shape).astype(x.dtype)


@rule("Softmax LogSoftmax Hardmax")
def _rows(node: Node, x: Tensor, *, axis: int) -> Tensor:
    axis = axis_of(axis, x.ndim)
    # Until opset 13, a row spanned all the later axes.
    axes = [axis] if node.opset >= 13 else list(range(axis, x.ndim))
    if node.op == "Softmax":
        return F.softmax(x, axes)
    if node.op == "LogSoftmax":
        shifted = wide(x) - peak(wide(x), axes)
        return (shifted - _log_of_sum(F.exp(shifted), shifted, axes)).astype(x.dtype)
    row = [x.shape[each] if each in axes else 1 for each in range(x.ndim)]
    positions = F.arange(math.prod(row), device=x.device).reshape(row)
    return (positions == F.argmax(x, axes, keepdims=True)).astype(x.dtype)
