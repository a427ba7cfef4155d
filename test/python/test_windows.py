"""Sliding windows, convolution and pooling, against NumPy and PyTorch."""

import numpy as np
import pytest

import ferrule
from ferrule.driver import Buffer
from ferrule.graph import TensorType, ops
from ferrule.tensor import Tensor
from harness import assert_near, assert_same, build, call, compiles, exact, f32, run, sample

torch = pytest.importorskip("torch")
functional = torch.nn.functional


def reference(x):
    return torch.from_numpy(exact(x)).requires_grad_()


def test_windows_are_numpys():
    x = sample("int16", 4, 9, 7)
    view = np.lib.stride_tricks.sliding_window_view
    found = run(
        lambda x: [
            ops.sliding_window_view(x, (2, 3, 1)),
            ops.sliding_window_view(x, (3, 2), (-1, 0)),
            ops.sliding_window_view(x, 3, 1, stride=2, dilation=3, padding=[(1, 2)]),
        ],
        x,
        symbolic=True,
    )
    assert_same(found[0], view(x, (2, 3, 1)))
    assert_same(found[1], view(x, (3, 2), (-1, 0)))
    assert_same(found[2], view(np.pad(x, [(0, 0), (1, 2), (0, 0)]), 7, 1)[:, ::2, :, ::3])


# The input, the weight, and the options.
CONVOLUTIONS = [
    ((2, 3, 20), (5, 3, 4), {"stride": 3, "padding": 2}),
    ((2, 6, 23, 19), (14, 3, 3, 2), {"stride": (2, 1), "dilation": (1, 2), "groups": 2}),
    ((1, 130, 7, 7), (9, 130, 3, 3), {"padding": 1}),
    ((3, 8, 9, 9), (8, 8, 1, 1), {}),
    ((2, 4, 10, 21), (8, 1, 3, 3), {"padding": (1, 4), "stride": 2, "groups": 4}),
    ((2, 4, 5, 6, 7), (6, 4, 2, 3, 2), {"padding": 1, "stride": (1, 2, 1), "dilation": (2, 1, 1)}),
]


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("shape, weight_shape, options", CONVOLUTIONS)
def test_convolution_and_its_gradients(shape, weight_shape, options, symbolic):
    x, weight = sample("float32", *shape), sample("float32", *weight_shape)
    bias, count = sample("float32", weight_shape[0]), len(shape) - 2
    inputs = [reference(x), reference(weight)]
    result = getattr(functional, f"conv{count}d")(*inputs, reference(bias), **options)
    gradient = sample("float32", *result.shape)
    expected = [result, *torch.autograd.grad(result, inputs, reference(gradient))]
    transposed = getattr(functional, f"conv_transpose{count}d")(result, inputs[1], **options)
    unread = np.subtract(shape, transposed.shape)[2:].tolist()

    def compute(x, gradient, weight, bias):
        return [
            ops.conv(x, weight, bias, **options),
            ops.conv_transpose(gradient, weight, output_padding=unread, **options),
            ops.conv_weight_gradient(x, gradient, weight_shape[2:], **options),
        ]

    def type_of(array, name):
        sizes = [f"_{name}{d}" if symbolic and d != 1 else n for d, n in enumerate(array.shape)]
        return f32(*sizes)

    types = type_of(x, "x"), type_of(gradient, "y"), f32(*weight_shape), f32(len(bias))
    found = call(build(compute, *types), x, gradient, weight, bias)
    for actual, wanted in zip(found, expected, strict=True):
        assert_near(actual, wanted.detach().numpy(), "float32", scale=200)


@pytest.mark.parametrize("dtype", ["bfloat16", "float64", "int32"])
@pytest.mark.parametrize("outputs", [2, 6])
def test_convolution_in_other_dtypes(dtype, outputs, fusion):
    x, weight = (sample("int8", *s).astype(dtype) for s in [(2, 3, 6, 9), (outputs, 3, 2, 3)])
    (found,) = run(lambda x, w: ops.conv(x, w, padding=1), x, weight, fusion=fusion)
    wanted = functional.conv2d(*(torch.tensor(a.astype(float)) for a in (x, weight)), padding=1)
    assert_near(found, wanted.numpy(), dtype)


def test_one_compilation_serves_every_image():
    weight = sample("float32", 8, 3, 3, 3)
    with compiles(1):
        model = build(lambda x: ops.conv(x, weight, stride=2), f32("n", 3, "h", "w"))
    for shape in (0, 3, 5, 5), (1, 3, 3, 3), (2, 3, 4, 150), (1, 3, 70, 9):
        x = sample("float32", *shape)
        wanted = functional.conv2d(reference(x), reference(weight), stride=2)
        assert_near(call(model, x)[0], wanted.detach().numpy(), "float32", scale=10)
    with pytest.raises(ferrule.ShapeError, match="window spans 3 elements, but axis 2 has only 2"):
        model(sample("float32", 1, 3, 2, 9))


