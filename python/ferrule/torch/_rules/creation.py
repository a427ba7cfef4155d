"""Ops that make tensors from sizes and numbers."""

from __future__ import annotations

from typing import Any

import ferrule.functional as F
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.torch._rules.table import Call, require, rule


def _filled(call: Call, value: Any, options: dict[str, object]) -> Tensor:
    require(not options.get("pin_memory"), "pinned memory")
    return call.operand(value)


@rule("""empty.memory_format empty_like.default empty_permuted.default empty_strided.default
    new_empty.default new_empty_strided.default zeros.default zeros_like.default""")
def zeros(call: Call, *_: object, **options: object) -> Tensor:
    return _filled(call, 0, options)


@rule("full.default full_like.default fill.Scalar fill.Tensor")
def full(call: Call, like: object, value: Any, **options: object) -> Tensor:
    return _filled(call, value, options)


@rule("scalar_tensor.default")
def scalar_tensor(call: Call, value: Any, **options: object) -> Tensor:
    return _filled(call, value, options)


def _steps(call: Call, start: Any, step: Any) -> Tensor:
    exact = DType.float64 if call.dtype.is_float() else DType.int64
    counts = F.arange(call.shape[0], dtype=exact, device=call.device)
    if (start, step) == (0, 1):
        return counts
    return call.operand(start, exact) + counts * call.operand(step, exact)


@rule("arange.default")
def arange(call: Call, end: object, **_: object) -> Tensor:
    return _steps(call, 0, 1)


@rule("arange.start arange.start_step")
def arange_from(call: Call, start: Any, end: object, step: Any = 1, **_: object) -> Tensor:
    return _steps(call, start, step)


@rule("prims::iota")
def iota(call: Call, length: object, *, start: Any, step: Any, **_: object) -> Tensor:
    return _steps(call, start, step)
