"""Functions that are written on primitives, against formulas in float64."""

import numpy as np
import pytest
import scipy.special

import ferrule.functional as F
from harness import (
    FLOATS,
    assert_near,
    assert_same,
    build,
    call,
    check_expressions,
    exact,
    f32,
    run,
    sample,
)


def normalised(x, axis=-1):
    return (x - x.mean(axis, keepdims=True)) / np.sqrt(x.var(axis, keepdims=True) + 1e-5)


def tanh_gelu(x):
    return 0.5 * x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3)))


def attention(q, k, v, bias=0.0, scale=None):
    scale = q.shape[-1] ** -0.5 if scale is None else scale
    return scipy.special.softmax(q @ k.mT * scale + bias, -1) @ v


# Each takes a tensor and a row.
CASES = {
    "relu": (lambda x, _: F.relu(x), lambda x, _: np.maximum(x, 0)),
    "sigmoid": (lambda x, _: F.sigmoid(x), lambda x, _: scipy.special.expit(x)),
    "silu": (lambda x, _: F.silu(x), lambda x, _: x * scipy.special.expit(x)),
    "gelu": (lambda x, _: F.gelu(x), lambda x, _: x * scipy.special.ndtr(x)),
    "tanh gelu": (lambda x, _: F.gelu(x, approximate="tanh"), lambda x, _: tanh_gelu(x)),
    "square": (lambda x, _: F.square(x), lambda x, _: x * x),
    "reciprocal": (lambda x, _: F.reciprocal(x), lambda x, _: 1 / x),
    "logaddexp": (F.logaddexp, np.logaddexp),
    "clip": (lambda x, w: F.clip(x, w, 1.0), lambda x, w: np.clip(x, w, 1.0)),
    "softmax": (lambda x, _: F.softmax(x), lambda x, _: scipy.special.softmax(x, -1)),
    "softmax of columns": (lambda x, _: F.softmax(x, 1), lambda x, _: scipy.special.softmax(x, 1)),
    "log_softmax": (lambda x, _: F.log_softmax(x), lambda x, _: scipy.special.log_softmax(x, -1)),
    "logsumexp": (lambda x, _: F.logsumexp(x, 2), lambda x, _: scipy.special.logsumexp(x, 2)),
    "layer_norm": (lambda x, w: F.layer_norm(x, w, w), lambda x, w: normalised(x) * w + w),
    "layer_norm of planes": (
        lambda x, _: F.layer_norm(x, axis=(1, 2)),
        lambda x, _: normalised(x, (1, 2)),
    ),
    "mean": (lambda x, _: x.mean((0, 2)), lambda x, _: x.mean((0, 2))),
    "var": (lambda x, _: F.var(x, 1, correction=1), lambda x, _: x.var(1, ddof=1)),
    "std": (lambda x, _: x.std(ddof=1, keepdims=True), lambda x, _: x.std(ddof=1, keepdims=True)),
}


@pytest.mark.parametrize("dtype", FLOATS)
def test_compositions_round_once(dtype, fusion):
    x, row = (sample("float64", 3, 5, 37) * 2).astype(dtype), sample(dtype, 37)
    results = run(
        lambda *inputs: [ours(*inputs) for ours, _ in CASES.values()],
        x,
        row,
        symbolic=dtype == "float32",
        fusion=fusion,
    )
    for (name, (_, formula)), actual in zip(CASES.items(), results, strict=True):
        scale = 1 if actual.itemsize > 2 else 1e-3
        assert_near(actual, formula(exact(x), exact(row)), dtype, 16, scale, name)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_attention(dtype, fusion):
    q, k, v = sample(dtype, 2, 3, 5, 8), sample(dtype, 3, 19, 8), sample(dtype, 2, 3, 19, 6)
    keep, bias = sample("bool", 5, 19), sample(dtype, 3, 1, 19)

    def variants(q, k, v, keep, bias):
        options = {}, {"attn_mask": keep}, {"attn_mask": bias}, {"is_causal": True}, {"scale": 0.1}
        return [F.scaled_dot_product_attention(q, k, v, **each) for each in options]

    results = run(variants, q, k, v, keep, bias, symbolic=True, fusion=fusion)
    hidden, causal = np.where(keep, 0, -np.inf), np.where(np.tri(5, 19), 0, -np.inf)
    extras = (), (hidden,), (exact(bias),), (causal,), (0, 0.1)
    for actual, extra in zip(results, extras, strict=True):
        assert_near(actual, attention(exact(q), exact(k), exact(v), *extra), dtype, 16)


def test_rows_of_every_length_share_one_compilation(fusion):
    def rows(x):
        return F.softmax(x), F.layer_norm(x), F.scaled_dot_product_attention(x.T, x.T, x.T)

    model = build(rows, f32(3, "n"), fusion=fusion)
    assert [each.shape for each in call(model, sample("float32", 3, 0))] == [(3, 0), (3, 0), (0, 3)]
    for length in (1, 2, 15, 16, 17, 100, 1025):
        x = sample("float32", 3, length)
        wide = exact(x)
        expected = scipy.special.softmax(wide, -1), normalised(wide), attention(*[wide.T] * 3)
        for actual, wanted in zip(call(model, x), expected, strict=True):
            assert_near(actual, wanted, "float32", 64)


def test_large_scores_do_not_overflow():
    x = np.array([[1000, 1000], [-1000, 0], [-np.inf, -np.inf], [np.inf, 0]], np.float32)
    weights, total, pair = run(
        lambda x: (F.softmax(x[:2]), F.logsumexp(x, 1), F.logaddexp(x[:, 0], x[:, 1])), x
    )
    assert weights.tolist() == [[0.5, 0.5], [0, 1]]
    for actual in (total, pair):
        assert_near(actual, [1000 + np.log(2), 0, -np.inf, np.inf], "float32")


def test_variance_survives_a_large_mean():
    x = sample("float32", 1000) + np.float32(1e4)
    assert_near(run(F.var, x)[0], exact(x).var(), "float32", 1000)


def test_the_mean_of_integers_is_float32():
    assert_near(run(F.mean, np.array([1, 2, 127], np.int8))[0], 130 / 3, "float32")


def test_logic_and_clipping():
    forms = [f"xp.logical_{op}(x, y)" for op in ("and", "or", "xor")]
    forms += ["xp.logical_not(x)", "xp.clip(x, -1, 1)", "xp.clip(y, None, 0)", "xp.clip(x, y, 1)"]
    x = np.array([0, 0, 2, -2, np.nan], np.float32)
    check_expressions(forms, {"x": x, "y": np.array([0, 1, 0, -3, 0], np.float32)})


@pytest.mark.parametrize("dtype", ["float32", "float64"])
def test_exp_below_a_peak_has_the_bits_of_any_exp(dtype):
    lowest = np.log(np.finfo(dtype).smallest_subnormal)
    x = np.concatenate([np.linspace(0, 1.1 * lowest, 50_001), [-1e30, -np.inf, -0.0]]).astype(dtype)
    x = np.stack([x, np.where(x < -5, x, np.nan), np.where(x < -5, x, np.inf)])
    below, other = run(
        lambda x, y: (F.exp(x - x.max(1, keepdims=True)), F.exp(x - y.max(1, keepdims=True))), x, x
    )
    assert_same(below, other)


def test_exp_above_another_rows_peak_overflows():
    x = np.array([[0, 100], [1, 2]], "float32")
    (found,) = run(lambda x: F.exp(x - x.max(axis=1)[::-1, None]), x)
    assert found[0, 1] == np.inf
