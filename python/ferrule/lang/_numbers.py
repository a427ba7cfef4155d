"""Numbers and short vectors at run time. Their arithmetic is the graph dialect's, by name."""

from __future__ import annotations

import functools
import math
import struct
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np

from ferrule._cache import answers
from ferrule.dtype import DType
from ferrule.lang._source import Refusal
from ferrule.lang._writer import Operand, current, dtype_text


class Kind(NamedTuple):
    """The type of a number. A weak one is Python's, and gives way to the dtype that it meets."""

    dtype: DType
    is_weak: bool = False

    @property
    def text(self) -> str:
        return "index" if self == INDEX else dtype_text(self.dtype)

    def __str__(self) -> str:
        return {INDEX: "int", REAL: "float"}.get(self, self.dtype.name)


BOOL, SINGLE = Kind(DType.bool), Kind(DType.float32)
INDEX, REAL = Kind(DType.int64, is_weak=True), Kind(DType.float64, is_weak=True)

MOST_LANES = 64

_TESTS = {"equal", "not_equal", "less", "less_equal", "greater", "greater_equal"}
_TESTS |= {"isnan", "isinf", "isfinite", "signbit"}


def computed_as(dtype: DType) -> Kind:
    return SINGLE if dtype in (DType.float16, DType.bfloat16) else Kind(dtype)


def kind_declared_by(annotation: object) -> Kind:
    if isinstance(annotation, DType):
        return computed_as(annotation)
    return INDEX if annotation is int else REAL if annotation is float else BOOL


def _operator(name: str, reflected: bool = False) -> Callable[..., Any]:
    return lambda *operands: apply(name, *(operands[::-1] if reflected else operands))


class Arithmetic:
    __add__, __radd__ = _operator("add"), _operator("add", True)
    __sub__, __rsub__ = _operator("subtract"), _operator("subtract", True)
    __mul__, __rmul__ = _operator("multiply"), _operator("multiply", True)
    __floordiv__, __rfloordiv__ = _operator("floor_divide"), _operator("floor_divide", True)
    __mod__, __rmod__ = _operator("remainder"), _operator("remainder", True)
    __and__ = __rand__ = _operator("bitwise_and")
    __or__ = __ror__ = _operator("bitwise_or")
    __xor__ = __rxor__ = _operator("bitwise_xor")
    __lshift__, __rlshift__ = _operator("bitwise_left_shift"), _operator("bitwise_left_shift", True)
    __rshift__ = _operator("bitwise_right_shift")
    __rrshift__ = _operator("bitwise_right_shift", True)
    __lt__, __le__ = _operator("less"), _operator("less_equal")
    __gt__, __ge__ = _operator("greater"), _operator("greater_equal")
    __eq__, __ne__ = _operator("equal"), _operator("not_equal")
    __neg__, __abs__ = _operator("negative"), _operator("abs")
    __invert__, __rpow__ = _operator("bitwise_invert"), _operator("pow", True)

    def __pos__(self) -> Any:
        return self

    def __truediv__(self, other: object) -> Any:
        return apply("divide", self, other, on_floats=True)

    def __rtruediv__(self, other: object) -> Any:
        return apply("divide", other, self, on_floats=True)

    def __pow__(self, exponent: object) -> Any:
        # As in a graph, so that an op gives the same result wherever it runs.
        if type(exponent) is float and exponent == 0.5:
            return apply("sqrt", self, on_floats=True)
        if isinstance(exponent, int | float) and exponent in (2, 3, 4):
            base: Any = self * 1.0 if type(exponent) is float else self
            square = base * base
            return square if exponent == 2 else square * (base if exponent == 3 else square)
        return apply("pow", self, exponent)

    def __bool__(self) -> bool:
        raise Refusal("this is known only at run time, but a constant is needed: use fl.Const")

    __index__ = __bool__


class Number(Operand, Arithmetic):
    def __init__(self, kind: Kind) -> None:
        super().__init__()
        self.kind = kind

    @property
    def dtype(self) -> DType:
        return self.kind.dtype

    @property
    def type_text(self) -> str:
        return self.kind.text.removeprefix("u")

    def __repr__(self) -> str:
        return f"a run-time {self.kind}"


class Vector(Arithmetic):
    """A few numbers of one type, on which operators and maths act lane by lane."""

    def __init__(self, lanes: Iterable[Any]) -> None:
        given = tuple(lanes)
        if not 1 <= len(given) <= MOST_LANES:
            raise Refusal(f"a vector has 1 to {MOST_LANES} lanes, not {len(given)}")
        kind = common_kind(*given)
        is_dynamic = any(isinstance(lane, Number) for lane in given)
        self.lanes = tuple(convert(lane, kind) for lane in given) if is_dynamic else given

    @staticmethod
    def unchecked(lanes: Iterable[Any]) -> Vector:
        """Emits nothing, so the lanes may be the results of an op that is still to come."""
        vector = Vector.__new__(Vector)
        vector.lanes = tuple(lanes)
        return vector

    @property
    def dtype(self) -> DType:
        return common_kind(*self.lanes).dtype

    def __len__(self) -> int:
        return len(self.lanes)

    def __iter__(self) -> Iterator[Any]:
        return iter(self.lanes)

    def __getitem__(self, key: int | slice) -> Any:
        return Vector(self.lanes[key]) if isinstance(key, slice) else self.lanes[key]

    def sum(self) -> Any:
        return functools.reduce(lambda x, y: x + y, self.lanes)

    def max(self) -> Any:
        return functools.reduce(_operator("maximum"), self.lanes)

    def min(self) -> Any:
        return functools.reduce(_operator("minimum"), self.lanes)

    def __repr__(self) -> str:
        return f"a vector of {len(self)}"


