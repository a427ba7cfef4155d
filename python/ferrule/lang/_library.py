"""The functions of the language that are written in it."""

from __future__ import annotations

from typing import Any

from ferrule.dtype import DType
from ferrule.lang._foreach import foreach
from ferrule.lang._intrinsics import (
    WARP_SIZE,
    barrier,
    block_dim,
    empty,
    shared,
    shuffle_xor,
    thread_idx,
)
from ferrule.lang._maths import exp, maximum, minimum
from ferrule.lang._numbers import where


def ceildiv(x: Any, y: Any) -> Any:
    """The quotient, rounded up, for a positive `y`."""
    return (x + (y - 1)) // y


def clip(x: Any, low: Any, high: Any) -> Any:
    """`x`, or the nearer bound if it is outside them."""
    return minimum(maximum(x, low), high)


def sigmoid(x: Any) -> Any:
    """1 / (1 + exp(-x))"""
    return 1 / (1 + exp(-x))


def zeros(dtype: DType, *shape: Any) -> Any:
    """As `empty`, filled with zeros."""
    array = empty(dtype, *shape)
    for i in foreach(array):
        array[i] = False
    return array


def _thread_number() -> Any:
    return (thread_idx.z * block_dim.y + thread_idx.y) * block_dim.x + thread_idx.x


def lane_id() -> Any:
    """The thread's number in its warp, from 0 to 31."""
    return _thread_number() % WARP_SIZE


def warp_id() -> Any:
    """The number of the thread's warp in its block."""
    return _thread_number() // WARP_SIZE


def shuffle(value: Any, lane: Any) -> Any:
    """The `value` of the warp's lane `lane`, which counts modulo 32."""
    return shuffle_xor(value, lane_id() ^ lane)


def shuffle_down(value: Any, distance: Any) -> Any:
    """The `value` of the lane `distance` above this one or, past the last, this lane's own."""
    lane = lane_id()
    return shuffle(value, where(lane + distance < WARP_SIZE, lane + distance, lane))


def shuffle_up(value: Any, distance: Any) -> Any:
    """The `value` of the lane `distance` below this one or, before the first, this lane's own."""
    lane = lane_id()
    return shuffle(value, where(lane >= distance, lane - distance, lane))


def _add(x: Any, y: Any) -> Any:
    return x + y


def _across_warp(combine: Any, value: Any) -> Any:
    for mask in (16, 8, 4, 2, 1):
        value = combine(value, shuffle_xor(value, mask))
    return value


def _across_block(combine: Any, value: Any) -> Any:
    value = _across_warp(combine, value)
    partials = shared(value.dtype, WARP_SIZE)
    if lane_id() == 0:
        partials[warp_id()] = value
    barrier()
    total = partials[0]
    for warp in range(1, block_dim.x * block_dim.y * block_dim.z // WARP_SIZE):
        total = combine(total, partials[warp])
    barrier()  # in a loop, the next round writes the same memory
    return total


def warp_sum(value: Any) -> Any:
    """The sum over the warp's lanes, in each of them."""
    return _across_warp(_add, value)


def warp_max(value: Any) -> Any:
    """The greatest over the warp's lanes, in each of them."""
    return _across_warp(maximum, value)


def warp_min(value: Any) -> Any:
    """The least over the warp's lanes, in each of them."""
    return _across_warp(minimum, value)


def block_sum(value: Any) -> Any:
    """The sum of a number over the block's threads, in each of them. It holds barriers."""
    return _across_block(_add, value)


def block_max(value: Any) -> Any:
    """The greatest of a number over the block's threads, in each of them. It holds barriers."""
    return _across_block(maximum, value)


def block_min(value: Any) -> Any:
    """The least of a number over the block's threads, in each of them. It holds barriers."""
    return _across_block(minimum, value)
