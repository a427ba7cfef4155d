"""The kit's arrays: making the large ones, and comparing results. They need NumPy alone."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

SAMPLES = 4096
# As a share of the value, plus the same share of a typical one. The expected values come from the
# CPU, which sums in another order.
TOLERANCES = {"float64": 2.0**-40, "float32": 2.0**-14, "float16": 2.0**-9, "bfloat16": 2.0**-6}


class Array(NamedTuple):
    data: Any  # dense; for bfloat16, its bits as uint16
    dtype: str

    @staticmethod
    def from_bytes(data: bytes, dtype: str, shape: Sequence[int]) -> Array:
        storage = "uint16" if dtype == "bfloat16" else dtype
        return Array(np.frombuffer(data, storage).reshape(shape), dtype)

    def values(self) -> Any:
        if self.dtype != "bfloat16":
            return self.data
        return (
            (self.data.reshape(-1).astype(np.uint32) << 16)
            .view(np.float32)
            .reshape(self.data.shape)
        )


def generated(shape: Sequence[int], seed: int, mean: float) -> Any:
    """float32 within 1 of `mean`, from a hash, as NumPy's generators may change."""
    x = np.arange(math.prod(shape), dtype=np.uint32) + np.uint32(seed << 26)
    for factor in (0x7FEB352D, 0x846CA68B):
        x = (x ^ (x >> 16)) * np.uint32(factor)
    return ((x >> 8).astype(np.float32) / np.float32(2**23) + np.float32(mean - 1)).reshape(shape)


def to_storage(values: Any, dtype: str) -> Array:
    """From float32, which is truncated for bfloat16."""
    if dtype == "bfloat16":
        return Array((values.view(np.uint32) >> 16).astype(np.uint16), dtype)
    return Array(values.astype(dtype, copy=False), dtype)


def sampled(array: Array) -> Array:
    flat = array.data.reshape(-1)
    count = min(flat.size, SAMPLES)
    return Array(flat[np.arange(count) * (flat.size - 1) // max(count - 1, 1)], array.dtype)


def _typical(array: Array) -> float:
    magnitudes = np.abs(array.values().astype(np.float64))
    finite = magnitudes[np.isfinite(magnitudes)]
    return float(np.median(finite)) if finite.size else 0


def differences(actual: Array, expected: Array, inputs: Sequence[Array]) -> str:
    """Says how they differ; "" if they agree."""
    x, y = actual.values(), expected.values()
    if (actual.dtype, x.shape) != (expected.dtype, y.shape):
        return f"got {actual.dtype}{list(x.shape)}, expected {expected.dtype}{list(y.shape)}"
    with np.errstate(all="ignore"):
        agree = x == y
        if actual.dtype in TOLERANCES:
            x, y = x.astype(np.float64), y.astype(np.float64)
            scale = max(_typical(each) for each in (expected, *inputs) if each.dtype in TOLERANCES)
            limit = TOLERANCES[actual.dtype] * np.abs(y) + TOLERANCES[actual.dtype] * scale
            agree = (
                agree | (np.isnan(x) & np.isnan(y)) | (np.isfinite(y) & (np.abs(x - y) <= limit))
            )
    wrong = np.flatnonzero(~agree)
    if not wrong.size:
        return ""
    first = wrong[0]
    return (
        f"{wrong.size} of {x.size} differ; element {first} is {x.flat[first]}, not {y.flat[first]}"
    )
