"""Indexing, assignment and mutable arguments."""

import itertools

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from ferrule.graph import BufferType, TensorType
from harness import assert_same, build, call, check_expressions, f32, floats, run, sample, type_of

BASIC = ["1", "-1, 2", "1, 2, -3", "...", "..., 0", ":, None, 1", "1:", ":-1, ::2", "::-1, 1, ::-3"]
BASIC += ["..., 2:100", "2:1", "..., -100:3", "..., 18:2:-4"]
ADVANCED = ["i", ":, i", "..., j", "i, i", "i, :, i", "1, :, j", "j, 1:, i", ":, i, j", "[2, 0]"]
ADVANCED += ["rows", "x > 0", ":, x[0] > 0", "rows, 1", "i[0]", "[]"]


def arrays():
    return {
        "x": sample("int32", 3, 5, 19),
        "i": np.array([2, -3, 1, 0]),
        "j": np.array([[0], [-1]], np.int8),
        "rows": np.array([True, False, True]),
    }


@pytest.mark.parametrize("symbolic", [False, True])
def test_reading(symbolic, fusion):
    forms = [f"x[{key}]" for key in BASIC + ADVANCED]
    forms += ["xp.take(x, j, axis=1)", "xp.take(x, i)", "xp.take_along_axis(x, x % 5, axis=1)"]
    forms += ["xp.take_along_axis(x, x.argmax(2, keepdims=True), axis=2)", "(x + 1)[i].sum(0)"]
    forms += ["xp.argwhere(x > 0)", "xp.nonzero(x[0] % 2)[1]", "xp.argwhere(x != x)"]
    check_expressions(forms, arrays(), symbolic=symbolic, fusion=fusion)


def test_slices_clamp_for_every_length():
    bounds = [None, -4, -1, 0, 2, 5]
    slices = [slice(*each) for each in itertools.product(bounds, bounds, [1, -2])]
    slices += [slice(1, None, 3), slice(None, None, 2**70), slice(None, None, -(2**70))]
    model = build(lambda x: [x[each] for each in slices], f32("n"))
    for length in range(8):
        x = sample("float32", length)
        for each, actual in zip(slices, call(model, x), strict=True):
            assert_same(actual, x[each], f"{each} of {length}")


@pytest.mark.parametrize("symbolic", [False, True])
def test_assignment_leaves_a_plain_input_alone(symbolic, fusion):
    def assign(x, i, j, rows):
        names = {"x": x, "i": i, "j": j, "rows": rows}
        results = []
        for key in BASIC + ADVANCED:
            for value in ("7", f"x[{key}] // 3"):
                results.append(x.copy())
                exec(f"y[{key}] = {value}", {"y": results[-1], **names})
        return results

    inputs = list(arrays().values())
    results = run(assign, *inputs, symbolic=symbolic, fusion=fusion)
    keys = np.repeat(BASIC + ADVANCED, 2)
    for key, actual, expected in zip(keys, results, assign(*arrays().values()), strict=True):
        assert_same(actual, expected, key)
    assert_same(inputs[0], arrays()["x"])


def test_repeated_indices(fusion):
    x, rows, index = np.zeros((4, 20), np.int32), sample("int32", 50_000, 20), np.arange(50_000) % 3
    last, total = run(
        lambda x, i, u: (F.scatter(x, i, u), F.scatter_add(x, i, u)), x, index, rows, fusion=fusion
    )
    np.add.at(x, index, rows)
    assert_same(total, x)
    assert_same(last[:3], rows[[-2, -1, -3]])


def test_nonzero_of_many_elements():
    model = build(F.argwhere, TensorType("bool", ("m", "n")))
    for shape in [(0, 3), (1, 1), (301, 1003)]:
        x = sample("bool", *shape)
        assert_same(call(model, x)[0], np.argwhere(x))


def shift_right(x, _):
    x[1:] = x[:-1]


