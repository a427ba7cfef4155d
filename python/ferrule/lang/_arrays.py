"""Arrays at run time: their sizes, loads, stores and atomic updates."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ferrule._dim import Size, encode_size
from ferrule.dtype import DType
from ferrule.lang._numbers import (
    INDEX,
    Kind,
    Number,
    Vector,
    as_index,
    assigned,
    computed_as,
    lane_wise,
)
from ferrule.lang._source import Refusal
from ferrule.lang._writer import Operand, current, dtype_text, inside, quote


@dataclass(frozen=True)
class Span:
    """`start:start + length` in a subscript."""

    start: Any
    length: int


@dataclass(frozen=True)
class Offset:
    """The position of a foreach loop that has no use for its single indices."""

    number: Any


class Position(tuple[Number, ...]):
    """The position of a foreach loop. It is told from an equal tuple by its identity."""


def _lanes_of(item: slice | Span, size: object) -> Vector:
    if isinstance(item, Span):
        return Vector(item.start + lane for lane in range(item.length))
    if isinstance(size, int):
        return Vector(range(size)[item])
    if item.stop is None or item.step is not None or min(item.start or 0, item.stop) < 0:
        raise Refusal("a slice is a vector of a constant length: write start:start + 4")
    return Vector(range(item.start or 0, item.stop))


class Array(Operand):
    """Dense row-major memory."""

    def __init__(self, label: str, dtype: DType, sizes: Sequence[Size | None]) -> None:
        super().__init__()
        self.label = label
        self.dtype = dtype
        self.sizes = tuple(sizes)  # as declared; None where nothing is
        self.is_read_only = self.is_shared = False

    @property
    def type_text(self) -> str:
        sizes = "".join(f"{size if isinstance(size, int) else '?'}x" for size in self.sizes)
        return f"!kernel.buffer<{sizes}{dtype_text(self.dtype)}>"

    def attributes(self, sizes: Sequence[Size | None] | None = None) -> list[str]:
        listed = (
            quote(f"_{self.label}[{axis}]") if size is None else str(encode_size(size))
            for axis, size in enumerate(self.sizes if sizes is None else sizes)
        )
        return [
            f"kernel.name = {quote(self.label)}",
            f"kernel.sizes = #kernel.sizes<{', '.join(listed)}>",
            *["kernel.read_only"] * self.is_read_only,
        ]

    def rename(self, label: str) -> None:
        """Gives a new array the name of its variable, for messages."""
        lines, old = current().region.lines, f"kernel.name = {quote(self.label)}"
        lines[:] = [
            x.replace(old, f"kernel.name = {quote(label)}", 1)
            if x.startswith(f"{self.name} = ")
            else x
            for x in lines
        ]
        self.label = label

    def size_along(self, axis: int) -> Number | int:
        size = self.sizes[axis]
        if isinstance(size, int):
            return size
        result = Number(INDEX)
        current().emit_op("kernel.dim", [self], f"axis = {axis}", result, is_pure=True)
        return result

    @property
    def shape(self) -> tuple[Any, ...]:
        return tuple(map(self.size_along, range(self.ndim)))

    @property
    def ndim(self) -> int:
        return len(self.sizes)

    @property
    def size(self) -> Any:
        first, *rest = self.shape or (1,)
        return math.prod(rest, start=first)

    @property
    def flat(self) -> Array | Flat:
        return self if self.ndim == 1 else Flat(self)

    def _indices(self, key: Any) -> list[Any]:
        function = inside(f"an element of {self.label!r}", "kernel", "foreach")
        # A plain index may well run over part of an axis whose size is declared.
        is_part = isinstance(key, Number) and self.ndim == 1 and self.sizes[0] is not None
        if key is function.position and function.aligned and not is_part:
            first = function.aligned[0]
            if self.ndim != first.ndim:
                raise Refusal(
                    f"{self.label!r} has rank {self.ndim}, but the loop runs over "
                    f"{first.label!r}, which has rank {first.ndim}"
                )
            function.aligned.append(self)
        if isinstance(key, Offset):
            return [key.number]
        items = list(key) if isinstance(key, tuple) else [key]
        if len(items) != self.ndim:
            raise Refusal(
                f"{self.label!r} has rank {self.ndim}, but is given {len(items)} indices: give "
                f"them all in one subscript, or count elements with {self.label}.flat[i]"
            )
        return [self._resolve(item, axis) for axis, item in enumerate(items)]

    def _resolve(self, item: Any, axis: int) -> Any:
        size = self.sizes[axis]
        if isinstance(item, slice | Span):
            return _lanes_of(item, size)
        if type(item) is int and isinstance(size, int) and not -size <= item < size:
            raise Refusal(
                f"index {item} is out of range for axis {axis} of {self.label!r}, of size {size}"
            )
        return self.size_along(axis) + item if type(item) is int and item < 0 else item

    def _place(self, indices: Sequence[Any]) -> str:
        numbers = [as_index(index, "an index") for index in indices]
        return f"{current().use(self)}[{current().use(*numbers)}]"

    def load(self, *indices: Any) -> Number:
        function, stored = current(), Number(Kind(self.dtype))
        function.emit(
            f"kernel.load {self._place(indices)} : {self.type_text} -> {stored.type_text}", stored
        )
        if stored.kind == computed_as(self.dtype):
            return stored
        result = Number(computed_as(self.dtype))
        function.emit(f"arith.extf {stored.name} : {stored.type_text} to f32", result)
        return result

    def _store(self, value: Any, *indices: Any) -> Number:
        function, kind = current(), Kind(self.dtype)
        is_wide = isinstance(value, Number) and value.dtype is DType.float64
        # A half float is rounded from the value as it is, so that it rounds once.
        stored = assigned(value, kind if is_wide else computed_as(self.dtype), repr(self.label))
        if stored.kind != kind:
            wide, stored = function.use(stored), Number(kind)
            function.emit(f"arith.truncf {wide} : f32 to {stored.type_text}", stored)
        types = f"{stored.type_text}, {self.type_text}"
        function.emit(f"kernel.store {function.use(stored)}, {self._place(indices)} : {types}")
        return stored

    def __getitem__(self, key: Any) -> Any:
        return lane_wise(self.load, *self._indices(key))

    def __setitem__(self, key: Any, value: Any) -> None:
        indices = self._indices(key)
        if isinstance(value, Vector) and not any(isinstance(i, Vector) for i in indices):
            raise Refusal(f"one element cannot hold {value!r}: store it to a slice")
        lane_wise(self._store, value, *indices)

    def update(self, kind: str, key: Any, *values: Any) -> Any:
        """An atomic update, which gives the element as it was before."""

        def on_lane(*operands: Any) -> Number:
            given, indices = operands[: len(values)], operands[len(values) :]
            numbers = [as_index(index, "an index") for index in indices]
            numbers += [assigned(x, computed_as(self.dtype), repr(self.label)) for x in given]
            old = Number(computed_as(self.dtype))
            current().emit_op("kernel.atomic", [self, *numbers], f"kind = {kind}", old)
            return old

        return lane_wise(on_lane, *values, *self._indices(key))

    def __repr__(self) -> str:
        return f"the array {self.label!r}"


class Flat:
    """An array's elements in row-major order, as one axis."""

    def __init__(self, array: Array) -> None:
        self.array = array
        self.dtype, self.ndim = array.dtype, 1

    @property
    def size(self) -> Any:
        return self.array.size

    @property
    def shape(self) -> tuple[Any]:
        return (self.size,)

    def _offset(self, key: Any) -> Offset:
        if isinstance(key, slice | Span):
            key = _lanes_of(key, self.size)
        return Offset(self.size + key if type(key) is int and key < 0 else key)

    def __getitem__(self, key: Any) -> Any:
        return self.array[self._offset(key)]

    def __setitem__(self, key: Any, value: Any) -> None:
        self.array[self._offset(key)] = value

    def update(self, kind: str, key: Any, *values: Any) -> Any:
        return self.array.update(kind, self._offset(key), *values)

    def as_array(self) -> Array:
        size = self.size
        view = Array(self.array.label, self.dtype, [size if isinstance(size, int) else None])
        view.is_read_only = self.array.is_read_only
        sizes = [] if isinstance(size, int) else [size]
        current().emit_op("kernel.view", [self.array, *sizes], "", view, is_pure=True)
        return view

    def __repr__(self) -> str:
        return repr(self.array)


