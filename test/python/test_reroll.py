"""Plain Python loops: which become loops again, and that they compute what NumPy does."""

import re
import subprocess

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from ferrule.graph import BufferType, Graph
from harness import ROOT, assert_near, build, call, compiles, exact, f32, run, sample, type_of

STEPS = 24
X = sample("float32", STEPS, 3, 4)
W, U, V = (sample("float32", 4, 4, seed=seed) / 4 for seed in range(3))
LAYERS = [sample("float32", 4, 4, seed=seed) / 4 for seed in range(10)]

# Each program, with the steps of the loops that it should become.
ROLLED = {}
LEFT_ALONE = {}


def rolls_into(*steps):
    return lambda program: ROLLED.setdefault(program, steps) and program


def left_alone(reason):
    return lambda program: LEFT_ALONE.setdefault(program, reason) and program


def recur(xp, rows, weight=W):
    h, states = xp.zeros((3, 4), dtype=rows[0].dtype), []
    for row in rows:
        h = xp.tanh(h @ weight + row)
        states.append(h)
    return states


@rolls_into(STEPS)
def only_the_last_state(xp, x):
    return recur(xp, x)[-1]


@rolls_into(STEPS)
def a_list_and_stack(xp, x):
    states = recur(xp, xp.unstack(x))
    return xp.stack(states, axis=1), states[-1]


@rolls_into(STEPS - 1)
def a_peeled_step_and_a_growing_concat(xp, x):
    rows = iter(x)
    h = xp.tanh(next(rows))
    grown = h[None]
    for row in rows:
        h = xp.tanh(h @ W + row)
        grown = xp.concat([grown, h[None]])
    return grown


@rolls_into(STEPS - 1)
def the_state_is_the_end_of_the_concat(xp, x):
    grown = x[:1]
    for row in x[1:]:
        grown = xp.concat([grown, xp.tanh(grown[-1] @ W + row)[None]])
    return grown


@rolls_into(STEPS)
def joined_along_an_existing_axis(xp, x):
    states = recur(xp, x)
    return xp.concat(states, axis=1), xp.concat([h.T for h in states[::-1]], axis=0)


@rolls_into(STEPS)
def assigned_row_by_row(xp, x):
    out = xp.zeros((3, STEPS + 2, 4), dtype=x.dtype)
    for t, h in enumerate(recur(xp, x)):
        out[:, STEPS - t] = h
    return out


@rolls_into(STEPS)
def a_cache_that_each_step_reads(xp, x):
    cache, h = xp.zeros_like(x), x[0] * 2
    for t in range(STEPS):
        cache[t] = h
        h = xp.tanh(cache.sum(0) @ W + x[t])
    return h


@rolls_into(STEPS, STEPS)
def both_directions(xp, x):
    forwards, backwards = recur(xp, x), recur(xp, list(reversed(x)), U)
    return xp.concat([xp.stack(forwards), xp.stack(backwards[::-1])], axis=-1)


@rolls_into(STEPS)
def stacked_in_reverse(xp, x):
    return xp.stack(recur(xp, x)[::-1])


@rolls_into(STEPS)
def two_carries_that_swap(xp, x):
    a, b = x[0] + 1, x[1] + 2
    for early, late in zip(x, reversed(x), strict=True):
        a, b = xp.tanh(b @ W + early), xp.sin(a) * late
    return a, b


@rolls_into(STEPS)
def states_from_three_steps_back(xp, x):
    states = [x[0] * 2, x[1] * 3, x[2] * 4]
    for row in x:
        states.append(xp.tanh(states[-3] @ W + states[-1] * row))
    return states[-3:]


@rolls_into(STEPS)
def stacked_cells(xp, x):
    low = high = x[0] * 0.5
    outputs = []
    for row in x:
        low = xp.tanh(low @ W + row)
        high = xp.tanh(high @ U + low)
        outputs.append(high)
    return xp.stack(outputs)


@rolls_into(STEPS, STEPS, STEPS)
def one_layer_after_another(xp, x):
    return xp.stack(recur(xp, recur(xp, recur(xp, x), U), V))


@rolls_into(STEPS)
def no_carry(xp, x):
    return xp.stack([xp.tanh(row @ W) for row in x])


