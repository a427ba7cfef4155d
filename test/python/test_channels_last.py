"""Convolutions with constant weights, and the ops between them, against PyTorch."""

import numpy as np
import pytest

from ferrule.graph import TensorType, ops
from harness import assert_near, assert_same, bfloat16, build, call, exact, f32, sample

torch = pytest.importorskip("torch")
functional = torch.nn.functional


def whole(*shape, seed=0):
    """Floats whose sums of products are exact, so that any wrong term shows."""
    return np.round(sample("float32", *shape, seed=seed) * 1.5)


def convolved(x, weight, **options):
    convolve = getattr(functional, f"conv{x.ndim - 2}d")
    return convolve(torch.tensor(exact(x)), torch.tensor(exact(weight)), **options).numpy()


CASES = {
    "short runs": ((2, 3, 23, 19), (17, 3, 7, 7), {"stride": 2, "padding": 3}),
    "runs across stretches": ((1, 13, 9, 11), (16, 13, 7, 9), {"padding": 2}),
    "dilated": ((1, 70, 9, 8), (40, 70, 2, 3), {"dilation": 2, "padding": 1}),
    "in place": ((2, 67, 9, 10), (150, 67, 3, 3), {"stride": 2, "padding": 1}),
    "a run of prime length": ((1, 1031, 3, 4), (16, 1031, 2, 1), {}),
    "pointwise": ((3, 20, 5, 7), (33, 20, 1, 1), {}),
    "one position": ((2, 8, 3, 3), (16, 8, 3, 3), {}),
    "one axis": ((2, 1, 50), (16, 1, 5), {"stride": 3}),
    "three axes": ((1, 4, 5, 6, 7), (18, 4, 2, 3, 2), {"padding": 1, "stride": (1, 2, 1)}),
    "pairs of rows": ((2, 32, 6, 5), (35, 32, 3, 3), {"padding": 1}),
    "an empty batch": ((0, 32, 5, 4), (32, 32, 3, 3), {"padding": 1}),
    "one column": ((1, 32, 5, 1), (32, 32, 3, 3), {"padding": 1}),
    "an odd row": ((1, 40, 9, 12), (32, 40, 3, 2), {"stride": (1, 2), "dilation": (1, 3)}),
}


@pytest.mark.parametrize("case", CASES)
def test_one_layer(case):
    shape, weight_shape, options = CASES[case]
    x, weight = whole(*shape), whole(*weight_shape, seed=1)
    sizes = [f"n{axis}" if axis != 1 else size for axis, size in enumerate(shape)]
    for declared in shape, ["batch", *shape[1:-1], "width"], sizes:
        model = build(lambda x: ops.conv(x, weight, **options), f32(*declared))
        assert_same(call(model, x)[0], convolved(x, weight, **options).astype("f"), str(declared))


@pytest.mark.parametrize("dtype", ["float64", "float16", bfloat16])
def test_other_floats(dtype):
    x, weight = sample(dtype, 1, 33, 6, 7), sample(dtype, 34, 33, 3, 3)
    model = build(lambda x: ops.conv(x, weight, padding=1), TensorType(x.dtype, x.shape))
    assert_near(call(model, x)[0], convolved(x, weight, padding=1), dtype, scale=200)


def test_a_nan_reaches_only_the_windows_that_hold_it():
    x, weight = whole(1, 32, 8, 6), whole(32, 32, 3, 3, seed=1)
    x[0, 5, 2, 1] = x[0, 0, 7, 5] = np.nan
    model = build(lambda x: ops.conv(x, weight, padding=1), f32(*x.shape))
    expected = convolved(np.nan_to_num(x), weight, padding=1).astype("f")
    expected[..., 1:4, 0:3] = expected[..., 6:, 4:] = np.nan
    assert_same(call(model, x)[0], expected)


@pytest.mark.parametrize("batch", [1, "batch"])
def test_the_ops_between_layers(batch):
    shapes = (32, 3, 3, 3), (32, 32, 3, 3), (32, 1, 3, 3), (32, 8, 1, 1), (16, 64, 1, 1)
    first, second, depthwise, grouped, last = (whole(*shape, seed=1) for shape in shapes)
    scale, x = whole(32, 1, 1), whole(1 if batch == 1 else 3, 3, 14, 12)

    def network(x, conv, max_pool, xp):
        a = xp.maximum(conv(x, first, padding=1) * scale + 1, 0) % 5
        b = (conv(a, second, padding=1) + a) % 7
        c = max_pool(b, 3, stride=2, padding=1)
        d = conv(c, depthwise, padding=1, groups=32) % 3
        gate = xp.max(d, axis=(2, 3), keepdims=True)
        e = xp.concat([d * gate, conv(c, grouped, groups=4)], axis=1)[:, :, 1:, ::2]
        f = conv(xp.pad(e, [(0, 0), (0, 0), (1, 0), (0, 2)]), last)
        flat = xp.reshape(f, (f.shape[0], -1))
        positions = xp.argmax(f, axis=1), xp.argmax(xp.reshape(b, (b.shape[0], -1)), axis=1)
        return b, xp.sum(f, axis=(1, 3)), xp.permute_dims(f, (0, 2, 3, 1)), flat, *positions

    def max_pool(x, *size, **options):
        return functional.max_pool2d(torch.tensor(x), *size, **options).numpy()

    model = build(lambda x: network(x, ops.conv, ops.max_pool, ops), f32(batch, *x.shape[1:]))
    for actual, expected in zip(call(model, x), network(x, convolved, max_pool, np), strict=True):
        assert_same(actual, expected.astype(actual.dtype))


def test_a_layer_is_read_along_any_axis():
    x, weight, back = whole(2, 3, 7, 8), whole(16, 3, 3, 3, seed=1), whole(16, 16, 3, 3, seed=2)

    def function(x):
        y = ops.conv(x, weight)
        windows = ops.sliding_window_view(y, (2, 3), axis=(3, 1))
        swapped = ops.max_pool(ops.swapaxes(y, 2, 3), 2)
        return windows, swapped, y[:, None, ::-2, 1], ops.conv_transpose(y, back, stride=2)

    y = torch.tensor(convolved(x, weight)).float()
    expected = [y.unfold(3, 2, 1).unfold(1, 3, 1), functional.max_pool2d(y.mT, 2)]
    expected += [
        y.flip(1)[:, None, ::2, 1],
        functional.conv_transpose2d(y, torch.tensor(back), stride=2),
    ]
    for actual, wanted in zip(
        call(build(function, f32("n", 3, "h", "w")), x), expected, strict=True
    ):
        assert_same(actual, wanted.numpy())
