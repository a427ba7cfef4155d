import itertools
import os

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from harness import (
    DTYPES,
    assert_near,
    assert_same,
    build,
    call,
    check_expressions,
    exact,
    f32,
    is_float,
    run,
    sample,
    script,
)

KINDS = ["sum", "prod", "max", "min", "argmax", "argmin", "any", "all"]


def reference(kind, x, axes):
    if not kind.startswith("arg"):
        return getattr(np, kind)(x, axes)
    kept = [size for axis, size in enumerate(x.shape) if axis not in axes]
    last = np.moveaxis(x, axes, range(-len(axes), 0))
    return getattr(np, kind)(last.reshape(*kept, -1), -1)


def check(x, cases, **options):
    results = run(lambda x: [getattr(F, kind)(x, axes) for kind, axes in cases], x, **options)
    for (kind, axes), actual in zip(cases, results, strict=True):
        expected = np.asarray(reference(kind, exact(x), axes))
        dtype = x.dtype if is_float(expected.dtype) else expected.dtype
        assert_near(actual, expected, dtype, 128, name=f"{kind} over {axes}")


def near_one(dtype, *shape):
    """Products stay in range, and maxima repeat."""
    if not is_float(dtype):
        return sample(dtype, *shape)
    return (1 + np.round(sample("float64", *shape) * 2) / 64).astype(dtype)


@pytest.mark.parametrize("dtype", DTYPES)
def test_each_reduction_of_rows_columns_and_all(dtype):
    check(near_one(dtype, 6, 67), list(itertools.product(KINDS, [(0,), (1,), (0, 1)])))


@pytest.mark.parametrize("symbolic", [False, True])
def test_every_subset_of_axes(symbolic):
    subsets = [axes for count in range(5) for axes in itertools.combinations(range(4), count)]
    cases = list(itertools.product(["sum", "max", "argmin"], subsets))
    check(near_one("float32", 3, 5, 2, 19), cases, symbolic=symbolic)


def test_one_compilation_serves_short_and_long_axes():
    cases = list(itertools.product(["sum", "max", "argmax"], [(0,), (1,), (0, 1)]))
    model = build(lambda x: [getattr(F, kind)(x, axes) for kind, axes in cases], f32("m", "n"))
    for shape in [(1, 1), (1, 17), (17, 1), (16, 64), (2, 100_003), (100_003, 2), (513, 515)]:
        x = np.round(sample("float32", *shape) * 4)
        for (kind, axes), actual in zip(cases, call(model, x), strict=True):
            assert_same(actual, reference(kind, x, axes), f"{kind} over {axes} of {shape}")


@pytest.mark.parametrize("symbolic", [False, True])
def test_options_and_empty_axes(symbolic):
    forms = ["x.sum(-1, keepdims=True)", "x.max((2, 0), keepdims=True)", "x.argmax()", "x.min()"]
    forms += ["x.argmin(1, keepdims=True)", "x.sum(dtype='int8')", "xp.count_nonzero(x > 0, 1)"]
    forms += ["e.sum(0)", "e.prod(0)", "e.any(0)", "e.all(0)", "e.max(1)", "e.sum()", "s.sum()"]
    forms += ["s.argmax()", "e.cumsum(0)", "x.cumsum()"]
    forms += ["xp.cumulative_sum(x, axis=1, include_initial=True)"]
    arrays = {"x": sample("int16", 2, 3, 5), "e": sample("float32", 0, 3), "s": sample("uint8")}
    check_expressions(forms, arrays, symbolic=symbolic)


def test_the_maximum_of_nothing_is_an_error():
    with pytest.raises(ferrule.ShapeError, match="empty"):
        build(F.max, f32(0))
    with pytest.raises(ferrule.ShapeError, match="empty"):
        build(F.argmax, f32("n")).execute(sample("float32", 0))


@pytest.mark.parametrize("dtype", DTYPES)
def test_cumulative_sum(dtype):
    x = near_one(dtype, 3, 4, 35)
    results = run(lambda x: [F.cumulative_sum(x, axis=axis) for axis in range(3)], x, symbolic=True)
    for axis, actual in enumerate(results):
        expected = np.cumsum(exact(x), axis)
        assert_near(actual, expected, dtype if is_float(dtype) else expected.dtype)


@pytest.mark.parametrize("symbolic", [False, True])
@pytest.mark.parametrize(
    ("shape", "axes"),
    [
        ((20_000_000,), (0,)),
        ((2, 1_000_003), (1,)),
        ((100_003, 17), (0,)),
        ((1100, 2, 2), (0, 1)),
        ((31, 57, 57, 9), (0, 1, 2)),
        ((3001, 2, 70), (0, 2)),
    ],
    ids=str,
)
def test_a_long_sum_stays_accurate(shape, axes, symbolic):
    # Equal terms all round the same way, which is the worst that a running sum meets.
    x = np.full(shape, 0.1, np.float32)
    (actual,) = run(lambda x: F.sum(x, axes), x, symbolic=symbolic)
    assert_near(actual, x.sum(axes, np.float64), "float32", 50)


def test_results_do_not_depend_on_the_thread_count():
    source = """
        import hashlib, numpy as np, ferrule
        x = np.random.default_rng(0).standard_normal((700, 900), np.float32)
        results = ferrule.jit(lambda x: (x.sum(), x.sum(0), x.sum(1), x @ x.T, x[0] @ x.T))(x)
        print([hashlib.sha256(np.asarray(each)).hexdigest() for each in results])
    """
    outputs = {script(source, env={**os.environ, "FERRULE_NUM_THREADS": n}) for n in "13"}
    assert len(outputs) == 1
