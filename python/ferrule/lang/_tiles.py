"""Products of tiles. Their sums are spread over a block's threads, as a vector in each."""

from __future__ import annotations

import math
from typing import Any

from ferrule.dtype import DType
from ferrule.lang._arrays import Array, Transposed
from ferrule.lang._numbers import INDEX, MOST_LANES, SINGLE, Number, Vector, assigned
from ferrule.lang._source import Refusal
from ferrule.lang._writer import current, inside

_DTYPES = (DType.float16, DType.bfloat16, DType.float32)


def _share(name: str, rows: Any, columns: Any) -> int:
    """How many elements of such a tile each thread holds."""
    block = inside(name, "kernel").geometry["block_dim"]
    if not all(type(size) is int and size > 0 for size in (rows, columns)):
        raise Refusal(f"{name} needs a tile whose sizes are constants above 0: use fl.Const")
    if not all(type(size) is int and size > 0 for size in block):
        raise Refusal(f"{name} needs a block whose sizes are constants above 0")
    threads: int = math.prod(block)
    share, rest = divmod(int(rows * columns), threads)
    if rest or share > MOST_LANES:
        raise Refusal(
            f"{name}: {threads} threads cannot share a tile of {rows} x {columns}; each must get "
            f"the same number of elements, and at most {MOST_LANES}"
        )
    return share


def tile_zeros(rows: int, columns: int) -> Any:
    """This thread's share of a tile of f32 zeros, for `dot` to add to."""
    return Vector([assigned(0.0, SINGLE, "a sum")] * _share("fl.tile_zeros", rows, columns))


def tile_indices(rows: int, columns: int) -> Any:
    """Two vectors: the row and the column of each element of this thread's share of a tile."""
    share = _share("fl.tile_indices", rows, columns)
    positions = [Number(INDEX) for _ in range(2 * share)]
    current().emit_op(
        "kernel.tile_positions", [], f"rows = {rows}, columns = {columns}", *positions
    )
    return Vector(positions[:share]), Vector(positions[share:])


def _factor(x: Any) -> tuple[Array, tuple[Any, ...]]:
    array = x.array if isinstance(x, Transposed) else x
    if not isinstance(array, Array) or not array.is_shared or array.ndim != 2:
        raise Refusal(
            f"a dot product takes two vectors, or two fl.shared arrays of rank 2, not {x!r}"
        )
    return array, array.sizes if array is x else array.sizes[::-1]


def _multiply_tiles(x: Any, y: Any, total: Any) -> Vector:
    (lhs, (rows, depth)), (rhs, (inner, columns)) = _factor(x), _factor(y)
    if depth != inner or not depth:
        raise Refusal(
            f"fl.dot: the inner sizes must be equal and above 0, but {x!r} is {rows} x {depth} "
            f"and {y!r} is {inner} x {columns}"
        )
    if lhs.dtype is not rhs.dtype or lhs.dtype not in _DTYPES:
        raise Refusal(
            f"fl.dot: the tiles must both be f16, bf16 or f32, not {lhs.dtype} and {rhs.dtype}"
        )
    share = _share("fl.dot", rows, columns)
    total = tile_zeros(rows, columns) if total is None else total
    if not isinstance(total, Vector) or len(total) != share:
        raise Refusal(f"fl.dot cannot add to {total!r}: use fl.tile_zeros({rows}, {columns})")
    before = [assigned(lane, SINGLE, "a sum") for lane in total]
    after = [Number(SINGLE) for _ in before]
    attributes = [f"rows = {rows}", f"columns = {columns}", f"depth = {depth}"]
    attributes += ["lhs_transposed"] * (lhs is not x) + ["rhs_transposed"] * (rhs is not y)
    current().emit_op("kernel.dot", [lhs, rhs, *before], ", ".join(attributes), *after)
    return Vector(after)


def dot(x: Any, y: Any, total: Any = None) -> Any:
    """`x @ y`, plus `total` if that is given.

    Of two vectors, it is the sum of their lanes' products. Of two shared arrays, it is this
    thread's share of their matrix product, in f32; all the block's threads must take part.
    """
    if not isinstance(x, Vector) or not isinstance(y, Vector):
        return _multiply_tiles(x, y, total)
    return (x * y).sum() if total is None else (x * y).sum() + total
