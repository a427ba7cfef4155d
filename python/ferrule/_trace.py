"""A graph while it is built: turns Python objects into its values."""

from __future__ import annotations

import functools
import os
from collections.abc import Iterable
from typing import TYPE_CHECKING

from ferrule._capture import Captures
from ferrule._context import current_trace
from ferrule._devices import KINDS, DeviceRef
from ferrule._dim import Dim, decode_size
from ferrule._source import located, user_location
from ferrule._tensor import Tensor, has_device, to_buffer, traced
from ferrule._types import BufferType, EncodedType, TensorType, encode_type
from ferrule.dtype import DType
from ferrule.errors import ArgumentError, DTypeError

if TYPE_CHECKING:
    from ferrule._cache.builder import Builder

# fr_input_kind
_TENSOR, _MUTABLE, _WEAK = range(3)


class ScalarType(TensorType):
    """The type of an input that promotes like a Python number."""


def scalar_dtype(value: object) -> DType | None:
    """The dtype that holds a Python number; None for anything else, NumPy's scalars included."""
    if isinstance(value, bool):
        return DType.bool
    if type(value) is float:
        return DType.float64
    if not isinstance(value, int):
        return None
    if not -(2**63) <= value < 2**64:
        raise located(DTypeError, f"an integer of {value.bit_length()} bits fits no dtype")
    return DType.int64 if value < 2**63 else DType.uint64


# The steps of a long loop have the same few types.
@functools.lru_cache(maxsize=256)
def _decode_type(encoded: EncodedType) -> TensorType:
    dtype, sizes, kind, index = encoded
    return TensorType(DType(dtype), tuple(map(decode_size, sizes)), DeviceRef(KINDS[kind], index))


class Trace:
    def __init__(self, builder: Builder) -> None:
        self.builder = builder
        self.name = builder.name()
        self.captures = Captures(builder)
        self.inputs: list[Tensor] = []
        self.finished = False
        # How many loops and branches are open.
        self.depth = 0
        # Off for code that calls from many lines will share.
        self.records_lines = True
        # Whether the sizes are known, so that the caller can trace again with them as numbers.
        self.can_fix_sizes = False
        # The text of each symbolic size that Python wanted as a number.
        self.needed_sizes: list[str] = []
        # The inputs that stand for Python floats, and whether Python wanted one as a number.
        self.float_inputs: set[int] = set()
        self.needs_floats = False
        # The same for a value that comes from those or from sizes.
        self.needs_numbers = False
        # The arguments of the ops that are being added, the outermost first.
        self.operands: list[tuple[object, ...]] = []
        self._home = DeviceRef.CPU()
        self._location: tuple[str, int, int] | None = None

    def locate(self) -> None:
        """Give the user's current line to the ops that follow."""
        if not self.records_lines:
            return
        location = user_location()
        if location != self._location:
            self._location = file, line, column = location
            self.builder.set_location(os.fsencode(file), line, column)

    def placement(self) -> DeviceRef:
        """Where a value without a device goes: with the operands of the current op, or else on
        the first GPU that an input is on."""
        for operands in reversed(self.operands):
            for operand in operands:
                for each in operand if isinstance(operand, list | tuple) else (operand,):
                    # A scalar on the host goes along with the others.
                    if isinstance(each, Tensor) and (each.ndim or each.device._gpu >= 0):
                        return each.device
        return self._home

    def add_inputs(self, types: list[TensorType], names: list[str]) -> None:
        self.locate()
        for index, declared in enumerate(types):
            kind = {BufferType: _MUTABLE, ScalarType: _WEAK}.get(type(declared), _TENSOR)
            encoded = encode_type(declared.dtype, declared.shape, declared.device)
            if self._home._gpu < 0:
                self._home = declared.device
            name = names[index] if index < len(names) else None
            tensor = self.tensor(self.builder.input(name, encoded, kind))
            if kind == _MUTABLE:
                tensor._mutable_input = tensor._value
            self.inputs.append(tensor)
        for declared in types:
            for size in declared.shape:
                if isinstance(size, Dim) and size.max is not None:
                    self.builder.bound(size._text, size.max)

    def finish(self, outputs: Iterable[object]) -> None:
        self.locate()
        self.builder.finish(self.values(outputs))
        self.finished = True
        # Tensors refer to their trace; without this cycle, LLVM's memory goes promptly.
        self.inputs = []

    def type_of(self, value: int) -> TensorType:
        return _decode_type(self.builder.type_of(value))

    def tensor(self, value: int) -> Tensor:
        return traced(self, value)

    def value(self, operand: object) -> int:
        if isinstance(operand, Tensor):
            if operand._trace is self:
                return operand._value
            if operand._trace is None:
                return self.captures.tensor(operand)
            raise located(ArgumentError, f"{operand!r} cannot be used in graph {self.name!r}")
        if isinstance(operand, Dim):
            return self.builder.scalar(operand._text)
        if isinstance(operand, int | float) and scalar_dtype(operand):
            return self.builder.scalar(operand)
        buffer = to_buffer(operand)
        return self.captures.array(
            buffer, buffer.device if has_device(operand) else self.placement()
        )

    def values(self, operands: Iterable[object]) -> tuple[int, ...]:
        return tuple([self.value(operand) for operand in operands])


def building() -> Trace:
    """The current graph. An op's body always has one."""
    trace = current_trace.get()
    if trace is None:
        raise located(ArgumentError, "no graph is being built in this thread")
    return trace


def as_tensor(operand: object) -> Tensor:
    """`operand` as a value of the current graph."""
    trace = building()
    if isinstance(operand, Tensor) and operand._trace is trace:
        return operand
    return trace.tensor(trace.value(operand))
