import numpy as np
import pytest

import ferrule.functional as F
from harness import (
    DTYPES,
    assert_near,
    assert_same,
    bfloat16,
    build,
    call,
    check_expressions,
    exact,
    f32,
    run,
    sample,
)

# Rows, inner size and columns: empty, single, around register tiles, and past cache blocks.
SIZES = [
    *[(0, 4, 3), (4, 0, 3), (4, 3, 0), (1, 1, 1), (1, 70, 1), (1, 33, 130), (130, 33, 1)],
    *[(5, 10, 20), (6, 16, 64), (7, 17, 65), (13, 1, 63), (2, 1100, 17), (150, 600, 270)],
]


def whole(*shape, seed=0):
    """Floats whose sums of products are exact, so that any wrong term shows."""
    return np.round(sample("float32", *shape, seed=seed) * 3)


@pytest.mark.parametrize("dtype", [dtype for dtype in DTYPES if dtype != "bool"])
def test_each_dtype(dtype):
    x, y = sample(dtype, 13, 70), sample(dtype, 70, 37)
    results = run(lambda a, b: (a @ b, a @ y, a[0] @ y, a @ b[:, 0]), x, y)
    product = exact(x) @ exact(y)
    for actual, expected in zip(
        results, (product, product, product[0], product[:, 0]), strict=True
    ):
        assert_near(actual, expected, dtype, 64)


@pytest.mark.parametrize(("m", "k", "n"), SIZES)
def test_static_sizes_with_constant_and_run_time_operands(m, k, n):
    x, y = whole(m, k), whole(k, n, seed=1)
    stored = np.ascontiguousarray(y.T)
    for actual in run(lambda a, b: (a @ b, a @ y, x @ b, a @ F.asarray(stored).T), x, y):
        assert_same(actual, x @ y)


@pytest.mark.parametrize(("m", "k", "n"), [(4, 0, 5), (3, 1, 17), (7, 17, 65), (13, 1101, 40)])
def test_bfloat16_terms_in_pairs(m, k, n):
    x, y = whole(m, k).astype(bfloat16), whole(k, n, seed=1).astype(bfloat16)
    expected = (exact(x) @ exact(y)).astype(bfloat16)
    arrays = x, y, np.ascontiguousarray(x.T), np.ascontiguousarray(y.T)
    for actual in run(lambda a, b, at, bt: (a @ b, at.T @ bt.T, a @ y), *arrays):
        assert_same(actual, expected)
    assert_same(run(lambda a, b: a @ b, x, y, symbolic=True)[0], expected)


def test_one_compilation_serves_all_sizes_and_layouts():
    def layouts(x, y, xt, yt):
        return x @ y, xt.T @ y, x @ yt.T, xt.T @ yt.T

    model = build(layouts, f32("m", "k"), f32("k", "n"), f32("k", "m"), f32("n", "k"))
    for m, k, n in SIZES:
        x, y = whole(m, k), whole(k, n, seed=1)
        for actual in call(model, x, y, x.T.copy(), y.T.copy()):
            assert_same(actual, x @ y, f"{m}x{k}x{n}")


def test_any_number_of_rows_against_constant_weights(fusion):
    weight, bias = whole(300, 200), whole(200)
    model = build(lambda x: F.relu(x @ weight + bias), f32("m", 300), fusion=fusion)
    for rows in [*range(15), 64, 257]:
        x = whole(rows, 300)
        assert_same(call(model, x)[0], np.maximum(x @ weight + bias, 0), f"{rows} rows")


@pytest.mark.parametrize("symbolic", [False, True])
def test_batches_vectors_views_and_epilogues(symbolic, fusion):
    arrays = {"a": whole(2, 3, 7, 18), "b": whole(3, 18, 20), "c": whole(2, 1, 18, 5)}
    arrays |= {"m": whole(18, 18), "v": whole(18)}
    forms = ["a @ b", "a @ c", "a @ m", "m @ b", "a @ v", "v @ b", "v @ v", "a @ a.mT", "m @ m @ m"]
    forms += ["a[:, ::2, 1:, 1:] @ m[1:, ::-1]", "a.transpose(2, 0, 1, 3) @ m", "(m + 1) @ (m * v)"]
    forms += ["(m @ m) * v + m", "(m @ m).T + m", "(a @ m).sum(-1)", "(a @ m).reshape(-1) + 1"]
    forms += ["xp.broadcast_to(v, m.shape) @ m", "(m @ m).astype('int32')", "xp.outer(v, m)"]
    forms += ["xp.vecdot(a, v)", "m @ np.arange(324, dtype='f').reshape(2, 18, 9)"]
    check_expressions(forms, arrays, symbolic=symbolic, fusion=fusion)


def test_nan_and_infinity_reach_only_their_own_rows_and_columns():
    x, y = whole(7, 19), whole(19, 21)
    x[2, 18], y[0, 20] = np.nan, np.inf
    with np.errstate(invalid="ignore"):
        expected = (x[:, :, None] * y).sum(1)
    for actual in run(lambda a, b: (a @ b, a @ y), x, y):
        assert_same(actual, expected)


def test_a_batch_of_constant_matrices():
    weights = whole(2, 1, 3, 40, 21, seed=1)
    model = build(lambda x: x @ weights, f32(2, "n", 3, "m", 40))
    for rows in 1, 2, 9:
        x = whole(2, 2, 3, rows, 40)
        assert_same(call(model, x)[0], x @ weights)


def test_few_rows_of_a_deep_product_with_a_narrow_last_panel():
    weight = whole(2100, 83)
    model = build(lambda x: x @ weight, f32("m", 2100))
    for rows in 1, 2, 3, 7, 8, 133:
        x = whole(rows, 2100)
        assert_same(call(model, x)[0], x @ weight, f"{rows} rows")
