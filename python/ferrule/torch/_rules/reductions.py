"""Reductions and products."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from typing import Any

import torch

import ferrule.functional as F
from ferrule._devices import DeviceRef
from ferrule._ops.elementwise import apply, convert
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.torch._rules.table import Call, require, rule

Dims = int | Sequence[int] | None


def axes_of(x: Tensor, dim: Dims) -> tuple[int, ...]:
    """An empty list means all of them, and a scalar accepts the axis 0."""
    if isinstance(dim, int):
        dim = [dim]
    return tuple(dim if dim and x.ndim else range(x.ndim))


def _in_result_dtype(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    def lower(call: Call, x: Tensor, dim: Dims = None, keepdim: bool = False, **_: Any) -> Tensor:
        return function(call.operand(x), axes_of(x, dim), keepdims=keepdim)

    return lower


rule("sum.default sum.dim_IntList prims::sum")(_in_result_dtype(F.sum))
rule("prod.default prod.dim_int prims::prod")(_in_result_dtype(F.prod))
rule("mean.default mean.dim")(_in_result_dtype(F.mean))
rule("amax.default max.default")(_in_result_dtype(F.max))
rule("amin.default min.default")(_in_result_dtype(F.min))


@rule("any.default any.dim any.dims")
def any_(call: Call, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return F.any(x, () if dim == [] else axes_of(x, dim), keepdims=keepdim)


@rule("argmax.default")
def argmax(call: Call, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return F.argmax(x, axes_of(x, dim), keepdims=keepdim)


@rule("argmin.default")
def argmin(call: Call, x: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    return F.argmin(x, axes_of(x, dim), keepdims=keepdim)


@rule("max.dim")
def max_and_position(call: Call, x: Tensor, dim: int, keepdim: bool = False) -> list[Tensor]:
    return [F.max(x, axes_of(x, dim), keepdims=keepdim), argmax(call, x, dim, keepdim)]


@rule("min.dim")
def min_and_position(call: Call, x: Tensor, dim: int, keepdim: bool = False) -> list[Tensor]:
    return [F.min(x, axes_of(x, dim), keepdims=keepdim), argmin(call, x, dim, keepdim)]


@rule("var.correction")
def var(
    call: Call, x: Tensor, dim: Dims = None, *, correction: Any = None, keepdim: bool = False
) -> Tensor:
    lost = 1 if correction is None else correction
    return F.var(x, axes_of(x, dim), correction=lost, keepdims=keepdim)


@rule("var_mean.correction")
def var_mean(
    call: Call, x: Tensor, dim: Dims = None, *, correction: Any = None, keepdim: bool = False
) -> list[Tensor]:
    variance = var(call, x, dim, correction=correction, keepdim=keepdim)
    return [variance, F.mean(x, axes_of(x, dim), keepdims=keepdim)]


@rule("cumsum.default")
def cumsum(call: Call, x: Tensor, dim: int, **_: object) -> Tensor:
    terms = call.operand(x)
    if call.dtype is DType.float32 and call.device == DeviceRef.CPU():
        terms = terms.astype(DType.float64)  # as PyTorch does there
    return F.cumulative_sum(terms, dim) if x.ndim else x


def _running(
    x: Tensor, dim: int, first: list[Any], step: Callable[..., list[Tensor]], *others: Tensor
) -> list[Tensor]:
    """Each state that `step(state..., element, others...)` goes through along an axis."""
    rest = F.sum(x, dim).shape
    state = [
        F.full(rest, value, each.dtype, x.device)
        for value, each in zip(first, (x, *others), strict=True)
    ]

    def advance(state: list[Tensor], elements: list[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        state = step(*state, *elements)
        return state, state

    return F.scan(advance, state, [x, *others], dim % x.ndim)[1]  # type: ignore[no-any-return]


@rule("cumprod.default")
def cumprod(call: Call, x: Tensor, dim: int, **_: object) -> Any:
    return _running(call.operand(x), dim, [True], lambda y, x: [y * x]) if x.ndim else x


@rule("logcumsumexp.default")
def logcumsumexp(call: Call, x: Tensor, dim: int) -> Any:
    x = call.operand(x)
    return _running(x, dim, [-math.inf], lambda y, x: [F.logaddexp(y, x)]) if x.ndim else x


@rule("cummax.default cummin.default")
def running_extreme(call: Call, x: Tensor, dim: int) -> list[Tensor]:
    """The last of equal elements counts, and NaN beats every number."""
    if not x.ndim:
        return [x, call.operand(0, DType.int64)]
    wins = "greater_equal" if call.node.target is torch.ops.aten.cummax.default else "less_equal"

    def step(best: Tensor, found_at: Tensor, x: Tensor, at: Tensor) -> list[Tensor]:
        is_new = (at == 0) | apply("isnan", x) | apply(wins, x, best)
        return [apply("where", is_new, x, best), apply("where", is_new, at, found_at)]

    steps = F.expand_dims(F.arange(x.shape[dim], device=x.device), range(1, x.ndim - dim % x.ndim))
    return _running(x, dim, [False, 0], step, F.broadcast_to(steps, x.shape))


@rule("mm.default bmm.default")
def matmul(call: Call, x: Tensor, y: Tensor) -> Tensor:
    require(x.dtype is not DType.bool, "bool")
    return x @ y


@rule("addmm.default baddbmm.default")
def addmm(
    call: Call, bias: Tensor, x: Tensor, y: Tensor, *, beta: Any = 1, alpha: Any = 1
) -> Tensor:
    product = call.operand(matmul(call, x, y)) * call.operand(alpha)
    # A factor of 0 keeps even NaN out.
    return product if beta == 0 else product + call.operand(bias) * call.operand(beta)


@rule("addbmm.default")
def addbmm(call: Call, bias: Tensor, x: Tensor, y: Tensor, **factors: Any) -> Tensor:
    depth = x.shape[0] * x.shape[2]
    rows = F.swapaxes(x, 0, 1).reshape(x.shape[1], depth)
    return addmm(call, bias, rows, convert(y, x.dtype).reshape(depth, y.shape[2]), **factors)
