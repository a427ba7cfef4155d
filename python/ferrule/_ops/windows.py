"""Sliding windows, convolution and pooling.

A stride, a dilation or a padding is one value for all the sliding axes, or one for each. The
padding of an axis is a size for both ends, or a (before, after) pair.
"""

from __future__ import annotations

import enum
from collections.abc import Sequence
from typing import Any, TypeAlias

from ferrule._dim import ShapeLike, SizeLike, as_shape, as_size, encode_size, integer, is_listed
from ferrule._eager import Pattern, Shapes, no_ones
from ferrule._ops.operation import VALUE, Axes, encode_axes, operation
from ferrule._source import located
from ferrule._tensor import Tensor, TensorLike
from ferrule._trace import as_tensor, building
from ferrule.errors import ShapeError

Spacing: TypeAlias = "int | Sequence[int]"
Padding: TypeAlias = "SizeLike | Sequence[SizeLike | Sequence[SizeLike]]"
Window: TypeAlias = tuple[int | str, int, int, int | str, int | str]

# fr_convolution and fr_pooling
_Convolution = enum.Enum("_Convolution", "PLAIN TRANSPOSED WEIGHT_GRADIENT", start=0)
_Pooling = enum.Enum("_Pooling", "MAX ARGMAX MEAN MEAN_UNPADDED", start=0)


def _for_each(count: int, values: Any, what: str) -> list[Any]:
    if not is_listed(values):
        return [values] * count
    if len(values) != count:
        raise located(ShapeError, f"{what} needs {count} entries or one number, not {values!r}")
    return list(values)


def _windows(
    sizes: Sequence[SizeLike],
    stride: Spacing,
    dilation: Spacing,
    padding: Padding,
    less_after: ShapeLike = 0,
) -> tuple[Window, ...]:
    count = len(sizes)
    columns = zip(
        sizes,
        _for_each(count, stride, "the stride"),
        _for_each(count, dilation, "the dilation"),
        [
            _for_each(2, ends, "an axis's padding")
            for ends in _for_each(count, padding, "the padding")
        ],
        _for_each(count, less_after, "the output padding"),
        strict=True,
    )
    return tuple(
        (
            encode_size(size),
            integer(step, "a stride"),
            integer(gap, "a dilation"),
            encode_size(before),
            encode_size(as_size(after) - as_size(less)),
        )
        for size, step, gap, (before, after), less in columns
    )


@operation(x=VALUE)
def sliding_window_view(
    x: TensorLike,
    /,
    window_shape: ShapeLike,
    axis: Axes | None = None,
    *,
    stride: Spacing = 1,
    dilation: Spacing = 1,
    padding: Padding = 0,
) -> Tensor:
    """Windows along some axes, or all. Those axes count the windows, whose own axes come last.

    >>> sliding_window_view([1, 2, 3], 2).tolist()
    [[1, 2], [2, 3]]
    """
    trace, x = building(), as_tensor(x)
    axes = encode_axes(range(x.ndim) if axis is None else axis)
    sizes = _for_each(len(axes), window_shape, "the window's shape")
    return trace.tensor(
        trace.builder.windows(x._value, axes, _windows(sizes, stride, dilation, padding))
    )


def _convolve(
    kind: _Convolution,
    x: TensorLike,
    y: TensorLike,
    bias: TensorLike | None,
    windows: tuple[Window, ...],
    groups: int,
) -> Tensor:
    trace = building()
    operands = trace.value(x), trace.value(y)
    count = integer(groups, "the number of groups")
    result = trace.tensor(trace.builder.convolution(kind.value, *operands, windows, count))
    if bias is None:
        return result
    return result + as_tensor(bias).reshape(result.shape[1], *[1] * len(windows))


def _fixed_weight(shapes: Shapes) -> Pattern:
    """The weight's sizes choose the algorithm."""
    return no_ones(shapes[:1]) + tuple(shapes[1:])


