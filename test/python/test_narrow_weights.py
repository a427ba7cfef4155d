"""Products with weights that are stored in fewer bits than they are multiplied in."""

import numpy as np
import pytest

import ferrule.functional as F
from harness import assert_same, build, call, exact, f32, sample


def whole(dtype, *shape, seed=0):
    """Numbers whose sums of products are exact, so that any wrong term shows."""
    return np.round(sample("float32", *shape, seed=seed) * 2).astype(dtype)


def check(weight, *arrays):
    """`weight` gives the right factor from the arrays, as tensors or as NumPy's."""
    expected = exact(weight(*arrays))
    depth = len(expected)

    def products(x, y):
        factor = weight(*map(F.asarray, arrays))
        return x @ factor, y @ factor + 1

    model = build(products, f32("rows", depth), f32(7, depth))
    y = whole("float32", 7, depth, seed=1)
    for rows in (0, 1, 13):
        x = whole("float32", rows, depth)
        first, second = call(model, x, y)
        assert_same(first, (x @ expected).astype(np.float32))
        assert_same(second, (y @ expected + 1).astype(np.float32))


@pytest.mark.parametrize("dtype", ["bfloat16", "float16", "int8", "uint8", "int16", "bool"])
def test_a_cast(dtype):
    stored = whole(dtype, 70, 83) if "float" in dtype else sample(dtype, 70, 83)
    check(lambda w: w.astype("float32"), stored // 16 if dtype == "int16" else stored)


@pytest.mark.parametrize(
    ("dtype", "groups", "group", "columns"),
    [("int8", 3, 32, 83), ("uint8", 2, 9, 130), ("int8", 50, 24, 17), ("int8", 2, 16, 2)],
)
def test_scales_for_groups(dtype, groups, group, columns):
    check(
        lambda w, scales: (w.astype("float32") * scales).reshape(-1, columns),
        sample(dtype, groups, group, columns),
        whole("float32", groups, 1, columns),
    )


def test_the_layout_of_a_linear_layer_with_half_float_scales():
    check(
        lambda w, scales: (scales.astype("float32") * w.astype("float32")).reshape(70, -1).T,
        sample("int8", 70, 3, 16),
        whole("float16", 70, 3, 1),
    )


@pytest.mark.parametrize("shape", [(), (70,), (40, 1)])
def test_one_scale_for_all_for_each_column_or_for_each_row(shape):
    scales = np.asarray(whole("float32", *shape) + 9)
    check(lambda w, scales: w.astype("float32") * scales, sample("int8", 40, 70), scales)


def test_a_literal_scale():
    check(lambda w: w.astype("float32") * 0.25, sample("int8", 40, 70))
