"""Running a function through Ferrule, and comparing the results with NumPy's."""

import subprocess
import sys
import textwrap
from contextlib import contextmanager
from pathlib import Path

import ml_dtypes
import numpy as np

import ferrule
from ferrule.dtype import DType
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType

ROOT = Path(__file__).resolve().parents[2]

DTYPES = [dtype.name for dtype in DType]
FLOATS = [dtype.name for dtype in DType if dtype.is_float()]
INTEGERS = [dtype.name for dtype in DType if dtype.is_integral()]

bfloat16 = ml_dtypes.bfloat16


def f32(*shape):
    return TensorType(DType.float32, shape)


def floats(values):
    return np.array(values, np.float32)


def epsilon(dtype):
    return float(ml_dtypes.finfo(np.dtype(dtype)).eps)


def is_float(dtype):
    return np.dtype(dtype).name in FLOATS


def sample(dtype, *shape, seed=0):
    """Floats near 0, and integers from the dtype's whole range."""
    rng = np.random.default_rng([seed, *shape])
    if is_float(dtype):
        return rng.standard_normal(shape).astype(dtype)
    if np.dtype(dtype) == bool:
        return np.asarray(rng.random(shape) < 0.5)
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def exact(array):
    """Floats as float64, in which references are computed."""
    array = np.asarray(array)
    return array.astype(np.float64) if is_float(array.dtype) else array


def type_of(array, symbolic=False):
    """With `symbolic`, equal sizes share a symbol, and only 1 is literal."""
    shape = [f"n{size}" if symbolic and size != 1 else size for size in array.shape]
    return TensorType(array.dtype, shape)


def build(function, *types, **options):
    return InferenceSession().load(Graph("test", function, types), **options)


def call(model, *arrays):
    return [result.to_numpy() for result in model.execute(*arrays)]


def run(function, *arrays, symbolic=False, **options):
    """The function's results as a list, with the arrays as run-time inputs."""
    return call(build(function, *(type_of(x, symbolic) for x in arrays), **options), *arrays)


def assert_same(actual, expected, name=""):
    np.testing.assert_equal(np.asarray(actual).dtype, np.asarray(expected).dtype, err_msg=name)
    np.testing.assert_array_equal(exact(actual), exact(expected), err_msg=name, strict=True)


def assert_near(actual, expected, dtype, ulps=8, scale=1.0, name=""):
    """Floats are within `ulps` roundings of the value, or of `scale`. The rest are equal."""
    actual, expected = np.asarray(actual), np.asarray(expected)
    assert (actual.dtype, actual.shape) == (np.dtype(dtype), expected.shape), name
    if not is_float(dtype):
        np.testing.assert_array_equal(actual, expected, err_msg=name)
        return
    # Half floats are computed in float32 and rounded once.
    tolerance = max(ulps * epsilon(dtype if actual.itemsize > 2 else "float32"), epsilon(dtype))
    tiny = float(ml_dtypes.finfo(actual.dtype).smallest_subnormal)
    with np.errstate(all="ignore"):
        rounded = exact(expected.astype(dtype))
    expected = np.where(np.isinf(rounded), rounded, expected)
    np.testing.assert_allclose(
        exact(actual), expected, tolerance, tolerance * scale + ulps * tiny, err_msg=name
    )


def check_expressions(expressions, arrays, *, symbolic=False, **options):
    """Compile the expressions as one graph. With NumPy as `xp`, each gives the same bits."""

    def evaluate(xp, *inputs):
        names = {"xp": xp, "np": np, **dict(zip(arrays, inputs, strict=True))}
        return [eval(expression, names) for expression in expressions]

    inputs = arrays.values()
    results = run(
        lambda *x: evaluate(ferrule.functional, *x), *inputs, symbolic=symbolic, **options
    )
    for text, actual, expected in zip(expressions, results, evaluate(np, *inputs), strict=True):
        assert_same(actual, expected, text)


@contextmanager
def compiles(count):
    before = ferrule.stats()["compiles"]
    yield
    assert ferrule.stats()["compiles"] - before == count


def python(*arguments, status=0, env=None):
    result = subprocess.run(
        [sys.executable, *map(str, arguments)],
        capture_output=True,
        encoding="utf-8",
        timeout=300,
        env=env,
        check=False,
    )
    assert result.returncode == status, result.stdout + result.stderr
    return result


def script(source, *arguments, **options):
    """What a program prints in a process of its own."""
    return python("-c", textwrap.dedent(source), *arguments, **options).stdout
