"""Compares each entry point of hand_written.mlir with NumPy."""

import sys

import numpy as np
from ml_dtypes import bfloat16

from ferrule.driver import CPU, Accelerator, Buffer
from ferrule.engine import InferenceSession

LENGTHS = [(0,), (1,), (3,), (16,), (37,), (70001,)]
MATRICES = [(0, 3), (3, 0), (1, 1), (5, 37), (70, 33)]
ROWS = [(0, 3), (1, 3), (5000, 3)]


def counting(x):
    return np.arange(len(x), dtype=np.int32)


CASES = {
    "an_index_for_each_axis": ("float32", MATRICES, lambda x: x.T),
    "index_lists_and_helpers": ("float32", MATRICES, lambda x: x * x),
    "scf_in_a_kernel": ("float32", MATRICES, lambda x: np.maximum(x, 0).sum(1)),
    "scf_on_the_host": ("float32", LENGTHS, lambda x: x + (13 if len(x) > 3 else 3)),
    "i32_loops": ("int32", LENGTHS, lambda x: x[::-1] + counting(x)),
    "half_floats": ("float16", LENGTHS, lambda x: (x * 0.375).astype(bfloat16)),
    "masks": ("float32", LENGTHS, lambda x: np.pad(x, (1, 0))[:-1]),
    "vectors": ("float32", LENGTHS, lambda x: x * 2),
    "scans_and_scratch": ("int32", LENGTHS, lambda x: (x.cumsum() - x.sum()).astype("int32")),
    "scheduled_by_hand": ("float16", LENGTHS, lambda x: -x),
    "scratch_of_a_row": ("float32", ROWS, lambda x: x[:, ::-1]),
    "extents_from_positions": ("float32", MATRICES, lambda x: x.cumsum(1) - x),
    "product_in_i32": ("float32", MATRICES, lambda x: x.T @ x),
    "division_in_a_tail": ("int32", LENGTHS, lambda x: 100 // (len(x) - counting(x)) + x),
    "while_loops": ("int32", LENGTHS, lambda x: np.frexp(x)[1]),
    "several_loops_in_a_kernel": ("float32", MATRICES, lambda x: 4 * np.tril(x).T @ x),
    "product_with_effects": ("float32", MATRICES, lambda x: x.T @ x + 2 + 2 * len(x)),
    "choice_of_buffers": ("float32", LENGTHS, lambda x: np.where(counting(x) < 3, x, 0)),
}

device = Accelerator() if "--gpu" in sys.argv else CPU()
rng = np.random.default_rng(0)
for entry, (dtype, shapes, reference) in CASES.items():
    model = InferenceSession(devices=[device]).load(sys.argv[1], entry=entry)
    for shape in shapes:
        x = rng.integers(-50, 50, shape).astype(dtype)
        (y,) = model.execute(Buffer(x, device))
        np.testing.assert_array_equal(y.to_numpy(), reference(x), f"{entry} {shape}", strict=True)
