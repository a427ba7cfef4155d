"""Elementwise ops, with PyTorch's promotion."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import Any

import torch
from torch._prims_common import ELEMENTWISE_TYPE_PROMOTION_KIND, elementwise_dtypes

import ferrule.functional as F
from ferrule._ops.elementwise import apply, convert
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.torch._rules.table import Call, require, rule
from ferrule.torch._tensors import DTYPES

# Computed in the result's dtype. A name alone is the same on both sides.
_FUNCTIONS = """
    abs acos acosh asin asinh atan atan2 atanh bitwise_and bitwise_left_shift bitwise_or
    bitwise_right_shift bitwise_xor bitwise_not ceil copysign cos cosh erf exp expm1 floor
    floor_divide fmod hypot log log10 log1p log2 maximum minimum mul=multiply neg=negative
    reciprocal relu remainder round.default=round rsqrt sigmoid silu sin sinh sqrt tan tanh trunc
    true_divide clamp_min=maximum clamp_max=minimum
"""
# Computed in the operands' common dtype.
_PREDICATES = """
    eq=equal ne=not_equal lt=less le=less_equal gt=greater ge=greater_equal isinf isnan signbit
    logical_and logical_not logical_or logical_xor
"""


def _common_dtype(call: Call) -> DType:
    examples = map(call.example, range(len(call.node.args)))
    kind = ELEMENTWISE_TYPE_PROMOTION_KIND.DEFAULT
    return DTYPES[elementwise_dtypes(*examples, type_promotion_kind=kind)[1]]


def _function(name: str) -> Callable[..., Tensor]:
    return lambda call, *operands: getattr(F, name)(*map(call.operand, operands))


def _predicate(name: str) -> Callable[..., Tensor]:
    def lower(call: Call, *operands: Any) -> Tensor:
        dtype = _common_dtype(call)
        # Unlike in arithmetic, a number is rounded to the dtype.
        return getattr(F, name)(*[convert(call.operand(x, dtype), dtype) for x in operands])  # type: ignore[no-any-return]

    return lower


for _entries, _make in (_FUNCTIONS, _function), (_PREDICATES, _predicate):
    for _entry in _entries.split():
        rule(_entry.partition("=")[0])(_make(_entry.rpartition("=")[2]))


def _scaled(call: Call, x: Any, factor: Any) -> Tensor:
    is_one = isinstance(factor, int | float) and factor == 1
    return call.operand(x) if is_one else call.operand(x) * call.operand(factor)


@rule("add.Tensor add.Scalar")
def add(call: Call, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    return call.operand(x) + _scaled(call, y, alpha)


@rule("sub.Tensor sub.Scalar")
def sub(call: Call, x: Any, y: Any, alpha: Any = 1) -> Tensor:
    return call.operand(x) - _scaled(call, y, alpha)


@rule("div.Tensor div.Scalar div.Tensor_mode div.Scalar_mode")
def div(call: Call, x: Any, y: Any, rounding_mode: str | None = None) -> Tensor:
    name = {None: "divide", "floor": "floor_divide", "trunc": "trunc_divide"}[rounding_mode]
    return apply(name, call.operand(x), call.operand(y))


@rule("pow.Tensor_Tensor pow.Tensor_Scalar pow.Scalar")
def power(call: Call, x: Any, y: Any) -> Tensor:
    require(call.dtype is not DType.bool, "bool")
    if isinstance(y, float) and y == -0.5:
        return apply("rsqrt", call.operand(x))
    return call.operand(x) ** call.operand(y)


@rule("exp2")
def exp2(call: Call, x: Tensor) -> Tensor:
    return call.operand(2) ** call.operand(x)


@rule("sign.default")
def sign(call: Call, x: Tensor) -> Tensor:
    """PyTorch gives 0 for NaN."""
    return x if x.dtype is DType.bool else apply("where", x > 0, 1, apply("where", x < 0, -1, 0))


@rule("round.decimals")
def round_to(call: Call, x: Tensor, *, decimals: int) -> Tensor:
    scale = 10.0 ** abs(decimals)
    if decimals < 0:
        return apply("round", call.operand(x) / scale) * scale
    return apply("round", call.operand(x) * scale) / scale


@rule("fmax fmin")
def extreme_number(call: Call, x: Tensor, y: Tensor) -> Tensor:
    x, y = call.operand(x), call.operand(y)
    wins = x > y if call.node.target is torch.ops.aten.fmax.default else x < y
    return apply("where", wins | apply("isnan", y), x, y)


@rule("clamp hardtanh")
def clamp(call: Call, x: Tensor, min: Any = None, max: Any = None) -> Tensor:
    if call.node.target is torch.ops.aten.hardtanh.default:
        min, max = -1 if min is None else min, 1 if max is None else max
    return F.clip(call.operand(x), *[None if y is None else call.operand(y) for y in (min, max)])


@rule("where.self")
def where(call: Call, condition: Tensor, x: Any, y: Any) -> Tensor:
    return apply("where", call.operand(condition, DType.bool), call.operand(x), call.operand(y))


@rule("masked_fill.Scalar masked_fill.Tensor")
def masked_fill(call: Call, x: Tensor, mask: Tensor, value: Any) -> Tensor:
    return where(call, mask, value, x)


@rule("gelu.default")
def gelu(call: Call, x: Tensor, *, approximate: str = "none") -> Tensor:
    return F.gelu(x, approximate)


@rule("erfc.default")
def erfc(call: Call, x: Tensor) -> Tensor:
    """Far from 0, where 1 - erf(x) cancels, Laplace's continued fraction converges quickly."""
    x = call.operand(x, DType.float64)
    tail = x
    for term in range(32 if call.dtype is DType.float64 else 8, 0, -1):
        tail = x + term / 2 / tail
    far = apply("exp", -x * x) / (tail * math.sqrt(math.pi))
    return apply("where", x > (2.5 if call.dtype is DType.float64 else 4), far, 1 - apply("erf", x))


@rule("_to_copy.default prims::convert_element_type")
def to_copy(call: Call, x: Any, *_: object, **options: object) -> Tensor:
    require(not options.get("pin_memory"), "pinned memory")
    return call.operand(x)


@rule("clone.default alias.default detach.default lift_fresh.default lift_fresh_copy.default")
def identity(call: Call, x: Tensor, **_: object) -> Tensor:
    return x


@rule("copy.default")
def copy(call: Call, destination: Tensor, source: Any, non_blocking: bool = False) -> Tensor:
    x = call.operand(source)
    return x.reshape(x.shape[max(x.ndim - destination.ndim, 0) :])
