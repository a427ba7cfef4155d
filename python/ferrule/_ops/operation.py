"""What makes a function an op, and the conversions that ops share."""

from __future__ import annotations

import functools
from collections.abc import Callable, Sequence
from typing import ParamSpec, TypeVar

from ferrule._cache import answers
from ferrule._context import current_trace
from ferrule._dim import integer, is_listed
from ferrule._eager import Call, Kernel, Pattern, Shapes, stretched_ones
from ferrule._source import put_user_line
from ferrule._tensor import Tensor
from ferrule._trace import as_tensor, building
from ferrule.dtype import DType
from ferrule.errors import Error

_P = ParamSpec("_P")
_R = TypeVar("_R")

Axes = int | Sequence[int]

# What a parameter is, outside a graph. One with none of these roles is a compile-time constant.
VALUE = Call.value  # a tensor, a Python number or None
VALUES = Call.values  # a list of them
SIZES = Call.sizes  # integers, perhaps nested, that reach the body as Dims
KEY = Call.key  # a tuple of indices


def operation(
    *,
    literal_ones: Callable[[Shapes], Pattern] = stretched_ones,
    updates_first: bool = False,
    **roles: Callable[[Call, object], object],
) -> Callable[[Callable[_P, _R]], Callable[_P, _R]]:
    """Make a function that adds to the current graph work outside a graph too, as one kernel."""

    def decorate(body: Callable[_P, _R]) -> Callable[_P, _R]:
        kernel = Kernel(body, roles, literal_ones, updates_first)

        @functools.wraps(body)
        def op(*args: _P.args, **options: _P.kwargs) -> _R:
            trace = current_trace.get()
            try:
                if trace is None:
                    return kernel.run(args, options)  # type: ignore[no-any-return]
                # Inside another op, the line is that op's.
                if not trace.operands:
                    trace.locate()
                trace.operands.append((*args, *options.values()) if options else args)
                try:
                    return body(*args, **options)
                finally:
                    trace.operands.pop()
            except Error as error:
                put_user_line(error)
                raise

        return op

    return decorate


def encode_axes(axes: Axes) -> tuple[int, ...]:
    return tuple(integer(axis, "an axis") for axis in (axes if is_listed(axes) else [axes]))


def resolve_axis(op: str, axis: object, rank: int) -> int:
    return building().builder.axis(op, integer(axis, "an axis"), rank)


def resolve_axes(op: str, axes: Axes | None, rank: int) -> tuple[int, ...]:
    """As numbers from 0. None means all of them."""
    return tuple(
        resolve_axis(op, axis, rank)
        for axis in (range(rank) if axes is None else encode_axes(axes))
    )


def cast(x: object, dtype: DType) -> Tensor:
    trace = building()
    return trace.tensor(trace.builder.cast(trace.value(x), dtype.value))


def widened(*operands: object) -> tuple[list[Tensor], DType]:
    """The operands in the float type that a composition computes in, and its result's dtype.

    Computing float16 and bfloat16 in float32 makes a composition round once, fused or not.
    """
    tensors = [as_tensor(operand) for operand in operands]
    dtype = DType(functools.reduce(answers.promote, [x.dtype.value for x in tensors]))
    wide = DType.float64 if dtype is DType.float64 else DType.float32
    return [cast(x, wide) for x in tensors], dtype if dtype.is_float() else wide