@rolls_into(STEPS)
def no_sequence(xp, x):
    h = x[0]
    for _ in range(STEPS):
        h = xp.tanh(h @ W) + x[1]
    return h


@rolls_into(STEPS)
def a_last_value_that_is_no_carry(xp, x):
    h = x[0] * 2
    for row in x:
        product = h @ W
        h = xp.tanh(product + row)
    return h, product


@rolls_into(STEPS)
def constants_that_change(xp, x):
    h = x[0] * 2
    for t in reversed(range(STEPS)):
        h = xp.tanh(h @ W + x[t] * (0.3 + t / 7))
    return h


@rolls_into(STEPS // 2)
def even_and_odd_steps(xp, x):
    h, states = x[0] * 2, []
    for t in range(STEPS):
        h = xp.sin(h @ U) - x[t] if t % 2 else xp.tanh(h @ W + x[t])
        states.append(h)
    return xp.stack(states)


@rolls_into(STEPS // 2)
def computed_weights_take_turns(xp, x):
    weights, h = [x[0].T @ x[1] / 9, x[2].T @ x[3] / 9], x[0]
    for t in range(STEPS):
        h = xp.tanh(h @ weights[t % 2] + x[t])
    return h


@rolls_into(STEPS - 2)
def windows_that_overlap(xp, x):
    return xp.stack([xp.tanh(x[t : t + 3].sum(0) @ W) for t in range(STEPS - 2)])


@rolls_into(STEPS // 3)
def chunks(xp, x):
    return xp.concat([xp.tanh(x[t : t + 3] @ W) for t in reversed(range(0, STEPS, 3))])


@rolls_into(12)
def a_diagonal(xp, x):
    square = x.reshape(STEPS, 12)
    return xp.stack([xp.tanh(square[2 * t, 11 - t]) for t in range(12)])


@rolls_into(12)
def a_moving_slice_of_the_carry(xp, x):
    h = x.reshape(STEPS, 12) / 2
    for t in range(12):
        h = xp.tanh(h - h[t] * h.max())
    return h


@rolls_into(STEPS, 12)
def nested_loops(xp, x):
    h = x[0] * 2
    for row in x.reshape(STEPS, 12):
        for element in row:
            h = xp.tanh(h @ W + element)
        h = xp.cos(h)
    return h


@rolls_into(12, 12)
def interrupted(xp, x):
    h = x[0] * 2
    for t in range(STEPS):
        h = xp.tanh((-h if t == 12 else h) @ W + x[t])
    return h


@rolls_into(13, 11)
def one_state_is_kept(xp, x):
    states = recur(xp, x)
    return states[10], states[-1]


@rolls_into(STEPS)
def a_branch_in_each_step(xp, x):
    h = x[0] * 2
    for row in x:
        if xp is np:
            h = np.tanh(h @ W) if row[0, 0] > 0 else h + row
        else:
            h = F.cond(row[0, 0] > 0, lambda h: F.tanh(h @ W), lambda h, row=row: h + row, h)
    return h


@left_alone("graph.matmul reads a graph.constant in one step and another in the next")
def layers_with_their_own_weights(xp, x):
    for weight in LAYERS:
        x = xp.tanh(x @ weight)
    return x


@left_alone("its own part of a weight")
def layers_with_parts_of_one_weight(xp, x):
    for weight in xp.asarray(np.stack(LAYERS)):
        x = xp.tanh(x @ weight)
    return x


@left_alone("they fuse into one kernel")
def a_short_elementwise_chain(xp, x):
    for _ in range(10):
        x = xp.sin(x) * 1.5
    return x


@left_alone("a loop needs 8 steps")
def few_steps(xp, x):
    return recur(xp, x[:5])[-1]


@left_alone("graph.matmul changes its sizes")
def sizes_that_grow(xp, x):
    return xp.stack([(x[:t] @ W).sum(0) for t in range(2, 12)])


@left_alone("graph.add breaks the pattern by what it reads of argument 0")
def irregular_offsets(xp, x):
    return recur(xp, [x[t * t % 23] for t in range(12)])[-1]


@left_alone("graph.concat reads the values of a few steps")
def a_few_states_are_kept(xp, x):
    states = recur(xp, x)
    return xp.stack([states[t] for t in (2, 7, 13, 17, 23)])


def explanation(program, x_type):
    return Graph("test", lambda x: program(F, x), [x_type]).explain_loops()


def rolled_steps(text):
    return tuple(map(int, re.findall(r"re-rolled (\d+) steps", text)))


def check_values(program, **options):
    expected = program(np, exact(X))
    results = run(lambda x: program(F, x), X, **options)
    expected = expected if isinstance(expected, tuple | list) else [expected]
    for actual, wanted in zip(results, expected, strict=True):
        assert_near(actual, wanted, "float32", ulps=200)


@pytest.mark.parametrize("program", ROLLED, ids=lambda program: program.__name__)
def test_a_run_becomes_a_loop(program):
    text = explanation(program, type_of(X))
    assert rolled_steps(text) == ROLLED[program], text
    check_values(program)


@pytest.mark.parametrize("program", LEFT_ALONE, ids=lambda program: program.__name__)
def test_a_run_is_left_alone_with_a_reason(program):
    text = explanation(program, type_of(X))
    assert re.fullmatch(rf".*test_reroll.py:\d+:\d+: left .*{LEFT_ALONE[program]}.*\n", text), text


@pytest.mark.parametrize(
    "program", [a_peeled_step_and_a_growing_concat, the_state_is_the_end_of_the_concat]
)
def test_without_rerolling(program):
    check_values(program, reroll=False)


def test_other_sizes_may_be_symbolic_and_the_bounds_are_still_checked():
    def program(xp, x):
        h = x[0] * 2
        for t in range(STEPS):
            h = xp.tanh(h @ W + x[t]) * x[-1 - t]
        return h

    x_type = f32("steps", "batch", 4)
    assert rolled_steps(explanation(program, x_type)) == (STEPS,)
    model = build(lambda x: program(F, x), x_type)
    for x in (X, sample("float32", STEPS + 5, 7, 4)):
        assert_near(call(model, x)[0], program(np, exact(x)), "float32", ulps=200)
    with pytest.raises(ferrule.BoundsError, match=r"test_reroll.py.*out of range"):
        call(model, X[:-1])


def test_a_mutable_input_is_updated_step_by_step():
    def program(xp, x):
        for t in range(1, STEPS):
            x[t] += xp.tanh(x[t - 1] @ W)

    actual, expected = X.copy(), exact(X)
    graph = Graph("test", lambda x: program(F, x), [BufferType("float32", X.shape)])
    assert rolled_steps(graph.explain_loops())
    build(lambda x: program(F, x), BufferType("float32", X.shape)).execute(actual)
    program(np, expected)
    assert_near(actual, expected, "float32", ulps=200)


def test_jit_explains_without_compiling():
    with compiles(0):
        text = ferrule.jit(lambda x: {"h": only_the_last_state(F, x)}).explain_loops(X)
    assert re.fullmatch(rf".*test_reroll.py:\d+:\d+: re-rolled {STEPS} steps of 3 ops\n", text)


def test_products_with_a_matrix_of_each_step_keep_their_own_kernels():
    def program(xp, x):
        h = x[0] * 2
        for matrix in x:
            h = xp.tanh(h @ matrix)
        return h

    x = sample("float32", 10, 48, 48) / 8
    model = build(lambda x: program(F, x), type_of(x))
    before = ferrule.stats()["launches"]
    assert_near(call(model, x)[0], program(np, exact(x)), "float32", ulps=200)
    assert ferrule.stats()["launches"] - before >= len(x)


def test_a_recurrence_has_the_same_code_at_any_length():
    def smooth(x):
        h, grown = 0, x[:0]
        for element in x:
            h = 0.5 * h + element
            grown = F.concat([grown, h[None]])
        return grown

    def lowered(steps):
        command = [ROOT / "build" / "bin" / "ferrule-compile", "-", "--emit", "kernel"]
        text = str(Graph("smooth", smooth, [f32(steps)]))
        return subprocess.check_output(command, input=text, text=True).count("\n")

    assert lowered(100) == lowered(10_000)
    (states,) = run(smooth, np.ones(100, np.float32))
    assert [*states[:3], states[-1]] == [1, 1.5, 1.75, 2]
