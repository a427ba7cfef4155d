"""Running one op, or one composition, outside a graph.

The op's body is traced with a symbol for every size, and with Python numbers as inputs, so that
its code serves all later calls with the same dtypes and ranks. If that fails, it is traced again
with the actual sizes, which either gives an error that names them or code for them alone.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from ferrule._devices import ref_at
from ferrule._dim import Dim, decode_size
from ferrule._graph import new_trace
from ferrule._source import located
from ferrule._staged import CompiledFunction, run_traced
from ferrule._stats import counters
from ferrule._tensor import Tensor, has_device, is_array, to_buffer
from ferrule._trace import ScalarType, building, scalar_dtype
from ferrule._types import BufferType, TensorType
from ferrule.dtype import DType
from ferrule.errors import ArgumentError, BoundsError, DTypeError, ShapeError, TraceError

Shapes = list[tuple[int, ...]]
# For each axis of each tensor, its size where the code is to depend on it, else None.
Pattern = tuple[tuple[int | None, ...], ...]

_MAX_SIZE = 2**56  # FR_MAX_SIZE
_MAX_CACHED = 2048


# Only a literal 1 broadcasts, so each op says which of its sizes of 1 have to be literal.


def no_ones(shapes: Shapes) -> Pattern:
    return tuple([(None,) * len(shape) for shape in shapes])


def all_ones(shapes: Shapes) -> Pattern:
    return tuple([tuple([1 if size == 1 else None for size in shape]) for shape in shapes])


def stretched_ones(shapes: Shapes, core_axes: int = 0) -> Pattern:
    """Those that meet another size when the shapes, less their last axes, are broadcast."""
    if not any(1 in shape for shape in shapes):
        return no_ones(shapes)
    wide = {a for s in shapes for a in range(-len(s), -core_axes) if s[a] != 1}
    return tuple(
        tuple(1 if shape[axis] == 1 and axis in wide else None for axis in range(-len(shape), 0))
        for shape in shapes
    )


class _Slot(NamedTuple):
    """Stands in an argument for the next input of the compiled code."""

    role: str  # "tensor", "scalar", "size" or "negative size"
    dtype: int


class _Slice(NamedTuple):
    start: object
    stop: object
    step: object


_SIZE = _Slot("size", DType.int64.value)
_NEGATIVE_SIZE = _Slot("negative size", DType.int64.value)


class Call:
    """Takes a call's arguments apart into the inputs of compiled code, and a hashable rest."""

    def __init__(self, *, exact: bool) -> None:
        self.exact = exact
        self.inputs: list[object] = []
        self.slots: list[_Slot] = []
        self.shapes: Shapes = []
        # The last GPU that an operand is on, and the inputs that are to follow the others.
        self.gpu = -1
        self.unplaced: list[int] = []

    def _add(self, slot: _Slot, value: object) -> _Slot:
        self.inputs.append(value)
        self.slots.append(slot)
        return slot

    def value(self, operand: object) -> object:
        if operand is None:
            return None
        if isinstance(operand, Dim) or (isinstance(operand, Tensor) and operand._trace):
            raise located(TraceError, f"{operand!r} is used outside its graph")
        if dtype := scalar_dtype(operand):
            if self.exact and dtype.is_integral():
                return operand
            return self._add(_Slot("scalar", dtype.value), operand)
        if isinstance(operand, Tensor):
            buffer = operand._to_buffer()
        else:
            buffer = to_buffer(operand)
            if not has_device(operand):
                self.unplaced.append(len(self.inputs))
        if buffer._gpu >= 0:
            self.gpu = buffer._gpu
        self.shapes.append(buffer.shape)
        return self._add(_Slot("tensor", buffer._dtype_code), buffer)

    def place(self, *, updates_first: bool) -> tuple[int, ...]:
        """Copies NumPy operands to the GPU. Gives the GPU of each input."""
        for index in self.unplaced:
            if index or not updates_first:
                self.inputs[index] = to_buffer(self.inputs[index])._copy_to(self.gpu)
        return tuple([getattr(each, "_gpu", -1) for each in self.inputs])

    def values(self, operands: Any) -> object:
        return tuple([self.value(operand) for operand in operands])

    def sizes(self, sizes: Any) -> object:
        if isinstance(sizes, np.ndarray | np.integer | Tensor):
            sizes = sizes.tolist()
        if isinstance(sizes, tuple | list):
            return tuple([self.sizes(size) for size in sizes])
        # -1 is often a marker.
        if self.exact or type(sizes) is not int or sizes == -1 or abs(sizes) > _MAX_SIZE:
            return sizes
        return self._add(_SIZE, sizes) if sizes >= 0 else self._add(_NEGATIVE_SIZE, -1 - sizes)

    def integers_fit(self, options: Iterable[object]) -> bool:
        """Whether no Python integer can wrap. Only a literal one is checked against its dtype."""
        pairs = list(zip(self.slots, self.inputs, strict=True))
        integers = [x for slot, x in pairs if slot.role == "scalar" and type(x) is int]
        if all(0 <= x < 128 for x in integers):
            return True
        dtypes = [DType(slot.dtype) for slot in self.slots if slot.role == "tensor"]
        dtypes += [option for option in options if isinstance(option, DType)]
        limits = [np.iinfo(dtype.name) for dtype in dtypes if dtype.is_integral()]
        return all(limit.min <= x <= limit.max for limit in limits for x in integers)

    def key(self, key: Any) -> object:
        """`key` is a tuple of indices."""
        return tuple([self._index(item) for item in key])

    def _index(self, item: Any) -> object:
        if isinstance(item, slice):
            return _Slice(self.sizes(item.start), self.sizes(item.stop), _static(item.step))
        return self.value(item) if is_array(item) else self.sizes(item)


