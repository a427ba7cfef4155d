"""An op becomes a host function, and each kernel that it launches a kernel.blocks.

A kernel is written with the types that it declares. Whether a launch suits them is for the
verifier to say.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from ferrule._dim import Dim
from ferrule.dtype import DType
from ferrule.lang._arrays import Array, Flat, check
from ferrule.lang._builtins import Axes, is_dynamic
from ferrule.lang._numbers import (
    INDEX,
    Number,
    as_index,
    assigned,
    convert,
    is_number,
    kind_declared_by,
)
from ferrule.lang._signature import ConstAnnotation, Declared, Kernel, Parameter
from ferrule.lang._source import Location, Refusal
from ferrule.lang._statements import Call
from ferrule.lang._writer import Function, Module, block, current, inside


class Layout(NamedTuple):
    """What the code of an op depends on, of one of its arrays."""

    dtype: DType
    rank: int


def _declare(parameter: Parameter, dtype: DType, sizes: Sequence[int | None]) -> Array:
    """What the annotation leaves open is as it is given."""
    declared = parameter.tensor
    assert declared is not None
    shape = sizes if declared.shape is None else declared.shape
    array = Array(parameter.name, declared.dtype or dtype, shape)
    array.is_read_only = not parameter.is_written
    for axis, size in enumerate(shape):
        if isinstance(size, Dim):
            current().dims.setdefault(size._text, (array, axis))
    return array


def _run(function: Declared, variables: dict[str, Any]) -> None:
    location = current().module.location
    Call(function.source, variables).run()
    current().module.location = location


@dataclass(frozen=True)
class Launch:
    kernel: Kernel
    extents: tuple[Any, ...]

    def _argument(self, parameter: Parameter, value: Any) -> Any:
        what = f"the parameter {parameter.name!r} of {self.kernel.name}"
        annotation = parameter.annotation
        if isinstance(annotation, ConstAnnotation):
            if is_dynamic(value):
                raise Refusal(
                    f"{what} is an fl.Const, but is given {value!r}: annotate it with int or float"
                )
            return annotation.accept(parameter.name, value)
        if parameter.tensor is None:
            if not is_number(value):
                raise Refusal(f"{what} is a number, but is given {value!r}")
            return assigned(value, kind_declared_by(annotation), what)
        if not isinstance(value, Array | Flat):
            raise Refusal(f"{what} is an array, but is given {value!r}")
        return value.as_array() if isinstance(value, Flat) else value

    def __call__(self, *args: object, **kwargs: object) -> None:
        host = inside("fl.launch", "op")
        pairs = zip(self.kernel.parameters, self.kernel._bind(args, kwargs), strict=True)
        given = [(parameter, self._argument(parameter, value)) for parameter, value in pairs]
        kernel = Function(host.module, "kernel")
        with kernel.active():
            variables = {}
            for parameter, value in given:
                if isinstance(value, Array):
                    sizes = [size if isinstance(size, int) else None for size in value.sizes]
                    value = _declare(parameter, value.dtype, sizes)
                elif isinstance(value, Number):
                    value = Number(value.kind)
                variables[parameter.name] = value
            self._write_blocks(kernel, variables)

        parameters = [variables[each.name] for each, _ in given if not each.is_const]
        parameters += kernel.captures.values()
        symbol = kernel.finish(self.kernel.name, parameters, [x.attributes() for x in parameters])
        arguments = [value for parameter, value in given if not parameter.is_const]
        host.launch(symbol, [*arguments, *kernel.captures.values()])

    def _write_blocks(self, kernel: Function, variables: dict[str, Any]) -> None:
        extents = [convert(extent, INDEX) for extent in self.extents]
        counters = [Number(INDEX) for _ in extents]
        kernel.geometry = {
            "grid_dim": Axes(*self.extents[:3]),
            "block_dim": Axes(*self.extents[3:]),
            "block_idx": Axes(*counters[:3]),
            "thread_idx": Axes(*counters[3:]),
        }
        ranges = [f"{x.name} < {kernel.use(y)}" for x, y in zip(counters, extents, strict=True)]
        with kernel.writing() as region:
            _run(self.kernel, variables)
        kernel.emit(f"kernel.blocks ({', '.join(ranges)}) {block(region)}")


def _three_sizes(name: str, sizes: Any) -> tuple[Any, ...]:
    listed = sizes if isinstance(sizes, tuple) else (sizes,)
    if not 1 <= len(listed) <= 3:
        raise Refusal(f"a {name} has 1 to 3 sizes, not {len(listed)}")
    padded = (*listed, 1, 1)[:3]
    return tuple(x if type(x) is int else as_index(x, f"a size of the {name}") for x in padded)


def launch(kernel: Kernel, *, grid: Any, block: Any) -> Any:
    """Call the result with the kernel's arguments, to run `grid` blocks of `block` threads.

    Each is an int, or a tuple of the sizes along x, y and z. A grid may be empty.
    """
    inside("fl.launch", "op")
    if not isinstance(kernel, Kernel):
        name = getattr(kernel, "__name__", kernel)
        raise Refusal(f"fl.launch needs a kernel: decorate {name} with @fl.kernel")
    return Launch(kernel, _three_sizes("grid", grid) + _three_sizes("block", block))


def _read_argument(parameter: Parameter, given: Any) -> tuple[Array, Any]:
    """The buffer that the host function takes, and what the op's body sees."""
    if parameter.tensor is not None:
        array = _declare(parameter, given.dtype, [None] * given.rank)
        for axis, size in enumerate(array.sizes):
            if isinstance(size, Dim) and size.max is not None:
                length: Any = array.size_along(axis)
                message = f"axis {axis} of {array.label!r} has size {{0}}, above its bound {{1}}"
                check(length <= size.max, "shape", message, length, convert(size.max, INDEX))
        return array, array
    kind = kind_declared_by(parameter.annotation)
    array = Array(parameter.name, kind.dtype, [])
    array.is_read_only = True
    value = array.load()
    if kind == INDEX:
        return array, convert(value, INDEX)
    value.kind = kind
    return array, value


def write_op(module: Module, op: Declared, name: str, arguments: Sequence[Any]) -> None:
    """`arguments` has a Layout for each array, and the value of each constant."""
    module.location = Location(op.source.file, op.source.tree.lineno, 1)
    host = Function(module, "op")
    variables, parameters, declarations = {}, [], []
    with host.active():
        for parameter, given in zip(op.parameters, arguments, strict=True):
            if parameter.is_const:
                variables[parameter.name] = given
                continue
            array, variables[parameter.name] = _read_argument(parameter, given)
            parameters.append(array)
            declarations.append(
                array.attributes()
                + ["kernel.mutable"] * parameter.is_written
                + ["kernel.result"] * parameter.is_output
                + module.placement() * (parameter.tensor is not None)
            )
        _run(op, variables)
        host.finish_entry(name, op.name, parameters, declarations)