@pytest.mark.parametrize("ceil_mode", [False, True])
@pytest.mark.parametrize(
    "shape, window, stride, padding",
    [((2, 3, 11), 3, None, 1), ((2, 3, 8, 37), (3, 2), 2, 1), ((1, 2, 5, 6, 7), 2, (1, 3, 2), 0)],
)
def test_pooling(shape, window, stride, padding, ceil_mode, fusion):
    x, name = sample("float32", *shape), f"pool{len(shape) - 2}d"
    x[0, 0] = -np.inf
    geometry, options = (window, stride, padding), {"ceil_mode": ceil_mode}
    found = run(
        lambda x: [
            ops.max_pool(x, *geometry, 2, **options),
            ops.argmax_pool(x, *geometry, 2, **options),
            ops.avg_pool(x, *geometry, **options),
            ops.avg_pool(x, *geometry, count_include_pad=False, **options),
        ],
        x,
        symbolic=fusion,
        fusion=fusion,
    )
    x, average = torch.from_numpy(x), getattr(functional, f"avg_{name}")
    maxima = getattr(functional, f"max_{name}")(x, *geometry, 2, return_indices=True, **options)
    assert_same(found[0], maxima[0].numpy())
    assert_same(found[1], maxima[1].numpy())
    for actual, padded in zip(found[2:], (True, False), strict=True):
        wanted = average(x, *geometry, count_include_pad=padded, **options)
        assert_near(actual, wanted.numpy(), "float32")


def test_a_training_step_on_each_device(device):
    x, weight = sample("float32", 2, 4, 9, 12), sample("float32", 8, 2, 3, 3)
    options = {"stride": 2, "padding": 1, "groups": 2}

    def step(x, weight):
        y = ops.conv(x, weight, **options)
        pooled, chosen = ops.max_pool(y, 2, 1), ops.argmax_pool(y, 2, 1).reshape(16, -1)
        key = ops.arange(16, device=device)[:, None], chosen
        spread = ops.scatter_add(ops.zeros_like(y).reshape(16, -1), key, pooled.reshape(16, -1))
        gradient = spread.reshape(y.shape)
        return [
            ops.avg_pool(pooled, 2),
            ops.conv_transpose(gradient, weight, output_padding=(0, 1), **options),
            ops.conv_weight_gradient(x, gradient, 3, **options),
        ]

    model = build(step, *(TensorType("float32", each.shape, device) for each in (x, weight)))
    found = call(model, Buffer(x, device), Buffer(weight, device))
    inputs = reference(x), reference(weight)
    pooled = functional.max_pool2d(functional.conv2d(*inputs, **options), 2, 1)
    expected = functional.avg_pool2d(pooled, 2), *torch.autograd.grad(pooled, inputs, pooled)
    for actual, wanted in zip(found, expected, strict=True):
        assert_near(actual, wanted.detach().numpy(), "float32", scale=200)


def test_outside_a_graph():
    x = Tensor(np.int8([[[-128, -5, -7, -9]]]))
    assert ops.max_pool(x, 2, padding=1).tolist() == [[[-128, -5, -9]]]
    assert ops.conv(x, np.int32([[[1, 2]]])).tolist() == [[[-138, -19, -25]]]


@pytest.mark.parametrize(
    "function, error, message",
    [
        (lambda x: ops.conv(x, x[:, :2]), "Shape", "input has 4 channels, but the weight is for 2"),
        (lambda x: ops.conv(x, x[:, :1], groups=4), "Shape", "2 channels do not divide into 4"),
        (lambda x: ops.conv(x, x, groups=0), "Argument", "there cannot be 0 groups"),
        (lambda x: ops.conv(x, x[0]), "Shape", "two tensors of rank 3, not 3 and 2"),
        (lambda x: ops.conv(x > 0, x > 0), "DType", "not bool"),
        (lambda x: ops.conv(x, x, stride=0), "Argument", "the stride 0"),
        (lambda x: ops.conv(x, x, stride=(1, 2)), "Shape", "the stride needs 1 entries"),
        (lambda x: ops.conv(x, x, padding=-1), "Shape", "negative padding"),
        (lambda x: ops.conv_transpose(x[:, :2], x, padding=9), "Shape", "leaves -7 elements"),
        (lambda x: ops.conv_weight_gradient(x, x, 2), "Shape", "gradient has size 6, and of the"),
        (lambda x: ops.max_pool(x, 7), "Shape", "spans 7 elements, but axis 2 has only 6"),
        (lambda x: ops.max_pool(x[0], 2), "Shape", "needs a list of window sizes"),
        (lambda x: ops.avg_pool(x, [1] * 4), "Shape", "4 axes does not fit rank 3"),
        (lambda x: ops.sliding_window_view(x, 1, (0, 0)), "Shape", "axis 0 is given twice"),
    ],
)
def test_mistakes(function, error, message):
    with pytest.raises(getattr(ferrule, f"{error}Error"), match=f"test_windows.py.*{message}"):
        build(function, TensorType("float32", (2, 4, 6)))