def _static(argument: Any) -> object:
    if isinstance(argument, np.ndarray | Tensor):
        argument = argument.tolist()
    return tuple(map(_static, argument)) if isinstance(argument, list | tuple) else argument


def _fill(template: Any, inputs: Iterator[Tensor]) -> Any:
    if isinstance(template, _Slot):
        tensor = next(inputs)
        if template.role in ("tensor", "scalar"):
            return tensor
        size = decode_size(building().builder.bind_size(tensor._value, None))
        return size if template.role == "size" else -1 - size
    if isinstance(template, tuple):
        items = [_fill(item, inputs) for item in template]
        return slice(*items) if isinstance(template, _Slice) else tuple(items)
    return template


@dataclass(eq=False)
class Kernel:
    """An op's body, and how to run it outside a graph."""

    body: Callable[..., Any]
    # The method of Call for each parameter. The others are compile-time constants.
    roles: Mapping[str, Callable[[Call, Any], object]]
    literal_ones: Callable[[Shapes], Pattern]
    updates_first: bool
    names: list[str] = field(init=False)

    def __post_init__(self) -> None:
        code = self.body.__code__
        self.names = list(code.co_varnames[: code.co_argcount])

    def run(self, args: tuple[Any, ...], options: dict[str, Any]) -> Any:
        if len(args) > len(self.names):
            inspect.signature(self.body).bind(*args, **options)  # raises Python's usual error
        try:
            return self._run(args, options, exact=False)
        except (ArgumentError, BoundsError, DTypeError, ShapeError, TraceError):
            pass
        return self._run(args, options, exact=True)

    def _run(self, args: tuple[Any, ...], options: dict[str, Any], *, exact: bool) -> Any:
        call = Call(exact=exact)
        template = tuple(
            [
                self.roles[name](call, value) if name in self.roles else _static(value)
                for name, value in (*zip(self.names, args, strict=False), *options.items())
            ]
        )
        if not exact and not call.integers_fit(template):
            return self._run(args, options, exact=True)
        pattern: Pattern = tuple(call.shapes) if exact else self.literal_ones(call.shapes)
        gpus = () if call.gpu < 0 else call.place(updates_first=self.updates_first)
        key = self, tuple(options), template, pattern, gpus
        try:
            compiled = _cache.get(key)
        except TypeError as error:
            raise located(DTypeError, f"{self.body.__name__}: bad option: {error}") from None
        if compiled is None:
            compiled = self._compile(call, tuple(options), template, pattern, gpus)
            if len(_cache) >= _MAX_CACHED:
                _cache.pop(list(_cache)[0], None)  # noqa: RUF015 (other threads may add to it)
            _cache[key] = compiled
        else:
            counters["cache_hits"] += 1
        return compiled(*call.inputs)

    def _input_types(self, call: Call, pattern: Pattern, gpus: tuple[int, ...]) -> list[TensorType]:
        # Symbols that start with an underscore are compared when the code runs.
        shapes = iter(pattern)
        types: list[TensorType] = []
        for index, slot in enumerate(call.slots):
            kind = ScalarType if slot.role == "scalar" else TensorType
            sizes = enumerate(next(shapes) if slot.role == "tensor" else ())
            shape = [f"_x{index}_{axis}" if size is None else size for axis, size in sizes]
            mutable = self.updates_first and index == 0
            device = ref_at(gpus[index] if gpus else -1)
            types.append((BufferType if mutable else kind)(DType(slot.dtype), shape, device))
        return types

    def _compile(
        self,
        call: Call,
        keywords: tuple[str, ...],
        template: object,
        pattern: Pattern,
        gpus: tuple[int, ...],
    ) -> CompiledFunction:
        def body(*inputs: Tensor) -> Any:
            values = _fill(template, iter(inputs))
            count = len(values) - len(keywords)
            return self.body(*values[:count], **dict(zip(keywords, values[count:], strict=True)))

        trace = new_trace(self.body.__name__.lstrip("_"))
        trace.records_lines = False
        trace.add_inputs(self._input_types(call, pattern, gpus), [])
        return CompiledFunction(trace, run_traced(trace, body))


_cache: dict[object, CompiledFunction] = {}
