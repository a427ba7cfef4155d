"""Sorting, against NumPy's stable sort."""

import numpy as np
import pytest

import ferrule
from ferrule.driver import Buffer
from ferrule.graph import Dim, TensorType, ops
from ferrule.tensor import Tensor
from harness import assert_same, build, call, exact, f32, run, sample


def stable_order(x, axis=-1, descending=False):
    if not descending:
        return np.argsort(exact(x), axis, kind="stable")
    return x.shape[axis] - 1 - np.flip(stable_order(np.flip(x, axis), axis), axis)


def with_ties(dtype, *shape):
    choices = sample(dtype, 40)
    if "float" in dtype:
        choices[:5] = np.nan, np.inf, -np.inf, 0.0, -0.0
    return np.random.default_rng(shape).choice(choices, shape)


@pytest.mark.parametrize("dtype", ["bool", "uint8", "int64", "bfloat16", "float32", "float64"])
def test_every_length_with_one_compilation(dtype):
    model = build(
        lambda x: [ops.argsort(x), ops.argsort(x, descending=True), ops.sort(x)],
        TensorType(dtype, ("rows", "n")),
    )
    for shape in (0, 5), (2, 0), (3, 1), (2, 31), (2, 32), (3, 33), (1, 64), (2, 97), (1, 5000):
        x = with_ties(dtype, *shape)
        rising, falling, values = call(model, x)
        assert_same(rising, stable_order(x))
        assert_same(falling, stable_order(x, descending=True))
        assert_same(values, np.take_along_axis(x, rising, -1))


def test_any_axis_and_constants(fusion):
    x, constant = with_ties("float32", 70, 3, 5), with_ties("int32", 200)
    found = run(
        lambda x: [*(ops.argsort(x * 2, axis) for axis in range(3)), ops.sort(constant)],
        x,
        fusion=fusion,
    )
    for axis in range(3):
        assert_same(found[axis], stable_order(x, axis))
    assert_same(found[3], np.sort(constant))


def test_top_k():
    def best(x, k):
        count = ops.bind_size(k)
        return *ops.top_k(x, count), ops.top_k(x, count, largest=False)[1]

    model = build(best, f32(2, Dim("n")), TensorType("int64", ()))
    for length, k in (1, 1), (20, 0), (20, 3), (1000, 1), (1000, 33), (1000, 100), (300, 300):
        x = with_ties("float32", 2, length)
        values, positions, smallest = call(model, x, k)
        assert_same(positions, stable_order(x, descending=True)[:, :k])
        assert_same(values, np.take_along_axis(x, positions, -1))
        assert_same(smallest, stable_order(x)[:, :k])
    with pytest.raises(ferrule.ShapeError, match=r"test_sorting.py.*cannot keep 4 of 3"):
        model(sample("float32", 2, 3), 4)


def test_outside_a_graph():
    values, positions = ops.top_k(Tensor([[3, 9, 4], [8, 1, 8]]), 2)
    assert (values.tolist(), positions.tolist()) == ([[9, 4], [8, 8]], [[1, 2], [0, 2]])
    with pytest.raises(ferrule.ShapeError, match="axis -1 is out of range for rank 0"):
        ops.sort(Tensor(1.0))


def test_on_each_device(device):
    x = with_ties("float32", 3, 150)
    types = TensorType("float32", (3, "n"), device)
    model = build(lambda x: [ops.argsort(x), ops.top_k(x, 40)[1]], types)
    rising, largest = call(model, Buffer(x, device))
    assert_same(rising, stable_order(x))
    assert_same(largest, stable_order(x, descending=True)[:, :40])
