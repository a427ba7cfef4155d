"""scan, while_loop and cond, against the Python loops that they stand for."""

from typing import NamedTuple

import numpy as np
import pytest

import ferrule
from ferrule.driver import CPU
from ferrule.errors import ArgumentError, BoundsError, DTypeError, ShapeError
from ferrule.graph import BufferType, Graph, TensorType, ops
from ferrule.tensor import Tensor
from harness import (
    assert_near,
    assert_same,
    build,
    call,
    compiles,
    f32,
    floats,
    run,
    sample,
    script,
)
from plain_loops import Plain, leaves


def recurrent(xp, xs, h, w):
    return xp.scan(lambda h, x: (xp.tanh(h @ w + x),) * 2, h, xs)


def reversed_along_the_middle(xp, xs, h, w):
    return xp.scan(lambda h, x: (h * 0.5 + x, h), xs[:, 0], xs, axis=1, reverse=True)


def swapped_carries(xp, xs, h, w):
    return xp.scan(lambda c, x: ((c[1], c[0], c[0] + x), (c[2], x)), (h, h * 2, h), xs)


def carry_read_elsewhere(xp, xs, h, w):
    first = h + 1
    last, ys = xp.scan(lambda c, x: (xp.flip(c, 1) + x * first, c.sum(axis=1)), first, xs)
    return last, ys, first


def outer_value_as_result(xp, xs, h, w):
    return xp.scan(lambda c, x: (h, (c + x[0], w)), h * 3, xs)


def nested(xp, xs, h, w):
    def outer(total, rows):
        last, ys = xp.scan(lambda c, row: (xp.tanh(c @ w + row), c * total[0]), total[1], rows)
        return total * 0.5 + last, ys

    return xp.scan(outer, h, xs)


def branch_in_a_scan(xp, xs, h, w):
    def step(c, x):
        c = xp.cond(x[0, 0] > 0, lambda c: c @ w * 0.2, lambda c: c - x, c)
        return c, xp.cond(x[0, 1] > 0, lambda: x.max(), lambda: c.min())

    return xp.scan(step, h, xs)


def updates_in_a_while(xp, xs, h, w):
    def step(state):
        i, table = state
        table = xp.cond(i % 2 == 0, lambda: xp.scatter(table, i, table[i - 1] + h), lambda: table)
        return i + 1, table

    return xp.while_loop(lambda state: state[0] < 7, step, (0, xs)), xs


def update_of_an_outer_value(xp, xs, h, w):
    table = h * 2
    return xp.scan(lambda c, x: (c + xp.scatter(table, 0, x[1]), c), h, xs)


def condition_that_updates(xp, xs, h, w):
    def holds(c):
        return xp.scatter(c, 0, 0).max() < 40

    return xp.while_loop(holds, lambda c: c * 2 + 1, xp.abs(h))


def sizes_from_data(xp, xs, h, w):
    def step(state):
        i, total = state
        return i + 1, total + xs[: xp.bind_size(i)].sum(axis=0) + total[total > 0].sum() * 0.01

    return xp.while_loop(lambda state: state[0] < 7, step, (0, h))


def scan_in_a_branch(xp, xs, h, w):
    return [
        xp.cond(pred, lambda: recurrent(xp, xs, h, w), lambda: (h, -xs))
        for pred in (h[0, 0] > 0, h[0, 0] <= 0)
    ]


def compare(program, *arrays, **options):
    expected = leaves(
        program(Plain(), *(x.astype(np.float64) if x.dtype.kind == "f" else x for x in arrays))
    )
    results = run(lambda *inputs: program(ops, *inputs), *arrays, **options)
    for actual, wanted in zip(results, expected, strict=True):
        assert_near(actual, wanted, actual.dtype, ulps=200)


@pytest.mark.parametrize(
    "options", [{}, {"symbolic": True, "fusion": False}], ids=["static", "plain"]
)
@pytest.mark.parametrize(
    "program",
    [
        recurrent,
        reversed_along_the_middle,
        swapped_carries,
        carry_read_elsewhere,
        outer_value_as_result,
        nested,
        branch_in_a_scan,
        updates_in_a_while,
        update_of_an_outer_value,
        condition_that_updates,
        sizes_from_data,
        scan_in_a_branch,
    ],
)
def test_program(program, options):
    arrays = sample("float32", 7, 3, 5), sample("float32", 3, 5), sample("float32", 5, 5) / 2
    compare(program, *arrays, **options)


@pytest.mark.parametrize("dtype", ["bool", "int8", "uint64", "float16", "bfloat16", "float64"])
def test_dtypes(dtype):
    def program(xp, xs, h):
        def step(carry, x):
            chosen = xp.where(x > carry, x, xp.flip(carry, 1))
            return chosen, (chosen, x == carry)

        return xp.scan(step, h, xs)

    arrays = sample(dtype, 6, 20, 3), sample(dtype, 20, 3)
    results = run(lambda *inputs: program(ops, *inputs), *arrays)
    for actual, expected in zip(results, leaves(program(Plain(), *arrays)), strict=True):
        assert_same(actual, expected)


