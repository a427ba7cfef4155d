"""A loop over `foreach` becomes a target-neutral kernel, and its launch."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ferrule._dim import Dim
from ferrule.lang._arrays import Array, Flat, Offset, Position
from ferrule.lang._numbers import INDEX, Number, as_index
from ferrule.lang._source import Refusal
from ferrule.lang._writer import Function, block, inside


@dataclass(frozen=True)
class Foreach:
    sizes: tuple[Any, ...]
    array: Array | None = None


def foreach(*space: Any) -> Any:
    """The positions of an array, or of a box with these sizes, to loop over in any order.

    With one axis a position is an int, and otherwise a tuple. In `for i in fl.foreach(out)`,
    `x[i]` requires that `x` has the shape of `out`, unless it is declared with one axis.
    """
    inside("fl.foreach", "op")
    if len(space) == 1 and isinstance(space[0], Array):
        return Foreach(space[0].shape, space[0])
    if len(space) == 1 and isinstance(space[0], Flat):
        return Foreach(space[0].shape)
    sizes = space[0] if len(space) == 1 and isinstance(space[0], tuple) else space
    if not space:
        raise Refusal("fl.foreach needs an array, or sizes")
    return Foreach(tuple(as_index(size, "a size of fl.foreach") for size in sizes))


def write_foreach(
    name: str, space: Foreach, body: Callable[[Any], None], *, needs_indices: bool
) -> None:
    host = inside("fl.foreach", "op")
    is_flat = space.array is not None and len(space.sizes) > 1 and not needs_indices
    sizes = [math.prod(space.sizes[1:], start=space.sizes[0])] if is_flat else space.sizes
    kernel = Function(host.module, "foreach", host)
    with kernel.active():
        extents = [as_index(size, "a size") for size in sizes]
        counters = [Number(INDEX) for _ in extents]
        if len(counters) != 1:
            kernel.position = Position(counters)
        else:
            kernel.position = Offset(counters[0]) if is_flat else counters[0]
        if space.array is not None:
            kernel.aligned.append(space.array)
            kernel.use(space.array)
        with kernel.writing() as region:
            body(kernel.position)
        ranges = (f"{x.name} < {kernel.use(y)}" for x, y in zip(counters, extents, strict=True))
        kernel.emit(f"kernel.parallel ({', '.join(ranges)}) {block(region)}")

    shape = [Dim(f"axis {axis}") for axis in range(len(space.sizes))]
    declarations = [
        each.attributes(shape)
        if isinstance(each, Array) and each in kernel.aligned
        else each.attributes()
        for each in kernel.captures.values()
    ]
    parameters = list(kernel.captures.values())
    host.launch(kernel.finish(name, parameters, declarations), parameters)
