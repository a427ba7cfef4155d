"""Python's arithmetic on symbolic numbers, inside a Ferrule graph."""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any

import ferrule.functional as F
from ferrule._devices import DeviceRef
from ferrule._ops.elementwise import apply
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.errors import UnsupportedError

_DTYPES: dict[type, DType] = {float: DType.float64, bool: DType.bool}


def as_number(x: Any) -> Tensor:
    """A scalar on the host, as wide as Python's."""
    if isinstance(x, Tensor):
        kind = x.dtype
        dtype = DType.float64 if kind.is_float() else kind if kind is DType.bool else DType.int64
        return x.reshape().to(DeviceRef.CPU()).astype(dtype)
    return F.full((), x, _DTYPES.get(type(x), DType.int64), DeviceRef.CPU())


def _real(x: Tensor) -> Tensor:
    return x.astype(DType.float64)


def _plain(name: str) -> Callable[..., Tensor]:
    return functools.partial(apply, name)


def _folded(name: str) -> Callable[..., Tensor]:
    return lambda *operands: functools.reduce(_plain(name), operands)


def _whole(name: str) -> Callable[..., Tensor]:
    return lambda x: (apply(name, x) if x.dtype.is_float() else x).astype(DType.int64)


# By the names of Python's operators and functions, to which PyTorch may add "sym_".
_FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "add": _plain("add"),
    "sub": _plain("subtract"),
    "mul": _plain("multiply"),
    "truediv": lambda x, y: _real(x) / _real(y),
    "floordiv": _plain("floor_divide"),
    "mod": _plain("remainder"),
    "pow": _plain("pow"),
    "neg": _plain("negative"),
    "abs": _plain("abs"),
    "sqrt": lambda x: apply("sqrt", _real(x)),
    "log2": lambda x: apply("log2", _real(x)),
    "max": _folded("maximum"),
    "min": _folded("minimum"),
    "eq": _plain("equal"),
    "ne": _plain("not_equal"),
    "lt": _plain("less"),
    "le": _plain("less_equal"),
    "gt": _plain("greater"),
    "ge": _plain("greater_equal"),
    "and": _folded("bitwise_and"),
    "or": _folded("bitwise_or"),
    "not": _plain("logical_not"),
    "ite": _plain("where"),
    "float": _real,
    "int": _whole("trunc"),
    **{name: _whole(name) for name in ("trunc", "floor", "ceil", "round")},
}


def compute(name: str, *operands: Any) -> Tensor:
    function = _FUNCTIONS.get(name.strip("_").removeprefix("sym_"))
    if function is None or (name == "round" and len(operands) > 1):
        raise UnsupportedError(f"{name} of a symbolic number")
    return function(*map(as_number, operands))
