import dataclasses
import math
from typing import NamedTuple

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from ferrule.driver import Buffer
from ferrule.tensor import Tensor, default_dtype
from harness import assert_same, compiles, floats, sample


def counting(*shape):
    return np.arange(math.prod(shape), dtype=np.float32).reshape(shape)


def check(function, calls, count):
    """The function gives what it gives on NumPy's arrays, in `count` compilations."""
    compiled = ferrule.jit(function)
    with compiles(count):
        for arguments in calls:
            assert_same(np.asarray(compiled(*arguments)), function(*arguments))


def test_a_size_that_changes_becomes_symbolic():
    calls = [(counting(rows, 4), counting(rows)) for rows in (3, 3, 5, 9, 1, 0, 3)]
    check(lambda x, y: (x.T * y).reshape(-1) + x.shape[0], calls, 2)


def test_only_the_size_that_python_needs_is_fixed():
    shapes = [(2, 3), (3, 5), (3, 7), (3, 9), (2, 3)]
    check(lambda x: sum(row * i for i, row in enumerate(x)), [(counting(*s),) for s in shapes], 2)


def caught(x):
    try:
        return x * len(x)
    except TypeError:
        return x


@pytest.mark.parametrize(
    "function",
    [
        lambda x: x + (1 if x.shape[0] == 3 else 2),
        lambda x: x + (1 if x.shape != (3,) else 2),
        lambda x: x + (1 if x.shape[0] > 2 else 2),
        lambda x: x + np.ones(x.shape, np.float32),
        lambda x: x * math.sqrt(x.shape[0]),
        lambda x: x.squeeze(),
        caught,
    ],
)
def test_python_sees_true_sizes(function):
    check(function, [(counting(size),) for size in (2, 3, 1, 3)], 3)


def test_a_changing_size_may_start_to_broadcast():
    shapes = [(2, 2), (3, 3), (4, 1), (1, 5), (6, 6), (4, 1)]
    add = ferrule.jit(lambda x, y: x + y)
    for m, n in shapes:
        assert_same(add(counting(m), counting(n)), counting(m) + counting(n))
    with pytest.raises(ferrule.ShapeError, match=r"test_jit.py.*add.*2.*3"):
        add(counting(2), counting(3))


def test_floats_are_run_time_scalars():
    x = np.arange(4, dtype=np.float16)
    check(lambda x, a: x * (a * 2), [(x, value) for value in (0.5, 2.0, -1.25)], 1)


def test_a_float_that_python_needs_is_fixed():
    calls = [(counting(2), value) for value in (0.0, -0.0, 0.0, math.nan, math.nan)]
    check(lambda x, a: x + math.copysign(1, a), calls, 3)


def test_other_arguments_and_dtypes_trace_again():
    x = counting(2, 3)
    calls = [(x, 0), (x, 1), (x, 0), (x, None), (x.astype(np.float64), 0), (x[0], 0)]
    check(lambda x, axis: x.sum(axis), calls, 5)


class Pair(NamedTuple):
    first: object
    second: object


@dataclasses.dataclass(frozen=True)
class State:
    values: object
    label: str


def test_results_have_the_functions_structure():
    @ferrule.jit
    def step(state, *, extra):
        """Its own words."""
        x = state.values + extra["bias"][0]
        return {"state": State(x, state.label), "more": [Pair(x.shape[0], None), 2.5]}

    for size in (2, 3):
        result = step(State(Tensor(counting(size)), "a"), extra={"bias": [Buffer(floats(1))]})
        assert (result["state"].label, result["more"]) == ("a", [Pair(size, None), 2.5])
        assert_same(result["state"].values, counting(size) + 1)
    assert (step.__name__, step.__doc__) == ("step", "Its own words.")


@pytest.mark.parametrize("size", [3, 1000])
def test_captured_arrays_are_copied_when_traced(size):
    array, tensor = counting(size), Tensor(counting(size))
    add = ferrule.jit(lambda x: x + array + tensor)
    add(floats(0))
    array[:] = tensor[:] = -1
    assert_same(add(floats(1)), 2 * counting(size) + 1)


