"""Each row of the compiler's table, for each dtype, against NumPy."""

import itertools

import ml_dtypes
import numpy as np
import pytest
import scipy.special

import ferrule
import ferrule.functional as F
from ferrule import _compiler
from ferrule.graph import Graph, TensorType
from harness import (
    DTYPES,
    FLOATS,
    INTEGERS,
    assert_near,
    assert_same,
    build,
    call,
    exact,
    f32,
    floats,
    is_float,
    run,
    sample,
)

ARITY = {name: arity for name, (_, arity) in _compiler.elementwise_table().items()}

# Around each vector width, and long enough for unrolled loops.
LENGTHS = [0, 1, 2, 3, 7, 8, 9, 15, 16, 17, 31, 33, 63, 64, 65, 127, 129, 255]


def trunc_divide(x, y):
    return np.trunc(x / y) if is_float(x.dtype) else (x - np.fmod(x, y)) // y


def power(x, y):
    if x.dtype.kind != "i":
        return np.power(x, y)
    # NumPy refuses negative exponents; Ferrule truncates 1 / x ** -y.
    return np.where(y >= 0, np.power(x, np.maximum(y, 0)), np.where(abs(x) == 1, x ** (y & 1), 0))


REFERENCES = {
    "erf": scipy.special.erf,
    "pow": power,
    "round": lambda x: np.round(x) if is_float(x.dtype) else x,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "trunc_divide": trunc_divide,
}
# Functions of floats, which convert other operands to float32.
FLOAT_ONLY = {
    *("acos", "acosh", "asin", "asinh", "atan", "atan2", "atanh", "copysign", "cos", "cosh"),
    *("divide", "erf", "exp", "expm1", "hypot", "log", "log10", "log1p", "log2", "rsqrt", "sin"),
    *("sinh", "sqrt", "tan", "tanh"),
}
# These round a quotient to an integer, so the reference must have the kernel's precision.
STEPPED = {"floor_divide", "trunc_divide"}


def special_values(dtype):
    if dtype == "bool":
        return np.array([False, True])
    if dtype in INTEGERS:
        limits = np.iinfo(dtype)
        values = [0, 1, 2, 3, 7, limits.bits - 1, limits.bits, 100, limits.max, limits.max - 1]
        return np.array(values + [-1, -2, -7, limits.min, limits.min + 1] * bool(limits.min), dtype)
    limits = ml_dtypes.finfo(np.dtype(dtype))
    values = [0, 0.1, 0.5, 1, 1.5, 2, 2.5, 3, 20, 100, 1e4, np.inf]
    values += [float(x) for x in (limits.max, limits.tiny, limits.smallest_subnormal, limits.eps)]
    return np.array([*values, *(-float(x) for x in values), np.nan]).astype(dtype)


def operands(dtype):
    """Random values, then every pair of special ones."""
    grid = np.meshgrid(special_values(dtype), special_values(dtype))
    return [
        np.concatenate([sample(dtype, 301, seed=seed), part.ravel()])
        for seed, part in enumerate(grid)
    ]


def apply(name, x, y, mask):
    return getattr(F, name)(*{1: (x,), 2: (x, y), 3: (mask, x, y)}[ARITY[name]])


def reference(name, x, y, mask):
    """The result at high precision, and its dtype."""
    dtype = x.dtype
    if name in FLOAT_ONLY and not is_float(dtype):
        dtype = np.dtype(np.float32)
        x, y = x.astype(dtype), y.astype(dtype)
    if is_float(dtype):
        wide = np.float32 if name in STEPPED and dtype.itemsize < 8 else np.float64
        x, y = x.astype(wide), y.astype(wide)
    function = REFERENCES.get(name) or getattr(np, name)
    with np.errstate(all="ignore"):
        result = function(*{1: (x,), 2: (x, y), 3: (mask, x, y)}[ARITY[name]])
    return result, dtype if is_float(result.dtype) else result.dtype


def accepts(name, dtype):
    types = [TensorType(dtype, ()), TensorType(dtype, ()), TensorType("bool", ())]
    try:
        Graph("probe", lambda *inputs: apply(name, *inputs), types)
    except ferrule.DTypeError:
        return False
    return True


@pytest.mark.parametrize("dtype", DTYPES)
def test_table_matches_numpy(dtype):
    names = [name for name in ARITY if accepts(name, dtype)]
    if dtype in FLOATS:
        assert set(ARITY) - set(names) == {name for name in ARITY if name.startswith("bitwise")}
    elif dtype in INTEGERS:
        assert names == list(ARITY)
    else:
        assert {"add", "bitwise_and", "equal", "maximum", "where"} <= set(names)
    if dtype not in (*FLOATS, "int8"):
        # Beyond the conversion, which has its own test, they are the float32 functions.
        names = [name for name in names if name not in FLOAT_ONLY - {"divide", "sqrt"}]

    types = [TensorType(each, ["n"]) for each in (dtype, dtype, "bool")]
    model = build(lambda *inputs: [apply(name, *inputs) for name in names], *types)
    x, y = operands(dtype)
    inputs = x, y, sample("bool", x.size)
    whole = call(model, *inputs)
    for name, actual in zip(names, whole, strict=True):
        expected, result_dtype = reference(name, *inputs)
        assert_near(actual, expected, result_dtype, scale=0, name=name)
        # NumPy leaves open which zero is the greater.
        if is_float(result_dtype) and name not in ("maximum", "minimum"):
            zero = (expected == 0) & (exact(actual) == 0)
            assert_same(np.signbit(exact(actual))[zero], np.signbit(expected)[zero], name)
    for length in LENGTHS:
        parts = call(model, *(each[:length] for each in inputs))
        for name, part, full in zip(names, parts, whole, strict=True):
            assert_same(part, full[:length], f"{name} of {length}")