def test_independent_rows_take_as_many_launches_for_any_length():
    model = build(lambda *inputs: recurrent(ops, *inputs), f32("t", 30, 8), f32(30, 8), f32(8, 8))
    counts = []
    for length in (2, 50):
        before = ferrule.stats()["launches"]
        model.execute(
            sample("float32", length, 30, 8), sample("float32", 30, 8), sample("float32", 8, 8)
        )
        counts.append(ferrule.stats()["launches"] - before)
    assert 0 < counts[0] == counts[1] <= 3


def halving(xs):
    return ops.scan(lambda h, x: (0.5 * h + x,) * 2, 0.0, xs)


def test_one_compilation_serves_every_length():
    with compiles(1):
        model = build(halving, f32("t"))
        for length in (0, 1, 100, 10000, 0):
            last, every = call(model, np.ones(length, np.float32))
            assert_same(every, (2 - 0.5 ** np.arange(length)).astype(np.float32))
            assert_same(last, every[-1] if length else floats(0))


def test_code_is_as_long_for_any_static_length(tmp_path):
    sizes = []
    for length in (100, 10000):
        model = build(halving, f32(length))
        model.save(tmp_path / "model.fer")
        sizes.append((tmp_path / "model.fer").stat().st_size)
        assert call(model, np.ones(length, np.float32))[0] == 2
    assert sizes[1] == pytest.approx(sizes[0], rel=0.05)


def test_no_step_at_all():
    def program(xs, h):
        return ops.scan(lambda c, x: (c + x, c), h, xs), ops.while_loop(lambda c: False, abs, h)

    h = sample("float32", 3)
    last, every, same = run(program, np.ones((0, 3), np.float32), h)
    assert_same(last, h)
    assert_same(same, h)
    assert every.shape == (0, 3)


class State(NamedTuple):
    total: object
    extra: object


def test_nested_values():
    def step(carry, x):
        total = carry["state"].total + x["a"] * x["b"][0]
        return {"count": carry["count"] + 1, "state": State(total, None)}, [total, {"none": None}]

    a = floats([1, 2, 3])
    for scan in (ops.scan, lambda f, *args: ferrule.jit(lambda *x: ops.scan(f, *x))(*args)):
        carry, ys = scan(step, {"state": State(0, None), "count": 0}, {"a": a, "b": (a, None)})
        assert list(carry) == ["state", "count"]
        assert (carry["count"].item(), carry["state"].extra, ys[1]) == (3, None, {"none": None})
        assert_same(ys[0], floats([1, 5, 14]))


def test_a_number_takes_the_type_that_a_step_gives_it():
    xs = np.ones((3, 2), np.float16)
    (a, b), _ = ops.scan(lambda c, x: ((c[1], c[0] + x), None), (0, 0.5), xs)
    assert_same(a, np.full(2, 1.5, np.float16))
    assert_same(b, np.full(2, 2, np.float16))
    assert_same(ops.cond(True, lambda: 1, lambda: xs[0, 0]), np.float16(1))


def test_length_without_sequences():
    last, ys = ops.scan(lambda c, _: (c * 2, c), 1, None, length=4)
    assert (last.item(), ys.tolist()) == (16, [1, 2, 4, 8])
    (every,) = run(
        lambda x: ops.scan(lambda c, _: (c + 1, c), x, None, -1, length=x.shape[0])[1],
        floats([0, 5]),
        symbolic=True,
    )
    assert_same(every, floats([[0, 1], [5, 6]]))


def test_eager_code_is_kept_and_sees_what_the_function_closes_over():
    with compiles(1):
        for length in (3, 9):
            scale = np.full(100, length, np.float32)
            last, _ = ops.scan(
                lambda c, x, scale=scale: (c + x * scale, None), 0.0, np.ones(length, np.float32)
            )
            assert_same(last, scale * length)


