"""Attention as one kernel: by tiles of queries, by rows, and expanded where neither serves."""

import platform
import subprocess

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from devices import BUILD
from ferrule.driver import Buffer
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType
from harness import assert_near, build, call, exact, f32, run, sample, script

pytestmark = pytest.mark.cpu_only


def reference(q, k, v, change=lambda scores: scores, or_zero=True):
    scores = change(exact(q) @ exact(k).mT)
    peak = scores.max(-1, keepdims=True, initial=-np.inf)
    with np.errstate(all="ignore"):
        weights = np.exp(scores - np.where(peak == -np.inf, 0, peak))
        total = weights.sum(-1, keepdims=True)
        return weights / np.where((total == 0) & or_zero, 1, total) @ exact(v)


def operands(queries, keys, depth=16, width=16, dtype="float32"):
    shapes = [(2, queries, depth), (2, keys, depth), (2, keys, width)]
    return [sample(dtype, *shape, seed=i) for i, shape in enumerate(shapes)]


def causal(scores):
    return np.where(np.tri(*scores.shape[-2:], dtype=bool), scores, -np.inf)


def in_one_launch(model, *arrays):
    before = ferrule.stats()["launches"]
    (result,) = call(model, *arrays)
    assert ferrule.stats()["launches"] - before == (result.size > 0)
    return result


def causal_attention(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1)


@pytest.mark.parametrize("target", ["cpu", "haswell"])
@pytest.mark.parametrize(("depth", "width"), [(64, 64), (5, 21), (48, 150)])
def test_one_compilation_serves_every_length(depth, width, target):
    if target == "haswell" and platform.machine() != "x86_64":
        pytest.skip("this is no x86-64")
    types = f32(2, "m", depth), f32(2, "n", depth), f32(2, "n", width)
    model = build(causal_attention, *types, target=target)
    for queries, keys in [
        (1, 1),
        (3, 300),
        (11, 700),
        (12, 5),
        (70, 70),
        (130, 259),
        (0, 3),
        (20, 0),
    ]:
        arrays = operands(queries, keys, depth, width)
        expected = reference(*arrays, causal)
        assert_near(in_one_launch(model, *arrays), expected, "float32", ulps=256, scale=4)


@pytest.mark.parametrize("dtype", ["float32", "float64", "bfloat16"])
@pytest.mark.parametrize(("queries", "keys"), [(1, 40), (20, 1), (33, 64), (128, 130)])
def test_static_sizes(queries, keys, dtype):
    arrays = operands(queries, keys, dtype=dtype)
    (actual,) = run(causal_attention, *arrays)
    assert_near(actual, reference(*arrays, causal), dtype, ulps=256, scale=4)


@pytest.mark.parametrize("queries", [2, 40])
def test_a_users_own_composition(queries):
    def attend(q, k, v, bias):
        heads = [x.reshape(-1, 2, 8).transpose(1, 0, 2) for x in (q, k, v)]
        scores = 5 * F.tanh(heads[0] @ heads[1].mT / 5) + bias
        return F.relu(F.softmax(scores) @ heads[2]).transpose(1, 0, 2).reshape(-1, 16)

    arrays = [x[0] for x in operands(queries, 100)]
    bias = sample("float32", queries, 100)
    heads = [x.reshape(-1, 2, 8).transpose(1, 0, 2) for x in arrays]
    expected = reference(*heads, lambda dots: 5 * np.tanh(dots / 5) + bias).clip(0)
    model = build(attend, *(f32(*x.shape) for x in [*arrays, bias]))
    actual = in_one_launch(model, *arrays, bias)
    assert_near(actual, expected.transpose(1, 0, 2).reshape(-1, 16), "float32", ulps=64)


@pytest.mark.parametrize("queries", [4, 40])
@pytest.mark.parametrize("or_zero", [True, False])
def test_rows_that_are_hidden_or_not_finite(queries, or_zero):
    def attend(q, k, v, keep):
        if or_zero:
            return F.scaled_dot_product_attention(q, k, v, keep, scale=1)
        return F.softmax(F.where(~keep, -np.inf, q @ k.mT)) @ v

    q, k, v = operands(queries, 300)
    keep = sample("bool", queries, 300)
    keep[0] = False
    keep[1, :290] = False
    q[0, 2, 0], q[1, 3] = np.nan, 1e4
    (actual,) = run(attend, q, k, v, keep)
    expected = reference(q, k, v, lambda dots: np.where(keep, dots, -np.inf), or_zero)
    assert_near(actual, expected, "float32", ulps=256, scale=4)


def test_scores_that_something_else_needs_stay_stored():
    q, k, v = operands(30, 50)
    mixed, weights = run(lambda q, k, v: ((w := F.softmax(q @ k.mT)) @ v, w), q, k, v)
    assert_near(mixed, exact(weights) @ v, "float32", ulps=64)


def test_a_gpu_takes_the_kernel_too(gpu, tmp_path):
    arrays = operands(9, 20)
    graph = Graph("attend", causal_attention, [TensorType(x.dtype, x.shape) for x in arrays])
    compiler = [BUILD / "bin/ferrule-compile", "-"]
    kernel = subprocess.check_output([*compiler, "--emit", "kernel"], input=str(graph).encode())
    assert b"kernel.reduce softmax" in kernel
    options = ["--target", gpu.architecture, "-o", tmp_path / "model.fer"]
    subprocess.run([*compiler, *options], input=kernel, check=True)
    model = InferenceSession(devices=[gpu]).load(tmp_path / "model.fer")
    (actual,) = model.execute(*(Buffer(x, gpu) for x in arrays))
    assert_near(actual.to_numpy(), reference(*arrays, causal), "float32", ulps=256, scale=4)


def test_memory_is_linear_in_the_length():
    grown = script("""
        import re, numpy as np, ferrule, ferrule.functional as F

        def peak():
            return int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1])

        attend = ferrule.jit(lambda x: F.scaled_dot_product_attention(x, x, x, is_causal=True))
        for length in 100, 200, 8192:
            before = peak()
            assert np.allclose(attend(np.ones((2, length, 64), np.float32)), 1)
        print(peak() - before)
    """)
    assert int(grown) < 64 * 1024  # in KB; the scores alone would take 512 MB
