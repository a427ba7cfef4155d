"""Tensors outside a graph."""

import copy
import pickle

import numpy as np
import pytest
import scipy.special

import ferrule
import ferrule.functional as F
from ferrule import _eager
from ferrule.driver import CPU
from ferrule.dtype import DType
from ferrule.tensor import Tensor, default_dtype, defaults
from harness import assert_near, assert_same, compiles, floats, sample


@pytest.fixture
def empty_cache(monkeypatch):
    monkeypatch.setattr(_eager, "_cache", {})


# x is [n, 3], and each is one op.
ONE_KERNEL = [
    "x + x",
    "x * n",
    "x > n / 2",
    "x - np.arange(3, dtype='int32')",
    "xp.where(np.asarray(x) > 0, x, n)",
    "x @ np.ones((3, n), 'int32')",
    "x.sum(0)",
    "x.cumsum(1)",
    "x.T",
    "x.reshape(3, n)",
    "x.reshape(-1)",
    "x[n // 2 : n + 5, n % 3]",
    "x[: -n - 2 : -1, -2 - n % 2]",
    "x[np.arange(n) // 2]",
    "x[np.asarray(x) > 0]",
    "xp.take(x, np.zeros(n, 'int8'), axis=1)",
    "xp.concat([x, x])",
    "xp.stack([x, x], axis=1)",
    "xp.pad(x, ((n, 1), (0, 2)), constant_values=n)",
    "xp.flip(x, 0)",
    "xp.roll(x, n, 1)",
    "xp.tril(x, n - 3)",
    "xp.clip(x, -n, n)",
    "xp.split(x, [n // 2])[1]",
    "xp.repeat(x, n, 1)",
    "xp.zeros_like(x)",
    "xp.full((n, 2), n)",
    "xp.arange(n, 9)",
    "xp.arange(0.0, n, 0.5, 'float32')",
    "xp.eye(n, dtype='int8')",
]


@pytest.mark.parametrize("form", ONE_KERNEL)
def test_new_sizes_and_numbers_do_not_recompile(form, empty_cache):
    with compiles(1):
        for n in (2, 3, 1, 0, 40):
            x, names = sample("int32", n, 3), {"np": np, "n": n}
            actual = eval(form, {"xp": F, "x": Tensor(x), **names})
            assert_same(actual, eval(form, {"xp": np, "x": x, **names}), f"n = {n}")


def test_a_composition_is_one_compilation_and_one_kernel(empty_cache):
    with compiles(1):
        for shape in [(2, 5), (1, 70), (9, 1)]:
            x, before = sample("float32", *shape), ferrule.stats()["launches"]
            assert_near(F.softmax(x), scipy.special.softmax(x, -1), "float32")
            assert ferrule.stats()["launches"] == before + 1


def test_ops_that_depend_on_sizes():
    x = sample("int16", 3, 1, 2)
    assert_same(Tensor(x) + x[:, 0], x + x[:, 0])
    assert_same(F.broadcast_to(x, (2, 3, 4, 2)), np.broadcast_to(x, (2, 3, 4, 2)))
    assert_same(F.squeeze(x), x[:, 0])
    assert [each.tolist() for each in F.unstack(x)] == [row.tolist() for row in Tensor(x)]
    assert [each.tolist() for each in F.unstack(x)] == x.tolist()
    assert (Tensor([1, 255], "uint8") < 200).tolist() == [True, False]


def test_assignment_is_in_place():
    array = np.arange(6, dtype=np.float32).reshape(3, 2)
    tensor, expected = Tensor.from_numpy(array), array.copy()
    for x in (tensor, expected):
        x[1:] = x[:-1]
        x[0, 1] += 7
        x[[2, 0]] = floats([[5], [6]])
        x[::-1] = x
    assert_same(array, expected)


def test_augmented_assignment_rebinds_the_name():
    x = y = Tensor([1, 2])
    x += 1
    assert (x.tolist(), y.tolist()) == ([2, 3], [1, 2])


def test_a_failure_names_the_line_of_this_call():
    x = Tensor([1.0, 2.0])
    assert x[np.array([1])].tolist() == [2]
    with pytest.raises(ferrule.BoundsError, match=r"^elsewhere.py:1:.*7.*2"):
        eval(compile("x[np.array([7])]", "elsewhere.py", "eval"))


def test_construction_and_defaults():
    assert defaults() == (DType.float32, CPU())
    dtypes = [Tensor(data).dtype.name for data in (1.0, [1], [True], np.ones(1), np.int8(1))]
    assert dtypes == ["float32", "int64", "bool", "float64", "int8"]
    with default_dtype("bfloat16"):
        assert Tensor([0.5]).dtype is Tensor.ones(2).dtype is DType.bfloat16
    array = floats([1, 2])
    tensor = Tensor(array)
    array[0] = 9
    assert repr(tensor) == "Tensor([1., 2.], dtype=float32)"


def test_python_and_numpy_can_read_a_tensor():
    x = Tensor([[1.0, 2.0]])
    assert (len(x), x.size, x.ndim, float(x.max()), bool(x.any())) == (1, 2, 2, 2.0, True)
    assert (f"{x.sum():.2f}", 2 in x, 3 in x) == ("3.00", True, False)
    assert "abc"[x.argmax()] == "b"
    assert (np.sum(x).item(), np.exp(x).shape) == (3, (1, 2))
    assert isinstance(np.float32(2) * x, Tensor)
    assert pickle.loads(pickle.dumps(x)).tolist() == copy.deepcopy(x).tolist() == [[1, 2]]
    with pytest.raises(ferrule.ShapeError, match="one element"):
        bool(x)
