"""Tensors past 2^31 and 2^32 elements, through models that first ran on small ones.

These need 10 GB of free memory, and skip without it.
"""

import re
from pathlib import Path

import numpy as np
import pytest

import ferrule.functional as F
from ferrule.graph import TensorType
from harness import assert_same, build, call, sample

NEEDED = 10 * 2**30


def free_memory():
    available = re.search(r"MemAvailable:\s*(\d+)", Path("/proc/meminfo").read_text())
    limits = [int(available[1]) * 1024]
    for name in ["memory.max", "memory/memory.limit_in_bytes"]:
        path = Path("/sys/fs/cgroup") / name
        if path.exists() and path.read_text().strip().isdigit():
            limits.append(int(path.read_text()))
    return min(limits)


pytestmark = [
    pytest.mark.cpu_only,
    pytest.mark.skipif(free_memory() < NEEDED, reason="needs 10 GB of free memory"),
]

MATRIX = TensorType("uint8", ["n", "m"])


@pytest.fixture(scope="module", params=[32768, 65536], ids=["past 2^31", "past 2^32"])
def large(request):
    """Zero but for a few marks, which lie on both sides of each limit. The largest is last."""
    x = np.zeros((request.param, 65537), np.uint8)
    flat = x.reshape(-1)
    for value, at in enumerate([0, 2**31 - 1, 2**31, 2**32 - 1, 2**32], start=1):
        if at < flat.size:
            flat[at] = value
    flat[-1] = 7
    return x


def marks(x):
    rows = np.flatnonzero(x.max(axis=1))
    return {(int(i), int(j)): int(x[i, j]) for i in rows for j in np.flatnonzero(x[i])}


def after_a_small_run(function, reference, large, *more):
    model = build(function, MATRIX, *(TensorType(x.dtype, x.shape) for x in more))
    small = sample("uint8", 9, 70)
    for actual, expected in zip(call(model, small, *more), reference(small, *more), strict=True):
        assert_same(actual, expected)
    return call(model, large, *more)


def test_elementwise(large):
    (y,) = after_a_small_run(lambda x: x * 3, lambda x: [x * 3], large)
    assert marks(y) == {at: 3 * value for at, value in marks(large).items()}


def test_reductions_and_argmax(large):
    def reduce(xp):
        return lambda x: [xp.max(x), xp.sum(x), xp.argmax(x), xp.max(x, axis=1), xp.max(x, axis=0)]

    most, total, position, by_row, by_column = after_a_small_run(reduce(F), reduce(np), large)
    assert (most, total, position) == (7, sum(marks(large).values()), large.size - 1)
    assert_same(by_row, large.max(axis=1))
    assert_same(by_column, large.max(axis=0))


def test_transpose(large):
    (y,) = after_a_small_run(lambda x: x.T, lambda x: [x.T], large)
    assert marks(y) == {(j, i): value for (i, j), value in marks(large).items()}


def test_gather(large):
    def gather(x, rows, flat):
        return [x[rows], x.reshape(-1)[flat], x[rows, rows]]

    rows = np.array([-1, 0, -2, 5] * 8, np.int32)
    flat = np.array([-1, 0, -70, 3] * 8, np.int8)
    actual = after_a_small_run(gather, gather, large, rows, flat)
    for own, expected in zip(actual, gather(large, rows, flat), strict=True):
        assert_same(own, expected)


def test_gather_by_indices_past_the_limit(large):
    at = np.array([2**31 - 1, 2**31, large.size - 1, 1] * 8)
    model = build(lambda x, at: x.reshape(-1)[at], MATRIX, TensorType("int64", [at.size]))
    small = sample("uint8", 9, 70)
    assert_same(call(model, small, at % 630)[0], small.reshape(-1)[at % 630])
    assert_same(call(model, large, at)[0], large.reshape(-1)[at])


def test_slices(large):
    def slices(x):
        return [x[-2:], x[:, -1], x[::-1, ::65536], x.reshape(-1)[-100:], x.reshape(-1)[:: 2**30]]

    for own, expected in zip(after_a_small_run(slices, slices, large), slices(large), strict=True):
        assert_same(own, expected)


def test_static_sizes_past_the_limit(large):
    model = build(lambda x: [x[::-1, -1], F.argmax(x)], TensorType("uint8", large.shape))
    column, position = call(model, large)
    assert_same(column, large[::-1, -1])
    assert position == large.size - 1