def converted(x, dtype):
    if is_float(x.dtype) and dtype in INTEGERS:
        limits = np.iinfo(dtype)
        bounded = np.clip(np.nan_to_num(exact(x)), -(2.0**65), 2.0**65)
        return np.array([min(max(int(v), limits.min), limits.max) for v in bounded], dtype)
    with np.errstate(all="ignore"):
        return exact(x).astype(dtype)


@pytest.mark.parametrize("source", DTYPES)
def test_casts(source):
    x = np.concatenate([special_values(source), sample(source, 70)])
    results = run(lambda x: [x.astype(dtype) for dtype in DTYPES], x)
    for dtype, actual in zip(DTYPES, results, strict=True):
        assert_same(actual, converted(x, dtype), f"to {dtype}")


def test_any_nonzero_byte_is_true():
    mask = np.array([0, 1, 2, 255], np.uint8).view(bool)
    counts, inverted = run(lambda m: (m.astype("int32"), ~m), mask)
    assert counts.tolist() == [0, 1, 1, 1]
    assert inverted.tolist() == [True, False, False, False]


def test_promotion_follows_numpy_within_a_kind():
    kinds = [["bool", *INTEGERS], ["bool", "float16", "float32", "float64"]]
    for x, y in (pair for kind in kinds for pair in itertools.product(kind, kind)):
        assert F.result_type(x, y).name == np.result_type(x, y).name
    assert F.result_type("int64", "float16").name == "float16"
    assert F.result_type("bfloat16", "float16").name == "float32"


def test_python_numbers_take_the_tensors_dtype():
    small, half = np.array([1, 250], np.uint8), np.array([1, 2], np.float16)
    results = run(lambda a, h: (a + 10, 2 * h, h * 0.5, a * 0.5, a + np.int16(10)), small, half)
    expected = small + 10, 2 * half, half * 0.5, floats([0.5, 125]), small + np.int16(10)
    for actual, wanted in zip(results, expected, strict=True):
        assert_same(actual, wanted)


def test_a_float64_tensor_gets_every_digit_of_a_python_float():
    (y,) = run(lambda x: x * 0.1, np.array([3.0]))
    assert y[0] == 3.0 * 0.1


@pytest.mark.parametrize("symbolic", [False, True])
def test_broadcasting(symbolic, fusion):
    shapes = [(), (1,), (19,), (3, 1), (3, 19), (2, 1, 1), (2, 1, 19), (2, 3, 1), (2, 3, 19)]
    arrays = [sample("int32", *shape) for shape in shapes]

    def differences(*xs):
        return [x - y for x, y in itertools.combinations(xs, 2)]

    results = run(differences, *arrays, symbolic=symbolic, fusion=fusion)
    for actual, expected in zip(results, differences(*arrays), strict=True):
        assert_same(actual, expected)


def test_operators():
    x, y = np.arange(1, 8, dtype=np.int32), np.array([3, 1, 2, 4, 1, 2, 3], np.int32)
    symbols = "+ - * // % ** & | ^ << >> < <= > >= == !=".split()  # noqa: SIM905
    forms = [f"{a} {op} {b}" for op in symbols for a, b in ("xy", "x3", "3y", "cy")]
    forms += ["-x", "+x", "~x", "abs(x - 4)"]

    def evaluate(a, b):
        return [eval(form, {"x": a, "y": b, "c": x}) for form in forms]

    for form, actual, expected in zip(forms, run(evaluate, x, y), evaluate(x, y), strict=True):
        assert_same(actual, expected, form)


def test_aliases_are_the_same_functions():
    assert (F.power, F.arctan2, F.concatenate) == (F.pow, F.atan2, F.concat)
    assert ferrule.graph.ops is F
    assert set(ARITY) < set(dir(F))
    with pytest.raises(AttributeError, match="no_such_op"):
        _ = F.no_such_op


@pytest.mark.cpu_only
@pytest.mark.parametrize("size", ["n", 2**23 + 5])
def test_an_output_that_bypasses_the_caches_may_have_any_alignment(size):
    x = np.arange(2**23 + 5, dtype="float32")
    model = build(lambda x: x + 1, f32(size))
    for start in range(0, 17, 4):
        memory = np.zeros(len(x) + 17, "float32")
        model.execute(x, out=[memory[start:][: len(x)]])
        assert np.array_equal(memory, np.pad(x + 1, (start, 17 - start)))


def test_a_star_import_brings_the_table_too():
    names = {}
    exec("from ferrule.functional import *", names)
    assert (names["exp"], names["softmax"]) == (F.exp, F.softmax)