@operation(x=VALUE, weight=VALUE, bias=VALUE, literal_ones=_fixed_weight)
def conv(
    x: TensorLike,
    weight: TensorLike,
    /,
    bias: TensorLike | None = None,
    stride: Spacing = 1,
    padding: Padding = 0,
    dilation: Spacing = 1,
    groups: int = 1,
) -> Tensor:
    """PyTorch's convolution, over any number of axes.

    `x` is [batch, channels, positions...] and `weight` is [outputs, channels / groups, window...].
    """
    windows = _windows(as_tensor(x).shape[2:], stride, dilation, padding)
    return _convolve(_Convolution.PLAIN, x, weight, bias, windows, groups)


@operation(x=VALUE, weight=VALUE, bias=VALUE, literal_ones=_fixed_weight)
def conv_transpose(
    x: TensorLike,
    weight: TensorLike,
    /,
    bias: TensorLike | None = None,
    stride: Spacing = 1,
    padding: Padding = 0,
    output_padding: ShapeLike = 0,
    groups: int = 1,
    dilation: Spacing = 1,
) -> Tensor:
    """PyTorch's transposed convolution, which is the gradient of the input of `conv`.

    `weight` is [channels, outputs / groups, window...]. `padding` is cut from the result, and
    `output_padding` is added at its end.
    """
    windows = _windows(as_tensor(x).shape[2:], stride, dilation, padding, output_padding)
    return _convolve(_Convolution.TRANSPOSED, x, weight, bias, windows, groups)


@operation(x=VALUE, gradient=VALUE, literal_ones=no_ones)
def conv_weight_gradient(
    x: TensorLike,
    gradient: TensorLike,
    /,
    window_shape: ShapeLike,
    stride: Spacing = 1,
    padding: Padding = 0,
    dilation: Spacing = 1,
    groups: int = 1,
) -> Tensor:
    """The gradient of the weight of `conv(x, weight, ...)`, from that of its result."""
    sizes = _for_each(len(as_tensor(x).shape[2:]), window_shape, "the window's shape")
    windows = _windows(sizes, stride, dilation, padding)
    return _convolve(_Convolution.WEIGHT_GRADIENT, x, gradient, None, windows, groups)


def _pool(
    kind: _Pooling,
    x: TensorLike,
    window_shape: ShapeLike,
    stride: Spacing | None,
    padding: Padding,
    dilation: Spacing,
    ceil_mode: bool,
) -> Tensor:
    trace, x = building(), as_tensor(x)
    sizes = as_shape(window_shape if is_listed(window_shape) else [window_shape] * (x.ndim - 2))
    if not sizes:
        raise located(ShapeError, f"pooling a tensor of rank {x.ndim} needs a list of window sizes")
    if stride is None:
        stride = [integer(size, "a stride") for size in sizes]
    windows = _windows(sizes, stride, dilation, padding)
    return trace.tensor(trace.builder.pool(kind.value, x._value, windows, bool(ceil_mode)))


@operation(x=VALUE)
def max_pool(
    x: TensorLike,
    /,
    window_shape: ShapeLike,
    stride: Spacing | None = None,
    padding: Padding = 0,
    dilation: Spacing = 1,
    *,
    ceil_mode: bool = False,
) -> Tensor:
    """The greatest element of each window over the last axes.

    One number as `window_shape` stands for all axes but the first two. The stride is the window's
    size by default. With `ceil_mode`, a last window may run past the end.
    """
    return _pool(_Pooling.MAX, x, window_shape, stride, padding, dilation, ceil_mode)


@operation(x=VALUE)
def argmax_pool(
    x: TensorLike,
    /,
    window_shape: ShapeLike,
    stride: Spacing | None = None,
    padding: Padding = 0,
    dilation: Spacing = 1,
    *,
    ceil_mode: bool = False,
) -> Tensor:
    """Where each element of `max_pool` came from, in row-major order within the pooled axes."""
    return _pool(_Pooling.ARGMAX, x, window_shape, stride, padding, dilation, ceil_mode)


@operation(x=VALUE)
def avg_pool(
    x: TensorLike,
    /,
    window_shape: ShapeLike,
    stride: Spacing | None = None,
    padding: Padding = 0,
    dilation: Spacing = 1,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window. The other parameters are those of `max_pool`."""
    kind = _Pooling.MEAN if count_include_pad else _Pooling.MEAN_UNPADDED
    return _pool(kind, x, window_shape, stride, padding, dilation, ceil_mode)
