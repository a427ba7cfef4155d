"""Elementwise ops and casts."""

from __future__ import annotations

import functools
from collections.abc import Callable

import ferrule.functional as F
from ferrule._ops.elementwise import convert
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.onnx._files import code_of, dtype_of
from ferrule.onnx._rules.table import Node, aligned, only, require, rule, wide
from ferrule.onnx._values import Value, numbers

_SAME_NAME = """Abs Acos Acosh Add Asin Asinh Atan Atanh Ceil Cos Cosh Equal Exp Expm1 Floor Greater
    IsNaN Less Log1p Reciprocal Relu Round Sigmoid Sign Sin Sinh Sqrt Tan Tanh Where"""
_FUNCTIONS = {name: name.lower() for name in _SAME_NAME.split()} | {
    "And": "logical_and",
    "BitwiseAnd": "bitwise_and",
    "BitwiseNot": "bitwise_invert",
    "BitwiseOr": "bitwise_or",
    "BitwiseXor": "bitwise_xor",
    "GreaterOrEqual": "greater_equal",
    "LessOrEqual": "less_equal",
    "Mul": "multiply",
    "Neg": "negative",
    "Not": "logical_not",
    "Or": "logical_or",
    "Sub": "subtract",
    "Xor": "logical_xor",
}


@rule(" ".join(_FUNCTIONS))
def _plain(node: Node, *operands: Tensor) -> Tensor:
    function: Callable[..., Tensor] = getattr(F, _FUNCTIONS[node.op])
    return function(*aligned(*operands))


@rule("Max Min Sum Mean")
def _combine(node: Node, *operands: Tensor) -> Tensor:
    function = {"Max": F.maximum, "Min": F.minimum}.get(node.op, F.add)
    result = functools.reduce(function, aligned(*operands))
    return result / len(operands) if node.op == "Mean" else result


@rule("Erf")
def _erf(x: Tensor) -> Tensor:
    return F.erf(x).astype(x.dtype)


@rule("Div")
def _divide(x: Tensor, y: Tensor) -> Tensor:
    return (F.divide if x.dtype.is_float() else F.trunc_divide)(*aligned(x, y))


@rule("Mod")
def _modulo(x: Tensor, y: Tensor, *, fmod: int) -> Tensor:
    return (F.fmod if fmod else F.remainder)(*aligned(x, y))


@rule("Pow")
def _power(x: Tensor, y: Tensor) -> Tensor:
    x, y = aligned(x, y)
    if x.dtype.is_integral() and y.dtype.is_float():
        return (x.astype(DType.float64) ** y).astype(x.dtype)
    if y.dtype.is_integral():
        y = y.astype(wide(x).dtype if x.dtype.is_float() else x.dtype)
    return (x**y).astype(x.dtype)


@rule("BitShift")
def _shift(x: Tensor, y: Tensor, *, direction: str) -> Tensor:
    x, y = aligned(x, y)
    return x << y if direction == "LEFT" else x >> y


@rule("IsInf")
def _is_infinite(x: Tensor, *, detect_negative: int, detect_positive: int) -> Tensor:
    return F.isinf(x) & F.where(x < 0, bool(detect_negative), bool(detect_positive))


@rule("Clip")
def _clip(x: Tensor, low: Tensor | None = None, high: Tensor | None = None) -> Tensor:
    return F.clip(x, *(None if each is None else each.reshape(()) for each in (low, high)))


@rule("Gelu")
def _gelu(x: Tensor, *, approximate: str) -> Tensor:
    return F.gelu(x, approximate)


@rule("Softplus")
def _softplus(x: Tensor) -> Tensor:
    """ONNX's function overflows."""
    return F.logaddexp(x, 0)


# The other attributes concern 8-bit floats.
@rule("Cast")
def _cast(x: Tensor, *, to: int, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return convert(x, dtype_of(to))


@rule("CastLike", on_values=True)
def _cast_like(
    node: Node, x: Value, like: Value, saturate: int = 1, round_mode: str = "up"
) -> Value:
    """As a Cast, so that the result does not seem to depend on the elements of `like`."""
    return node.derive("Cast", [x], to=code_of(like.tensor.dtype))


@rule("Dropout", numbers="training_mode")
def _dropout(
    node: Node, x: Tensor, ratio: object = None, training_mode: object = None, *, seed: int = 0
) -> tuple[Tensor, Tensor]:
    if only(training_mode):
        given = node.inputs[1]
        require(given and not numbers(given).any(), "training_mode, which needs random numbers")
    return x, F.ones_like(x, DType.bool)
