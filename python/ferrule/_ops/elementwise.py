"""Elementwise functions: those of the compiler's table, and short compositions of them."""

from __future__ import annotations

import functools
import math
from collections.abc import Callable, Sequence

from ferrule._cache import answers
from ferrule._ops.operation import VALUE, VALUES, cast, operation, widened
from ferrule._source import located
from ferrule._tensor import Tensor, TensorLike
from ferrule._trace import building
from ferrule.dtype import DType, DTypeLike
from ferrule.errors import ArgumentError

# NumPy's names for rows of the table.
ALIASES = {
    "absolute": "abs",
    "arccos": "acos",
    "arccosh": "acosh",
    "arcsin": "asin",
    "arcsinh": "asinh",
    "arctan": "atan",
    "arctan2": "atan2",
    "arctanh": "atanh",
    "bitwise_not": "bitwise_invert",
    "invert": "bitwise_invert",
    "left_shift": "bitwise_left_shift",
    "mod": "remainder",
    "power": "pow",
    "right_shift": "bitwise_right_shift",
    "rint": "round",
    "true_divide": "divide",
}


@operation(operands=VALUES)
def _elementwise(name: str, operands: Sequence[TensorLike]) -> Tensor:
    trace = building()
    return trace.tensor(trace.builder.elementwise(name, trace.values(operands)))


def apply(name: str, *operands: TensorLike) -> Tensor:
    return _elementwise(name, operands)


def _function(name: str, summary: str) -> Callable[..., Tensor]:
    def function(*operands: TensorLike) -> Tensor:
        return _elementwise(name, operands)

    function.__name__ = function.__qualname__ = name
    function.__module__, function.__doc__ = "ferrule.functional", summary
    return function


@functools.cache
def table() -> dict[str, Callable[..., Tensor]]:
    """A function for each row and each alias."""
    rows = answers.elementwise_table()
    functions = {name: _function(name, summary) for name, (summary, _) in rows.items()}
    return functions | {alias: functions[name] for alias, name in ALIASES.items()}


@operation(x=VALUE)
def astype(x: TensorLike, /, dtype: DTypeLike) -> Tensor:
    """Convert to `dtype`. Floats round to nearest even, and saturate to integers; NaN gives 0."""
    return cast(x, DType.from_numpy(dtype))


def convert(x: Tensor, dtype: DType) -> Tensor:
    """The cast of PyTorch and ONNX, in which a float that is out of range wraps."""
    if x.dtype is dtype:
        return x
    if x.dtype.is_float() and dtype.is_integral() and dtype.size_in_bytes < 8:
        x = astype(x, DType.int64)
    return astype(x, dtype)


@operation(x=VALUE)
def copy(x: TensorLike, /) -> Tensor:
    """The same elements, in a tensor that can be assigned to without changing `x`."""
    trace = building()
    return trace.tensor(trace.value(x))


positive = copy


def result_type(*operands: Tensor | DTypeLike) -> DType:
    """The dtype that tensors of these dtypes promote to."""
    codes = [DType.from_numpy(x.dtype if isinstance(x, Tensor) else x).value for x in operands]
    return DType(functools.reduce(answers.promote, codes, DType.bool.value))


@operation(x=VALUE)
def square(x: TensorLike, /) -> Tensor:
    """Each element times itself."""
    return apply("multiply", x, x)


@operation(x=VALUE)
def reciprocal(x: TensorLike, /) -> Tensor:
    """One over each element."""
    return apply("divide", 1, x)


@operation(x=VALUE)
def logical_not(x: TensorLike, /) -> Tensor:
    """Whether each element is zero."""
    return ~cast(x, DType.bool)


@operation(x=VALUE, y=VALUE)
def logical_and(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Whether neither is zero."""
    return cast(x, DType.bool) & cast(y, DType.bool)


@operation(x=VALUE, y=VALUE)
def logical_or(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Whether either is not zero."""
    return cast(x, DType.bool) | cast(y, DType.bool)


@operation(x=VALUE, y=VALUE)
def logical_xor(x: TensorLike, y: TensorLike, /) -> Tensor:
    """Whether exactly one is zero."""
    return cast(x, DType.bool) ^ cast(y, DType.bool)


@operation(x=VALUE, y=VALUE)
def logaddexp(x: TensorLike, y: TensorLike, /) -> Tensor:
    """log(exp(x) + exp(y)), without overflow."""
    (high, low), dtype = widened(apply("maximum", x, y), apply("minimum", x, y))
    # Equal infinities have no difference.
    gap = apply("where", high == low, 0, low - high)
    return cast(high + apply("log1p", apply("exp", gap)), dtype)


@operation(x=VALUE, min=VALUE, max=VALUE)
def clip(x: TensorLike, /, min: TensorLike | None = None, max: TensorLike | None = None) -> Tensor:
    """Raise elements to `min` and lower them to `max`. NaN stays NaN."""
    result = copy(x)
    if min is not None:
        result = apply("maximum", result, min)
    return result if max is None else apply("minimum", result, max)


@operation(x=VALUE)
def relu(x: TensorLike, /) -> Tensor:
    """max(x, 0)."""
    return apply("maximum", x, 0)


def _gated(x: TensorLike, gate: Tensor) -> Tensor:
    """x * sigmoid(gate)"""
    return x / (1 + apply("exp", -gate))


@operation(x=VALUE)
def sigmoid(x: TensorLike, /) -> Tensor:
    """1 / (1 + exp(-x))."""
    (wide,), dtype = widened(x)
    return cast(_gated(1, wide), dtype)


@operation(x=VALUE)
def silu(x: TensorLike, /) -> Tensor:
    """x * sigmoid(x)."""
    (wide,), dtype = widened(x)
    return cast(_gated(wide, wide), dtype)


@operation(x=VALUE)
def gelu(x: TensorLike, /, approximate: str = "none") -> Tensor:
    """x times the normal distribution's integral up to x, or with "tanh" the usual estimate."""
    (wide,), dtype = widened(x)
    if approximate == "none":
        return cast(0.5 * wide * (1 + apply("erf", wide * math.sqrt(0.5))), dtype)
    if approximate != "tanh":
        raise located(
            ArgumentError, f'gelu: approximate must be "none" or "tanh", not {approximate!r}'
        )
    # (1 + tanh(u)) / 2 is sigmoid(2u), which is cheaper and does not cancel for negative u.
    slope = 2 * math.sqrt(2 / math.pi)
    return cast(_gated(wide, wide * (slope + slope * 0.044715 * (wide * wide))), dtype)
