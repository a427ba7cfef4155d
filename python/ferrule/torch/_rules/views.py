"""Ops that rearrange elements."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

from torch.fx.experimental.symbolic_shapes import statically_known_true

import ferrule.functional as F
from ferrule._dim import Size, greater, lesser
from ferrule._ops.elementwise import convert
from ferrule._ops.shapes import axis_key
from ferrule._tensor import Tensor
from ferrule.errors import UnsupportedError
from ferrule.torch._rules.table import Call, axis_of, require, rule
from ferrule.torch._sizes import example_of, inverse, memory_order


@rule("view.default _unsafe_view.default reshape.default squeeze unsqueeze.default")
def view(call: Call, x: Tensor, *_: object) -> Tensor:
    return F.reshape(x, call.shape)


@rule("expand.default")
def expand(call: Call, x: Tensor, *_: object, **options: object) -> Tensor:
    return x


@rule("permute.default prims::transpose")
def permute(call: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    return F.permute_dims(x, dims)


@rule("transpose.int t.default")
def transpose(call: Call, x: Tensor, dim0: int = 0, dim1: int = -1) -> Tensor:
    return F.swapaxes(x, dim0, dim1) if x.ndim else x


@rule("prims::broadcast_in_dim")
def broadcast_in_dim(call: Call, x: Tensor, shape: Sequence[Size], kept: Sequence[int]) -> Tensor:
    return F.expand_dims(x, [axis for axis in range(len(shape)) if axis not in kept])


@rule("flip.default prims::rev")
def flip(call: Call, x: Tensor, dims: Sequence[int]) -> Tensor:
    return F.flip(x, dims) if x.ndim else x


def part(x: Tensor, axis: int, start: Size, count: Size) -> Tensor:
    """Unlike a slice, this is not clamped, so its size is `count` as it is written."""
    return F.split(x, sizes=[start, count, -1], axis=axis)[1]


def _first_position(start: Size | None, size: Size, example: Any) -> Size:
    if start is None:
        return 0
    if statically_known_true(example >= 0):
        return lesser(start, size)
    if statically_known_true(example < 0):
        return greater(size + start, 0)
    is_negative = lesser(greater(-start, 0), 1)
    return greater(lesser(start + is_negative * size, size), 0)


@rule("slice.Tensor")
def slice_(
    call: Call, x: Tensor, dim: int = 0, start: Any = None, end: Any = None, step: Any = 1
) -> Tensor:
    axis, step = axis_of(x, dim), call.fixed(step)
    count = call.results[0].shape[axis]
    if step > 1 or not (isinstance(count, int) or call.sizes.can_express(count.node.expr)):
        return x[axis_key(axis, slice(start, end, step))]
    first = _first_position(start, x.shape[axis], None if start is None else call.example(2))
    return part(x, axis, first, call.sizes(count))


@rule("slice_scatter.default")
def slice_scatter(
    call: Call,
    x: Tensor,
    source: Tensor,
    dim: int = 0,
    start: Any = None,
    end: Any = None,
    step: Any = 1,
) -> Tensor:
    key = axis_key(axis_of(x, dim), slice(start, end, call.fixed(step)))
    return F.scatter(x, key, convert(source, x.dtype))


@rule("select.int")
def select(call: Call, x: Tensor, dim: int, index: Size) -> Tensor:
    return x[axis_key(axis_of(x, dim), index)]


@rule("select_scatter.default")
def select_scatter(call: Call, x: Tensor, source: Tensor, dim: int, index: Size) -> Tensor:
    return F.scatter(x, axis_key(axis_of(x, dim), index), convert(source, x.dtype))


@rule("split.Tensor split_with_sizes.default")
def split(call: Call, x: Tensor, sizes: object, dim: int = 0) -> list[Tensor]:
    parts = [call.sizes(result.shape[dim]) for result in call.results]
    return F.split(x, sizes=parts, axis=dim) if parts else []


@rule("cat.default")
def cat(call: Call, tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    # An empty vector may stand beside tensors of any rank.
    parts = [convert(x, call.dtype) for x in tensors if x.shape != (0,)]
    return F.concat(parts, dim) if parts else call.operand(0)


@rule("repeat.default")
def repeat(call: Call, x: Tensor, repeats: Sequence[Size]) -> Tensor:
    return F.tile(x, repeats)


@rule("constant_pad_nd.default")
def constant_pad(call: Call, x: Tensor, pad: Sequence[Size], value: Any = 0) -> Tensor:
    """The last axis comes first, and a negative width cuts."""
    ends: list[tuple[Size, Size]] = [(0, 0)] * (x.ndim - len(pad) // 2)
    ends += list(zip(pad[::2], pad[1::2], strict=True))[::-1]
    widths = [(greater(before, 0), greater(after, 0)) for before, after in ends]
    x = F.pad(x, widths, constant_values=convert(call.operand(value), x.dtype)) if x.ndim else x
    for axis, (before, _) in enumerate(ends):
        if ends[axis] != widths[axis]:
            x = part(x, axis, greater(-before, 0), call.shape[axis])
    return x


@rule("unfold.default")
def unfold(call: Call, x: Tensor, dim: int, size: int, step: int) -> Tensor:
    if not size or not x.ndim:
        return x if size else call.operand(0)
    return F.sliding_window_view(x, size, dim, stride=step)


class _Strided:
    """A tensor's memory, and the offsets in it that a size, a stride and an offset select.

    `layout` is the position of the size among the op's arguments.
    """

    def __init__(self, call: Call, x: Tensor, layout: int) -> None:
        example = call.example(0)
        order = memory_order(example)
        if order is None:
            raise UnsupportedError("a tensor with gaps or overlaps in memory")
        self.order, self.memory = order, F.ravel(F.permute_dims(x, order))

        sizes, strides = call.example(layout), call.example(layout + 1)
        offset = call.example(layout + 2) if len(call.node.args) > layout + 2 else None
        first = 0 if offset is None else offset - example.storage_offset()
        end = first + 1 + sum((n - 1) * step for n, step in zip(sizes, strides, strict=True))
        # Should other sizes reach outside later, the access is an error.
        margins = [example_of(first), example_of(example.numel() - end)]
        is_inside = all(margin is None or margin >= 0 for margin in margins)
        require(is_inside or example_of(math.prod(sizes)) == 0, "memory outside the tensor")

        offsets = F.full((), call.sizes(first), "int64", call.device)
        for size, stride in zip(map(call.sizes, sizes), map(call.sizes, strides), strict=True):
            offsets = offsets[..., None] + F.arange(size, device=call.device) * stride
        self.offsets = F.astype(offsets, "uint64")


@rule("as_strided.default")
def as_strided(call: Call, x: Tensor, *_: object) -> Tensor:
    strided = _Strided(call, x, 1)
    return strided.memory[strided.offsets]


@rule("as_strided_scatter.default")
def as_strided_scatter(call: Call, x: Tensor, source: Tensor, *_: object) -> Tensor:
    strided = _Strided(call, x, 2)
    memory = F.scatter(strided.memory, strided.offsets, source)
    shape = [x.shape[axis] for axis in strided.order]
    return F.permute_dims(memory.reshape(shape), inverse(strided.order))


def _diagonal_key(call: Call, count: Size, offset: int) -> tuple[object, ...]:
    steps = F.arange(count, device=call.device)
    return ..., steps + max(-offset, 0), steps + max(offset, 0)


@rule("diagonal.default")
def diagonal(call: Call, x: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    return F.moveaxis(x, (dim1, dim2), (-2, -1))[_diagonal_key(call, call.shape[-1], offset)]


@rule("diagonal_scatter.default")
def diagonal_scatter(
    call: Call, x: Tensor, source: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1
) -> Tensor:
    key = _diagonal_key(call, source.shape[-1], offset)
    changed = F.scatter(F.moveaxis(x, (dim1, dim2), (-2, -1)), key, convert(source, x.dtype))
    return F.moveaxis(changed, (-2, -1), (dim1, dim2))
