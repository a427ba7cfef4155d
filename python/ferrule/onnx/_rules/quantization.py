"""Quantising, dequantising, and products of quantised tensors. Integer products are exact."""

from __future__ import annotations

import numpy as np

import ferrule.functional as F
from ferrule._tensor import Tensor
from ferrule.dtype import DType
from ferrule.onnx._files import dtype_of
from ferrule.onnx._rules.products import matmul
from ferrule.onnx._rules.table import Node, along, axis_of, require, rule, wide
from ferrule.onnx._rules.windows import GEOMETRY, convolve

# Float products are the quicker, and float32 holds any sum of this many products of 9-bit integers.
_EXACT_TERMS = 256
_MAX_FLOAT_DEPTH = 32 * _EXACT_TERMS


def _spread(parameter: Tensor, x: Tensor, axis: int, block_size: int = 0) -> Tensor:
    """A scale or zero point, for the whole of `x`, for each entry of an axis, or for each block."""
    if parameter.size == 1:
        return parameter.reshape(())
    if not block_size:
        return along(parameter, axis, x.ndim)
    axis = axis_of(axis, x.ndim)
    return F.take(parameter, F.arange(x.shape[axis], device=x.device) // block_size, axis)


def _saturated(scaled: Tensor, zero_point: Tensor | None, dtype: DType) -> Tensor:
    require(dtype.is_integral(), f"the quantised type {dtype}")
    rounded = F.round(wide(scaled))
    limits = np.iinfo(dtype.name)
    shifted = rounded if zero_point is None else rounded + zero_point
    return F.clip(shifted, limits.min, limits.max).astype(dtype)


def _centred(x: Tensor, zero_point: Tensor | None) -> Tensor:
    require(x.dtype.is_integral(), f"the quantised type {x.dtype}")
    x = x.astype(DType.int32)
    return x if zero_point is None else x - zero_point.astype(DType.int32)


@rule("QuantizeLinear")
def _quantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    dtype = DType.uint8 if zero_point is None else zero_point.dtype
    exactness = dtype_of(precision) if precision else scale.dtype
    exactness = exactness if exactness.is_float() else DType.float64
    quotient = x.astype(exactness) / _spread(scale, x, axis, block_size).astype(exactness)
    shift = None if zero_point is None else _spread(zero_point, x, axis, block_size)
    # The cast rounds a half float's quotient, which fusion would keep in float32.
    rounded = wide(quotient).astype(exactness)
    return _saturated(rounded, shift, dtype_of(output_dtype) if output_dtype else dtype)


@rule("DequantizeLinear")
def _dequantize(
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    shift = None if zero_point is None else _spread(zero_point, x, axis, block_size)
    result = _centred(x, shift) * wide(_spread(scale, x, axis, block_size))
    return result.astype(dtype_of(output_dtype) if output_dtype else scale.dtype)


@rule("DynamicQuantizeLinear")
def _quantize_dynamically(x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = F.minimum(F.min(x), 0), F.maximum(F.max(x), 0)
    scale = F.where(high == low, 1, (high - low) / 255)
    zero_point = _saturated(-low / scale, None, DType.uint8)
    return _saturated(x / scale, zero_point, DType.uint8), scale, zero_point


def _by_row(parameter: Tensor) -> Tensor:
    return parameter[:, None] if parameter.ndim == 1 and parameter.size != 1 else parameter


@rule("MatMulInteger")
def _integer_product(
    a: Tensor, b: Tensor, a_zero: Tensor | None = None, b_zero: Tensor | None = None
) -> Tensor:
    require(a.dtype.size_in_bytes == b.dtype.size_in_bytes == 1, "operands of over 8 bits")
    a, b = _centred(a, None if a_zero is None else _by_row(a_zero)), _centred(b, b_zero)
    depth = a.shape[-1]
    if (
        b.ndim < 2
        or depth != b.shape[-2]
        or not isinstance(depth, int)
        or not 0 < depth <= _MAX_FLOAT_DEPTH
    ):
        return matmul(a, b)
    a, b = a.astype(DType.float32), b.astype(DType.float32)
    parts = [
        matmul(a[..., k : k + _EXACT_TERMS], b[..., k : k + _EXACT_TERMS, :]).astype(DType.int32)
        for k in range(0, depth, _EXACT_TERMS)
    ]
    return sum(parts[1:], parts[0])


@rule("QLinearMatMul")
def _quantized_product(
    a: Tensor,
    a_scale: Tensor,
    a_zero: Tensor,
    b: Tensor,
    b_scale: Tensor,
    b_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
) -> Tensor:
    factor = wide(_by_row(a_scale)) * wide(b_scale) / wide(_by_row(scale))
    return _saturated(_integer_product(a, b, a_zero, b_zero) * factor, _by_row(zero), zero.dtype)


@rule("ConvInteger", reads=f"{GEOMETRY} group")
def _integer_conv(
    node: Node, x: Tensor, w: Tensor, x_zero: Tensor | None = None, w_zero: Tensor | None = None
) -> Tensor:
    weight = _centred(w, None if w_zero is None else _spread(w_zero, w, 0))
    return convolve(node, _centred(x, x_zero), weight, None)


@rule("QLinearConv", reads=f"{GEOMETRY} group")
def _quantized_conv(
    node: Node,
    x: Tensor,
    x_scale: Tensor,
    x_zero: Tensor,
    w: Tensor,
    w_scale: Tensor,
    w_zero: Tensor,
    scale: Tensor,
    zero: Tensor,
    bias: Tensor | None = None,
) -> Tensor:
    sums = _integer_conv(node, x, w, x_zero, w_zero)
    if bias is not None:
        sums = sums + along(bias, 1, sums.ndim)
    return _saturated(sums * (x_scale * _spread(w_scale, sums, 1) / scale), zero, zero.dtype)