@dataclass(frozen=True, repr=False)
class Transposed:
    """`tile.T`, as a factor of fl.dot."""

    array: Array

    def __getitem__(self, key: Any, *value: Any) -> Any:
        raise Refusal(f"{self!r} serves only in fl.dot: reorder the indices instead")

    __setitem__ = __getitem__

    def __repr__(self) -> str:
        return f"the transpose of {self.array.label!r}"


def allocate(op: str, label: str, dtype: object, shape: tuple[Any, ...]) -> Array:
    sizes = shape[0] if len(shape) == 1 and isinstance(shape[0], tuple) else shape
    if not isinstance(dtype, DType):
        raise Refusal(f"the dtype comes first, as in fl.{label}(fl.f32, 32), not {dtype!r}")
    dynamic = [as_index(size, "a size") for size in sizes if type(size) is not int]
    if dynamic and op != "kernel.alloc":
        raise Refusal(f"the sizes of fl.{label} must be constants: use fl.Const")
    if any(type(size) is int and size < 0 for size in sizes):
        raise Refusal("a size must not be negative")
    for size in dynamic:
        check(size >= 0, "shape", f"fl.{label}: the size {{0}} is negative", size)
    array = Array(label, dtype, [size if type(size) is int else None for size in sizes])
    array.is_shared = op == "kernel.shared"
    placement = current().module.placement() if op == "kernel.alloc" else []
    attributes = ", ".join([f"kernel.name = {quote(label)}", *placement])
    current().emit_op(op, dynamic, f"{{{attributes}}}", array)
    return array


def check(holds: Number, error: str, message: str, *shown: Number) -> None:
    attributes = f"error = {error}, message = {quote(message)} {{}}"
    current().emit_op("kernel.check", [holds, *shown], attributes)