def is_number(value: object) -> bool:
    return isinstance(value, int | float | Number)


def kind_of(value: object) -> Kind:
    if isinstance(value, Number):
        return value.kind
    if not is_number(value):
        raise Refusal(f"a number is needed, not {value!r}")
    return BOOL if isinstance(value, bool) else INDEX if isinstance(value, int) else REAL


def common_kind(*values: object) -> Kind:
    kinds = [kind_of(value) for value in values]
    dynamic = [value.kind for value in values if isinstance(value, Number)]
    codes = [kind.dtype.value for kind in kinds if not kind.is_weak]
    strong = DType(functools.reduce(answers.promote, codes, DType.bool.value))
    if strong.is_float():
        return Kind(strong)
    if REAL in kinds:
        return REAL if set(dynamic) - {BOOL} == {REAL} else SINGLE
    if strong is DType.bool:
        return INDEX if INDEX in kinds else BOOL
    # Positions must not wrap where they meet narrow data.
    return Kind(DType.int64 if INDEX in dynamic and strong is not DType.uint64 else strong)


def _literal(value: float, kind: Kind) -> str:
    dtype = kind.dtype
    if dtype is DType.bool:
        return str(bool(value)).lower()
    if dtype.is_float():
        with np.errstate(over="ignore"):
            rounded = float(dtype.to_numpy().type(value))
        bits = struct.pack(">d" if dtype is DType.float64 else ">f", rounded)
        return f"{rounded:.17e}" if math.isfinite(rounded) else f"0x{bits.hex()}"
    limits = np.iinfo(dtype.name)
    if not limits.min <= value <= limits.max:
        raise Refusal(f"{value} does not fit {dtype}")
    return str(int(value))


def convert(value: Any, kind: Kind) -> Number:
    """Floats saturate to integers, and integers wrap."""
    function = current()
    if kind_of(value) == kind and isinstance(value, Number):
        return value
    result = Number(kind if kind.is_weak else computed_as(kind.dtype))
    if isinstance(value, Number):
        attributes = f"from = {value.kind.text}, to = {kind.text}"
        function.emit_op("kernel.cast", [value], attributes, result, is_pure=True)
    else:
        suffix = "" if kind == BOOL else f" : {result.type_text}"
        function.emit(f"arith.constant {_literal(value, kind)}{suffix}", result, is_pure=True)
    return result


def assigned(value: object, kind: Kind, target: str) -> Number:
    """`value` as `kind`, which must not be of a lower sort."""
    given, wanted = kind_of(value), kind.dtype
    if (given.dtype.is_float() and not wanted.is_float()) or (kind == BOOL != given):
        cast = "int" if kind == INDEX else "bool" if kind == BOOL else f"fl.{short_name(wanted)}"
        raise Refusal(f"{target} is {kind}, but is given {given}: convert it with {cast}(...)")
    return convert(value, kind)


def short_name(dtype: DType) -> str:
    return dtype_text(dtype).replace("ui", "u")


def as_index(value: object, what: str) -> Number:
    if not is_number(value) or not kind_of(value).dtype.is_integral():
        raise Refusal(f"{what} must be an integer, not {value!r}")
    return convert(value, INDEX)


def truth(value: object) -> Number | bool:
    if isinstance(value, Number):
        return convert(value, BOOL)
    if isinstance(value, Vector | Operand):
        raise Refusal(f"{value!r} is neither true nor false: test an element, or use any or all")
    return bool(value)


def lane_wise(function: Callable[..., Any], *operands: object) -> Any:
    counts = {len(operand) for operand in operands if isinstance(operand, Vector)}
    if not counts:
        return function(*operands)
    if len(counts) > 1:
        raise Refusal(f"the vectors' lengths differ: {min(counts)} and {max(counts)}")
    columns = [x.lanes if isinstance(x, Vector) else [x] * max(counts) for x in operands]
    return Vector(map(function, *columns))


def _emit_apply(name: str, kind: Kind, operands: list[Number]) -> Number:
    result = Number(BOOL if name in _TESTS else kind)
    attributes = f"function = {name}, dtype = {kind.text}"
    current().emit_op("kernel.apply", operands, attributes, result, is_pure=True)
    return result


def apply(name: str, *operands: object, on_floats: bool = False) -> Any:
    """With `on_floats`, integers become float32."""

    def on_lane(*lane: object) -> Number:
        kind = common_kind(*lane, *[0.0] * on_floats)
        # Python counts with its booleans.
        if kind == BOOL and name in ("add", "subtract", "multiply", "negative"):
            kind = INDEX
        return _emit_apply(name, kind, [convert(operand, kind) for operand in lane])

    return lane_wise(on_lane, *operands)


def where(condition: object, x: object, y: object) -> Any:
    """`x` where `condition` holds, else `y`. Both are evaluated."""

    def on_lane(holds: object, x: object, y: object) -> Any:
        holds, kind = truth(holds), common_kind(x, y)
        if not isinstance(holds, Number):
            return x if holds else y
        # The width pass learns bounds from a conjunction, but not from a choice.
        if kind == BOOL and (y is False or x is True):
            return holds & x if y is False else holds | y
        return _emit_apply("where", kind, [holds, convert(x, kind), convert(y, kind)])

    return lane_wise(on_lane, condition, x, y)