def test_collatz():
    def step(state):
        n, count = state
        return ops.cond(n % 2 == 0, lambda: n // 2, lambda: 3 * n + 1), count + 1

    with compiles(1):
        counts = [ops.while_loop(lambda s: s[0] != 1, step, (n, 0))[1].item() for n in (1, 6, 27)]
    assert counts == [0, 8, 111]


def test_tensors_on_a_gpu(gpu):
    def step(state):
        count, h = state
        return count + 1, ops.cond(count % 2 == 0, lambda: h * 2, lambda: h + 1)

    xs = Tensor(floats([[1, 2], [3, 4], [5, 6]]), device=gpu)
    last, (sums, ones) = ops.scan(lambda h, x: (h + x, (h + x, 1.0)), 0.0, xs)
    count, grown = ops.while_loop(lambda state: state[1].max() < 50, step, (0, last))
    _, doubled = ops.scan(lambda h, _: (h * 2, h), last, None, length=2)
    results = [sums, ones, count, grown, doubled]
    assert {str(result.device) for result in results} == {"gpu:0"}
    assert [result.to(CPU()).tolist() for result in results] == [
        [[1, 2], [4, 6], [9, 12]],
        [1, 1, 1],
        3,
        [38, 50],
        [[9, 12], [18, 24]],
    ]


def test_mutable_input_as_a_carry():
    def program(table):
        def step(state):
            i, rows = state
            rows[i] += rows[i - 1]
            return i + 1, rows

        table[...] = ops.while_loop(lambda state: state[0] < table.shape[0], step, (1, table))[1]

    table = floats([1, 2, 3, 4])
    build(program, BufferType("float32", ("n",))).execute(table)
    assert_same(table, floats([1, 3, 6, 10]))


def test_checks_fail_only_where_they_run():
    def program(take, x, indices):
        picked = ops.scan(lambda c, i: (c + x[i] + x[2], None), 0.0, indices)[0]
        return ops.cond(take, lambda: x[4], lambda: picked)

    model = build(program, TensorType("bool", ()), f32("n"), TensorType("int64", ("t",)))
    none, short = np.zeros(0, np.int64), floats([1, 2, 3])
    assert call(model, False, short[:1], none) == [0]
    assert call(model, False, short, np.array([1, 0])) == [9]
    for arguments in [
        (True, short, none),
        (False, short[:1], np.array([0])),
        (False, short, np.array([1, 3])),
    ]:
        with pytest.raises(BoundsError, match=r"test_control_flow\.py:\d+"):
            model.execute(*arguments)


@pytest.mark.cpu_only
def test_memory_does_not_grow_with_the_steps():
    output = script(
        """
        import resource, numpy as np
        from ferrule.graph import ops
        x = np.ones(40000, np.float32)

        def step(state):
            i, h = state
            part = ops.cumsum(h[: ops.bind_size(i)])
            return i + 1, ops.flip(h) / h.sum() + part.sum() * 0 + 1

        for steps in (10, 20000):
            ops.while_loop(lambda s: s[0] < s[2], lambda s: (*step(s[:2]), s[2]), (0, x, steps))
            print(resource.getrusage(resource.RUSAGE_SELF).ru_maxrss)
        """
    )
    before, after = map(int, output.split())
    assert after - before < 4000  # KiB


def leak(x):
    inner = []
    ops.scan(lambda c, row: (c, inner.append(row)), None, x)
    return inner[0] + 1


def assign_in_a_branch(x):
    outer = x * 2
    ops.cond(x[0, 0] > 0, lambda: outer.__setitem__(..., x), lambda: None)


def write_inside(x):
    ops.cond(x[0, 0] > 0, lambda: x.__setitem__(0, 1), lambda: None)


@pytest.mark.parametrize(
    ("program", "error", "message"),
    [
        (lambda x: ops.scan(lambda c, r: c, x, x), ArgumentError, r"must give \(carry, y\)"),
        (lambda x: ops.scan(3, x, x), DTypeError, "scan takes a function, not 3"),
        (lambda x: ops.scan(lambda c, r: (c, c), x, None), ArgumentError, "needs a length"),
        (lambda x: ops.scan(lambda c, r: (c, c), x, x, 2), ShapeError, "axis 2 is out of range"),
        (lambda x: ops.scan(lambda c, r: (c, c), x, (x, x.T)), ShapeError, "1 has length 4"),
        (
            lambda x: ops.scan(lambda c, r: ((c, r), None), x, x),
            ArgumentError,
            r"carry is tensor before a step, but \(tensor, tensor\) after it",
        ),
        (
            lambda x: ops.scan(lambda c, r: (ops.concat([c, c]), None), x, x),
            ShapeError,
            "axis 0 of carry 0 has size 3 before a step, but 6 after it",
        ),
        (
            lambda x: ops.scan(lambda c, r: (c, r[r > 0]), None, x),
            ShapeError,
            "a size that depends on data inside the region",
        ),
        (lambda x: ops.while_loop(lambda c: c > 0, abs, x), ShapeError, "a bool of rank 0"),
        (lambda x: ops.cond(x[0, 0], lambda: x, lambda: x), DTypeError, "a bool of rank 0"),
        (lambda x: ops.cond(True, lambda: x, lambda: x > 0), DTypeError, "bool.3, 4. in the other"),
        (
            lambda x: ops.cond(True, lambda: {"a": x}, lambda: [x]),
            ArgumentError,
            r"one branch gives {'a': tensor}, but the other \[tensor\]",
        ),
        (leak, ArgumentError, "made inside a loop or a branch"),
        (write_inside, ArgumentError, "cannot be written to inside a loop or a branch"),
        (assign_in_a_branch, ArgumentError, "cannot assign to a tensor from outside it"),
    ],
)
def test_errors_leave_the_graph_usable(program, error, message):
    with Graph("test", input_types=[BufferType("float32", (3, 4))]) as graph:
        x = graph.inputs[0]
        before = x + 1
        with pytest.raises(error, match=rf"test_control_flow\.py:\d+:.*{message}"):
            program(x)
        graph.output(before)
    assert "graph.add" in str(Graph.parse(str(graph)))
