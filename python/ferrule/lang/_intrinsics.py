"""The functions of the language that become single ops: memory, threads and atomics."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from ferrule.dtype import DType
from ferrule.lang._arrays import Array, Flat, allocate
from ferrule.lang._builtins import items_of
from ferrule.lang._numbers import Number, Vector, as_index, common_kind, convert, lane_wise
from ferrule.lang._source import Refusal
from ferrule.lang._writer import inside

WARP_SIZE = 32


class Geometry:
    """Three sizes or indices of the running kernel: `.x`, `.y` and `.z`."""

    def __init__(self, name: str) -> None:
        self._name = name

    def _along(self, axis: int) -> Any:
        return inside(f"fl.{self._name}", "kernel").geometry[self._name][axis]

    x = property(lambda self: self._along(0))
    y = property(lambda self: self._along(1))
    z = property(lambda self: self._along(2))

    def __repr__(self) -> str:
        return f"fl.{self._name} (use its .x, .y or .z)"


thread_idx, block_idx = Geometry("thread_idx"), Geometry("block_idx")
block_dim, grid_dim = Geometry("block_dim"), Geometry("grid_dim")


def vector(*lanes: Any) -> Any:
    """A vector of these numbers, or of the items of one tuple or list."""
    is_listed = len(lanes) == 1 and isinstance(lanes[0], tuple | range | Vector)
    return Vector(items_of(lanes[0]) if is_listed else lanes)


def empty(dtype: DType, *shape: Any) -> Any:
    """In an op: an uninitialised array on the op's device, until the op ends."""
    inside("fl.empty", "op")
    return allocate("kernel.alloc", "empty", dtype, shape)


def local(dtype: DType, *shape: Any) -> Any:
    """An uninitialised array of constant sizes that is one thread's own."""
    inside("fl.local", "kernel", "foreach")
    return allocate("kernel.scratch", "local", dtype, shape)


def shared(dtype: DType, *shape: Any) -> Any:
    """An uninitialised array of constant sizes that the threads of a block share."""
    inside("fl.shared", "kernel")
    return allocate("kernel.shared", "shared", dtype, shape)


def barrier() -> None:
    """Wait for the block's other threads, and see what they wrote."""
    inside("fl.barrier", "kernel").emit("gpu.barrier")


def shuffle_xor(value: Any, mask: Any) -> Any:
    """The `value` of the warp's lane whose number is this lane's xor `mask`."""
    function, offset = inside("a shuffle", "kernel"), as_index(mask, "a lane")

    def on_lane(lane: Any) -> Number:
        own = convert(lane, common_kind(lane, *[0.0] * isinstance(lane, float)))
        result = Number(own.kind)
        function.emit_op("kernel.shuffle", [own, offset], "", result)
        return result

    return lane_wise(on_lane, value)


def _atomic(kind: str, effect: str) -> Callable[..., Any]:
    def atomic(array: Any, index: Any, *values: Any) -> Any:
        if not isinstance(array, Array | Flat):
            raise Refusal(f"write fl.atomic_{kind}(array, index, value), not an element")
        return array.update(kind, index, *values)

    atomic.__name__ = atomic.__qualname__ = f"atomic_{kind}"
    atomic.__doc__ = f"{effect}, atomically. Gives the element as it was."
    return atomic


atomic_add = _atomic("add", "`array[index] += value`")
atomic_min = _atomic("min", "`array[index] = min(array[index], value)`")
atomic_max = _atomic("max", "`array[index] = max(array[index], value)`")
atomic_and = _atomic("and", "`array[index] &= value`")
atomic_or = _atomic("or", "`array[index] |= value`")
atomic_xor = _atomic("xor", "`array[index] ^= value`")
atomic_exchange = _atomic("exchange", "`array[index] = value`")
atomic_compare_exchange = _atomic(
    "compare_exchange", "Takes `expected, value`, and stores `value` if the element is `expected`"
)
