"""Views, joins and the ops that create tensors."""

import itertools

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from ferrule.graph import Dim, Graph, TensorType
from harness import DTYPES, assert_same, build, call, check_expressions, f32, run, sample

VIEWS = [
    *(f"xp.permute_dims(x, {axes})" for axes in itertools.permutations(range(3))),
    "x.T",
    "x.mT",
    "x.swapaxes(0, -1)",
    "xp.moveaxis(x, (0, 1), (2, 0))",
    "x.reshape(-1)",
    "x.reshape(x.shape[0], -1)",
    "x.reshape(x.shape[2], x.shape[0], x.shape[1])",
    "x.T.reshape(-1, x.shape[1]).T",
    "x.reshape(-1)[3:-4:5]",
    "xp.expand_dims(x, (0, -1))",
    "x[:, None].squeeze(1)",
    "x[None, ..., None].squeeze()",
    "xp.broadcast_to(x[:, None], (2, x.shape[0], 4, *x.shape[1:]))",
    "xp.flip(x)",
    "xp.flip(x, (0, 2))",
]
JOINS = [
    *(f"xp.concat([x, x + 1, x], axis={axis})" for axis in (0, 1, -1, None)),
    *(f"xp.stack([x, -x], axis={axis})" for axis in (0, 2, -1)),
    "xp.concat([x[:0], x, x[1:]]).sum(0)",
    "xp.concat([x, x.astype('int64')], 2)[..., 5:-5]",
    "xp.pad(x, 1)",
    "xp.pad(x, (2, 0), constant_values=7)",
    "xp.pad(x, ((0, 0), (1, 2), (17, 3)), constant_values=-1).max(2)",
    "xp.pad(x, 2)[1:-1, ::2].T + 1",
    "xp.split(x, [2, 5], axis=2)[1]",
    "xp.split(xp.concat([x, x + 1]), 2)[1]",
    "xp.repeat(x, 2, 1)",
    "xp.repeat(x, 3)",
    "xp.tile(x, (2, 1, 1, 2))",
    "xp.roll(x, 2, 2)",
    "xp.roll(x, -7)",
]
CREATIONS = [
    "xp.tril(x)",
    "xp.triu(x, 2)",
    "xp.tril(x > 0, -1)",
    "xp.zeros_like(x)",
    "xp.ones_like(x, 'float16')",
    "xp.full_like(x, -3)",
    "xp.zeros((x.shape[0], 2), 'uint8')",
    "xp.ones((), 'bool')",
    "xp.full(x.shape, x[0, 0], 'int32')",
    "xp.arange(x.shape[2])",
    "xp.arange(x.shape[2], 2, -3, 'int16')",
    "xp.arange(x.shape[2], x.shape[0])",
    "xp.arange(0.5, 3.0, 0.25, 'float32')",
    "xp.eye(x.shape[1], x.shape[2], 1, 'float32')",
    "xp.asarray([[1, 2], [3, 4]])",
    "x * x.shape[0] + x.size // 4",
]


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize("forms", [VIEWS, JOINS, CREATIONS], ids=["views", "joins", "creations"])
def test_against_numpy(forms, symbolic, fusion):
    check_expressions(forms, {"x": sample("int32", 3, 5, 19)}, symbolic=symbolic, fusion=fusion)


@pytest.mark.parametrize("dtype", DTYPES)
def test_moving_each_dtype(dtype):
    forms = ["x.T", "x[::-1, 1::3]", "xp.concat([x, x], 1)", "xp.pad(x, 1)", "x[:, i]", "x[i]"]
    forms += ["xp.broadcast_to(x[0, 0], x.shape)", "xp.full_like(x, x[1, 1])", "xp.ones_like(x)"]
    check_expressions(forms, {"x": sample(dtype, 37, 70), "i": np.array([3, -1, 0, 3])})


def test_split_by_sizes_and_iteration():
    x = sample("float32", 2, 9)
    results = run(lambda x: (F.split(x, sizes=[2, -1, 3], axis=1), list(x), F.unstack(x.T, 1)), x)
    for actual, expected in zip(results, [*np.split(x, [2, 6], 1), *x, *x], strict=True):
        assert_same(actual, expected)


def test_the_highest_rank():
    x = sample("int8", *[2, 1] * 8)
    check_expressions(["x.T + 1", "x.sum((0, 6, 14))"], {"x": x})
    with pytest.raises(ferrule.ShapeError, match="16"):
        run(lambda x: x[None], x)


def test_size_arithmetic_is_canonical():
    n, m = Dim("n"), Dim("m")
    assert (n + m) * 2 == 2 * m + n + n
    assert (n * 4 + 2) % 2 == 0
    assert (n * m * 6) // (m * 3) == n * 2
    assert -n + n == 0
    assert n.minimum(n + 1) == n
    assert n.maximum(n + 1) == n + 1
    assert n != m
    assert len({n, Dim("n"), n + 0}) == 1


@pytest.mark.parametrize("name", ["my size", 'a"b\\', "größe", "min", "3", "?", "a + b", "{0}%s"])
def test_any_text_names_a_size(name):
    graph = Graph(name, lambda x: F.concat([x, x]), [f32(name)])
    assert graph.inputs[0].shape == (Dim(name),)
    model = ferrule.engine.InferenceSession().load(Graph.parse(str(graph)))
    assert (model.name, model.input_types) == (name, [f32(name)])
    assert call(model, sample("float32", 3))[0].shape == (6,)


def test_a_bound_is_checked_on_entry():
    model = build(lambda x: x + 1, f32(Dim("seq", max=4)))
    assert call(model, sample("float32", 4))[0].shape == (4,)
    with pytest.raises(ferrule.ShapeError, match=r"5.*4.*seq"):
        model.execute(sample("float32", 5))


def test_a_size_read_from_a_scalar():
    model = build(lambda n: F.arange(F.bind_size(n, "n", max=9)) * 2, TensorType("int32", ()))
    for n in (0, 1, 9):
        assert_same(call(model, n)[0], np.arange(n) * 2)
    for n in (-1, 10):
        with pytest.raises(ferrule.ShapeError, match=str(n)):
            model.execute(n)


def test_a_symbolic_reshape_is_checked_when_it_runs():
    model = build(lambda x: x.reshape(-1, 3), f32("n"))
    assert call(model, sample("float32", 6))[0].shape == (2, 3)
    with pytest.raises(ferrule.ShapeError, match="7"):
        model.execute(sample("float32", 7))


def test_axes_may_be_numpy_integers():
    check_expressions(["x.transpose(*np.argsort([1, 2, 0]))"], {"x": sample("int32", 2, 3, 4)})