def test_an_array_that_changes_during_tracing_is_captured_each_time():
    def function(x):
        scratch = counting(100)
        x = x + scratch
        scratch *= 2
        return x + scratch

    check(function, [(counting(100),)], 1)


def test_assigning_to_an_argument_updates_the_callers_array():
    @ferrule.jit
    def clear(x, value):
        x[0] = value

    for size in (2, 3, 1, 4):
        x = counting(size)
        assert clear(x, 9.0) is None
        assert x.tolist() == [9, *range(1, size)]


def test_nested_functions_and_methods_are_one_compilation():
    class Scaler:
        @ferrule.jit
        def scale(self, x):
            return double(x) + 1

    double = ferrule.jit(lambda x: x * 2)
    with compiles(1):
        assert Scaler().scale(floats([1, 2])).tolist() == [3, 5]


def test_mistakes_are_reported():
    with pytest.raises(ferrule.TraceError, match=r"test_jit.py.*where"):
        ferrule.jit(lambda x: x if x > 0 else -x)(floats(1))
    with pytest.raises(ferrule.DTypeError, match="hashable"):
        ferrule.jit(lambda x, _: x)(floats(1), {1})
    with pytest.raises(ZeroDivisionError):
        ferrule.jit(lambda x, a: 1 // 0)(floats(1), 2.0)


def test_stats_count_compilations_hits_and_launches():
    function, x = ferrule.jit(F.softmax), sample("float32", 4, 100)
    before = ferrule.stats()
    for _ in range(3):
        function(x)
    change = {name: count - before[name] for name, count in ferrule.stats().items()}
    assert change == {"compiles": 1, "cache_hits": 2, "launches": 3}


@pytest.mark.parametrize(
    "factor",
    [
        lambda n: {2: 10, 3: 20}.get(n, 1),
        lambda n: 5 if n in {2, 3} else 1,
        lambda n: {(3,): 7}.get((n,), 1),
        lambda n: int(f"{n}") if f"{n}".isdigit() else 0,
        lambda n: len(str([n])),
        lambda n: {1.5: 10, 2: 20}.get(n / 2, 0),
        lambda n: 2**-n,
    ],
)
def test_a_size_that_is_a_key_or_text_is_fixed(factor):
    check(lambda x: x * factor(x.shape[0]), [(counting(n),) for n in (2, 3, 4, 3)], 3)


@pytest.mark.parametrize(
    "factor", [lambda y: {0.5: 3}.get(y, 1), lambda y: len(f"{y}"), lambda y: 1 + (y * 2 in {1.0})]
)
def test_a_float_that_is_a_key_or_text_is_fixed(factor):
    check(lambda x, y: x * factor(y), [(counting(2), y) for y in (0.5, 0.25, 0.5)], 2)


@pytest.mark.parametrize("arguments", [(counting(2),), (counting(2), 1)])
def test_the_default_dtype_is_part_of_a_call(arguments):
    ones = ferrule.jit(lambda *_: F.ones(2))
    for dtype in ("float32", "float64", "float32"):
        with default_dtype(dtype):
            assert np.asarray(ones(*arguments)).dtype == dtype


def test_options_are_checked_at_once_and_may_come_first():
    with pytest.raises(ferrule.ArgumentError, match=r"\['fusoin'\]; there are .*'fusion'"):
        ferrule.jit(abs, fusoin=False)
    assert ferrule.jit(index_width=64)(abs)(floats([-1])).tolist() == [1]
    with pytest.raises(ferrule.ArgumentError, match="auto, 32 or 64"):
        ferrule.jit(index_width=7)(abs)(floats([-1]))


def test_a_negative_power_of_a_size_is_a_float():
    check(lambda x: x * x.shape[0] ** -1, [(counting(n),) for n in (2, 4, 8)], 2)


def test_a_traced_float_takes_the_default_dtype():
    with default_dtype("float64"):
        results = ferrule.jit(lambda y: (F.full((), y), F.asarray(y)))(0.1)
    assert [np.asarray(each).item() for each in results] == [0.1, 0.1]
