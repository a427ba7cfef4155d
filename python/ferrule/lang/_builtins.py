"""What Python's builtins, its math module and subscripts mean for run-time values."""

from __future__ import annotations

import functools
import math
import operator
import sys
import types
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

from ferrule.dtype import DType
from ferrule.lang import _maths
from ferrule.lang._arrays import Array, Flat, Span, check
from ferrule.lang._flow import choose, negation
from ferrule.lang._numbers import (
    BOOL,
    INDEX,
    SINGLE,
    Kind,
    Number,
    Vector,
    apply,
    as_index,
    convert,
    lane_wise,
    truth,
    where,
)
from ferrule.lang._source import Refusal
from ferrule.lang._text import Text, print_values
from ferrule.lang._writer import Operand, current


class Axes(NamedTuple):
    x: Any
    y: Any
    z: Any


@dataclass(frozen=True)
class Range:
    """A range with a bound that is known only at run time."""

    start: Any
    stop: Any
    step: Any = 1


def is_dynamic(value: object) -> bool:
    if isinstance(value, tuple):
        return any(map(is_dynamic, value))
    return isinstance(value, Operand | Flat | Vector | Range | Text)


def items_of(value: object) -> tuple[Any, ...]:
    """The items of something whose length is known while compiling."""
    if isinstance(value, tuple | Vector | range):
        return tuple(value)
    if isinstance(value, Range):
        raise Refusal("this range must have constant bounds: use fl.Const, or a for statement")
    raise Refusal(f"{value!r} has no items to take one by one: loop over a range, and index it")


def _selected(items: tuple[Any, ...], key: Number) -> Number:
    index = as_index(key, "an index")
    if current().module.check_bounds:
        message = f"index {{0}} is out of range for {len(items)} items"
        check((index >= 0) & (index < len(items)), "index", message, index)
    return index


def item(whole: Any, key: Any) -> Any:
    if isinstance(whole, Number):
        raise Refusal(f"{whole!r} has no elements")
    if isinstance(whole, Array | Flat) or not isinstance(key, Number | Span):
        return whole[key]
    if isinstance(key, Span):
        return Vector(item(whole, key.start + lane) for lane in range(key.length))
    items = items_of(whole)
    index, chosen = _selected(items, key), items[0]
    for number, each in enumerate(items[1:], 1):
        chosen = where(index == number, each, chosen)
    return chosen


def with_item(whole: Any, key: Any, value: Any) -> Any:
    """A list or a vector with one item replaced."""
    items = list(items_of(whole))
    if isinstance(key, Number):
        index = _selected(tuple(items), key)
        items = [where(index == number, value, each) for number, each in enumerate(items)]
    else:
        items[key] = value
    return Vector(items) if isinstance(whole, Vector) else tuple(items)


def _all(values: Any) -> Any:
    return functools.reduce(lambda x, y: choose(x, lambda: truth(y), lambda: False), values, True)


def _any(values: Any) -> Any:
    return negation(_all(negation(value) for value in items_of(values)))


def equal(x: Any, y: Any) -> Any:
    if isinstance(x, tuple) and isinstance(y, tuple):
        return len(x) == len(y) and _all(map(equal, x, y))
    return x == y


def not_equal(x: Any, y: Any) -> Any:
    return negation(equal(x, y)) if isinstance(x, tuple) else x != y


def contains(value: object, items: object) -> Any:
    if isinstance(items, str | range) and not is_dynamic(value):
        return value in items
    return _any(tuple(equal(value, each) for each in items_of(items)))


def _range(*bounds: Any) -> Range:
    return Range(0, *bounds) if len(bounds) == 1 else Range(*bounds)


def _extreme(name: str) -> Callable[..., Any]:
    def extreme(*values: Any) -> Any:
        listed = items_of(values[0]) if len(values) == 1 else values
        return functools.reduce(functools.partial(apply, name), listed)

    return extreme


def _cast(kind: Kind) -> Callable[[Any], Any]:
    return lambda value: lane_wise(lambda lane: convert(lane, kind), value)


def _to_float(value: Any) -> Any:
    return value if value.dtype.is_float() else _cast(SINGLE)(value)


def _to_integer(rounding: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: _cast(INDEX)(rounding(value))


def _sum(values: Any, *start: Any) -> Any:
    return functools.reduce(operator.add, (*start, *items_of(values)))


_ON_RUN_TIME_VALUES: dict[Any, Callable[..., Any]] = {
    range: _range,
    len: lambda x: x.shape[0] if isinstance(x, Array | Flat) else len(x),
    min: _extreme("minimum"),
    max: _extreme("maximum"),
    abs: abs,
    pow: operator.pow,
    divmod: lambda x, y: (x // y, x % y),
    int: _cast(INDEX),
    float: _to_float,
    bool: _cast(BOOL),
    round: _to_integer(_maths.round),
    sum: _sum,
    all: lambda values: _all(items_of(values)),
    any: _any,
    math.floor: _to_integer(_maths.floor),
    math.ceil: _to_integer(_maths.ceil),
    math.trunc: _to_integer(_maths.trunc),
    math.fabs: lambda x: abs(_to_float(x)),
    math.pow: lambda x, y: apply("pow", x, y, on_floats=True),
    math.prod: lambda values: functools.reduce(operator.mul, items_of(values)),
}
_ON_RUN_TIME_VALUES |= {
    getattr(math, name): getattr(_maths, name)
    for name in dir(_maths)
    if name[0] != "_" and hasattr(math, name) and getattr(math, name) not in _ON_RUN_TIME_VALUES
}

_ON_ANY_VALUES: dict[Any, Callable[..., Any]] = {
    print: print_values,
    tuple: items_of,
    list: items_of,
    reversed: lambda x: x[::-1] if isinstance(x, range) else items_of(x)[::-1],
    enumerate: lambda x, start=0: tuple(enumerate(items_of(x), start)),
    zip: lambda *x, strict=False: tuple(zip(*map(items_of, x), strict=strict)),
}


def find(callee: Any) -> Callable[..., Any] | None:
    """How to call `callee` while translating. None if its source is to be translated."""
    if isinstance(callee, DType):
        return _cast(Kind(callee))
    if isinstance(callee, type) and hasattr(callee, "_fields"):
        return callee
    module = getattr(callee, "__module__", None) or ""
    if module.startswith("ferrule.lang.") and module != "ferrule.lang._library":
        return callee if callable(callee) else None
    if isinstance(getattr(callee, "__self__", None), DType | int | float | str):
        return callee  # type: ignore[no-any-return]
    if not isinstance(callee, type | types.BuiltinFunctionType):
        return None
    if callee in _ON_ANY_VALUES:
        return _ON_ANY_VALUES[callee]
    if callee not in _ON_RUN_TIME_VALUES and module != "math":
        return None

    def call(*args: Any, **kwargs: Any) -> Any:
        if not is_dynamic(args):
            return callee(*args, **kwargs)
        if kwargs or callee not in _ON_RUN_TIME_VALUES:
            raise Refusal(f"this use of {callee.__name__} needs constants: see ferrule.lang")
        return _ON_RUN_TIME_VALUES[callee](*args)

    return call


def is_foreign(function: types.FunctionType) -> bool:
    """Whether it is from a library that is not written for kernels."""
    package = function.__module__.partition(".")[0]
    is_ours = function.__module__ == "ferrule.lang._library"
    return not is_ours and package in {"ferrule", "numpy", "torch", *sys.stdlib_module_names}