def shift_left(x, _):
    x[:, :-1] = x[:, 1:]


def transpose(x, _):
    x[...] = x.T


def accumulate(x, y):
    x += y
    x *= 2


def read_before_and_after(x, y):
    before = x[1].copy()
    x[1] = y[0]
    return before, x[1] + 1, x.sum()


def swap_rows(x, _):
    first, second = x[0].copy(), x[1].copy()
    x[0], x[1] = second, first


def subtract_first_row(x, _):
    x -= x[0].copy()


def square(x, _):
    x[...] = x @ x


def add_to_slice(x, y):
    x[2:, 1] += y[2:, 0]
    x[x < 0] = 0
    return (x,)


def permute(x, y):
    x[y[0] % x.shape[0]] = x.copy()


def untouched(x, y):
    return (x + y,)


UPDATES = [shift_right, shift_left, transpose, accumulate, read_before_and_after, swap_rows]
UPDATES += [subtract_first_row, square, add_to_slice, permute, untouched]


@pytest.mark.parametrize("update", UPDATES)
def test_mutable_arguments(update, fusion):
    square_type = "int32", ("n", "n")
    model = build(update, BufferType(*square_type), TensorType(*square_type), fusion=fusion)
    for size in (3, 37, 300):
        x, y = sample("int32", size, size), sample("int32", size, size, seed=1)
        expected = x.copy()
        wanted = update(expected, y) or ()
        for actual, each in zip(call(model, x, y), wanted, strict=True):
            assert_same(actual, each)
            assert not np.shares_memory(actual, x)
        assert_same(x, expected)


def test_two_mutable_arguments_swap(fusion):
    def swap(x, y):
        x[...], y[...] = y.copy(), x.copy()

    x, y = floats([1, 2]), floats([3, 4])
    model = build(swap, *[BufferType("float32", [2])] * 2, fusion=fusion)
    assert model.execute(x, y) == []
    assert (x.tolist(), y.tolist()) == ([3, 4], [1, 2])
    with pytest.raises(ferrule.Error, match="overlap"):
        model.execute(x, x)


def test_a_cache_grows_in_place(fusion):
    def append(cache, position, new):
        past = F.bind_size(position)
        end = past + new.shape[1]
        cache[:, past:end] = new
        return cache[:, :end].sum(1)

    cache, history = np.zeros((2, 8, 3), np.float32), np.round(sample("float32", 2, 9, 3) * 9)
    types = BufferType("float32", cache.shape), TensorType("int64", ()), f32(2, "seq", 3)
    model = build(append, *types, fusion=fusion)
    for past, end in [(0, 0), (0, 4), (4, 5), (5, 8)]:
        assert_same(call(model, cache, past, history[:, past:end])[0], history[:, :end].sum(1))
    with pytest.raises(ferrule.Error, match=r"test_indexing.py.*8"):
        model.execute(cache, 7, history[:, :2])
    assert_same(cache, history[:, :8])


def test_a_strided_mutable_argument_is_written_back():
    base = np.zeros((3, 4), np.float32)
    view = base[:, ::2].T
    build(accumulate, BufferType("float32", view.shape), type_of(view)).execute(view, view + 1)
    assert base.tolist() == [[2, 0, 2, 0]] * 3


@pytest.mark.parametrize("statement", ["x[0][1] = 1", "x.reshape(-1)[0] = 1", "x.T[0] = 1"])
def test_assigning_through_a_view_is_refused(statement):
    with pytest.raises(ferrule.ArgumentError, match=r"x\[i, j\]"):
        build(lambda x: exec(statement, {"x": x}), BufferType("float32", (2, 2)))


def test_half_floats_are_added_up_in_float32():
    x, ones = np.zeros(2, np.float16), np.ones(5000, np.float16)
    (total,) = run(F.scatter_add, x, np.zeros(5000, np.int64), ones)
    assert_same(total, np.float16([5000, 0]))
