"""The kernel language, against Python running the same functions, and against NumPy."""

import math

import numpy as np
import pytest

import ferrule.lang as fl
from harness import DTYPES, FLOATS, assert_near, assert_same, compiles, exact, sample
from launching import launch

n = fl.Dim("n")


@fl.kernel
def map_kernel(out: fl.Out, x: fl.In, function: fl.Const):
    i = fl.block_idx.x * fl.block_dim.x + fl.thread_idx.x
    if i >= len(x):
        return
    out[i] = function(int(x[i]))


@fl.op
def map_twice(by_threads: fl.Out, by_foreach: fl.Out, x: fl.In, function: fl.Const):
    fl.launch(map_kernel, grid=fl.ceildiv(len(x), 32), block=32)(by_threads, x, function)
    for i in fl.foreach(x):
        by_foreach[i] = function(int(x[i]))


def branches(x):
    if x < -5:
        y = 1
    elif -5 <= x < 3 and x != 0:
        y = x * 2
    elif not x or x in (7, 9):
        return 77
    else:
        y = x if x % 2 else -x
    return y + (x > 10) + (x or 5)


def collatz(x):
    steps, x = 0, abs(x) + 1
    while True:
        if x == 1:
            return steps
        x = 3 * x + 1 if x & 1 else x >> 1
        steps += 1


def jumps(x):
    total = 0
    for i in range(x):
        if i % 3 == 0:
            continue
        for j in range(i, 0, -2):
            if j == 5:
                break
            if total > 300:
                return -total
            total += j
        if i == 17:
            break
    return total


def unrolled(x):
    total = 0
    for number, weight in enumerate((3, 5, 7, 11)):
        if x % weight == 0:
            continue
        if x % 13 == number:
            break
        total += weight
    return total


def strides(x):
    total = 0
    for i in range(-4, 9, x % 5 + 1):
        total = total * 3 + i
    for i in range(20, x, -(x % 3) - 1):
        total += i
    return total


def divisions(x):
    quotient, rest = divmod(x, -7)
    return x // 4 + x % 4 * 10 + quotient * 100 + rest * 1000 + 50 // (x * x + 1) + (x << 3) + x**3


def smaller_first(a, b, *, flip=False):
    if (a > b) != flip:
        a, b = b, a
    return a, b


def sequences(x):
    low, high = smaller_first(x, 4)
    counts = [0] * 4
    for i in range(abs(x)):
        counts[i * i % 4] += i
    pairs = [(a, b) for a, b in zip(counts, (low, high, 1, 2), strict=True)]
    return sum(a * b for a, b in pairs) + max(counts) + (5, 6, 7)[x % 3] + min(x, 2, low)


def widening(x):
    total, previous = 0, 1
    for _ in range(abs(x) % 6):
        total, previous = previous, total + 0.5
    return math.floor(total * 4) + round(x / 4) + int(math.sqrt(x * x))


@pytest.mark.parametrize(
    "function", [branches, collatz, jumps, unrolled, strides, divisions, sequences, widening]
)
def test_it_means_what_python_means(device, function):
    x = np.arange(-30, 41)
    for result in launch(device, map_twice, x * 0, x * 0, x, function):
        assert result.tolist() == [function(each) for each in x.tolist()]


@fl.op
def pow2_add(out: fl.Out, x: fl.In, y: fl.In):
    for i in fl.foreach(out):
        out[i] = x[i] ** 2 + y[i]


@pytest.mark.parametrize("dtype", [each for each in DTYPES if each != "bool"])
def test_every_dtype(device, dtype):
    x, y = sample(dtype, 3, 37), sample(dtype, 3, 37, seed=1)
    expected = exact(x) ** 2 + exact(y) if dtype in FLOATS else x * x + y
    assert_near(launch(device, pow2_add, x * 0, x, y), expected, dtype)


def test_every_rank(device):
    for shape in [(), (0,), (2, 0, 3), (2, 3, 1, 5)]:
        x = np.asarray(sample("float32", *shape))
        assert_near(launch(device, pow2_add, x.copy(), x, x), x * x + x, "float32")


@fl.op
def add_const(out: fl.Out[fl.f32, n], x: fl.In[fl.f32, n], scale: float, const: fl.Const[int]):
    fl.launch(add_kernel, grid=fl.ceildiv(n, 32), block=32)(out, x, scale, const)


@fl.kernel
def add_kernel(out: fl.Out[fl.f32, n], x: fl.In[fl.f32, n], scale: float, const: fl.Const[int]):
    i = fl.block_idx.x * fl.block_dim.x + fl.thread_idx.x
    if i < n:
        out[i] = x[i] * scale + const


def test_sizes_and_scalars_cause_one_compilation(device):
    with compiles(1):
        for size in range(100):
            x = np.arange(size, dtype=np.float32)
            result = launch(device, add_const[{"const": 10}], x * 0, x, size / 4)
            assert_same(result, x * np.float32(size / 4) + 10)
    with compiles(1):
        assert launch(device, add_const, x, x, 0.0, const=11)[0] == 11


@fl.op
def casts(out: fl.Out[fl.f64, n, 8], x: fl.In[fl.f32, n], u: fl.In[fl.u8, n], wrap: fl.i8):
    for i in fl.foreach(n):
        out[i, :] = fl.f64(0) + fl.vector(
            fl.f64(fl.bf16(x[i])),
            fl.i8(x[i] * 100),
            u[i] + u[i],
            u[i] // 3 + i,
            fl.i8(u[i]) + wrap,
            fl.i32(u[i]) // fl.i32(0),
            fl.u32(u[i]) * 2654435761 >> 7,
            u[i] > 127,
        )


def test_casts_and_integers_follow_numpy(device):
    x, u = np.float32([1.00390625, 1.01171875, -3]), np.uint8([1, 128, 255])
    columns = [
        [1.0, 1.015625, -3],
        [100, 101, -128],
        u + u,
        u // 3 + np.arange(3),
        u.astype(np.int8) + np.int8(127),
        [0, 0, 0],
        u.astype(np.uint32) * np.uint32(2654435761) >> 7,
        u > 127,
    ]
    assert_same(launch(device, casts, np.zeros((3, 8)), x, u, 127), np.float64(columns).T)


FUNCTIONS = ["sqrt", "exp", "log1p", "sin", "tanh", "floor", "sign"]


@fl.op
def maths(out: fl.Out[fl.f32, n, 9], x: fl.In[fl.f32, n], functions: fl.Const[tuple]):
    for i in fl.foreach(x):
        out[i, :] = fl.vector(
            *[function(x[i]) for function in functions], fl.sigmoid(x[i]), fl.clip(x[i], 0.5, 1)
        )


def test_maths(device):
    x = np.abs(sample("float32", 50))
    expected = [getattr(np, name)(exact(x)) for name in FUNCTIONS]
    expected += [1 / (1 + np.exp(-exact(x))), np.clip(x, 0.5, 1)]
    functions = tuple(getattr(fl, name) for name in FUNCTIONS)
    result = launch(device, maths, np.zeros((50, 9), np.float32), x, functions)
    assert_near(result, np.transpose(expected), "float32")


@fl.kernel
def vector_kernel(out: fl.Out, lengths: fl.Out, x: fl.In):
    i = fl.thread_idx.x
    v = x[4 * i : 4 * i + 4]
    v[1] = -v[-1]
    out[4 * i : 4 * i + 4] = fl.where(v > 0, v * fl.vector(1, 2, 3, 4), v.max())
    lengths[i] = v @ v + v[i % 4]


@fl.op
def vectors(out: fl.Out, lengths: fl.Out, x: fl.In):
    fl.launch(vector_kernel, grid=1, block=len(lengths))(out.flat, lengths, x.flat)


def test_short_vectors_and_flat_arrays(device):
    x = sample("float32", 7, 4)
    out, lengths = launch(device, vectors, x * 0, x[:, 0].copy(), x)
    x[:, 1] = -x[:, 3]
    assert_near(out, np.where(x > 0, x * [1, 2, 3, 4], x.max(1, keepdims=True)), "float32")
    assert_near(lengths, (x * x).sum(1) + x[np.arange(7), np.arange(7) % 4], "float32")


@fl.kernel
def position_kernel(out: fl.Out[fl.i64]):
    x = fl.block_idx.x * fl.block_dim.x + fl.thread_idx.x
    y = fl.block_idx.y * fl.block_dim.y + fl.thread_idx.y
    z = fl.block_idx.z * fl.block_dim.z + fl.thread_idx.z
    if z < out.shape[0] and y < out.shape[1] and x < out.shape[2]:
        out[z, y, x] = z * 10000 + y * 100 + x + fl.grid_dim.y * 1000000


@fl.op
def positions(out: fl.Out[fl.i64], width: int):
    depth, height, length = out.shape
    grid = (fl.ceildiv(length, width), fl.ceildiv(height, 3), fl.ceildiv(depth, 2))
    fl.launch(position_kernel, grid=grid, block=(width, 3, 2))(out)


def test_a_grid_of_three_axes_with_a_block_chosen_at_run_time(device):
    z, y, x = np.indices((5, 7, 41))
    for width in (1, 20, 64):
        assert_same(launch(device, positions, x * 0, width), z * 10000 + y * 100 + x + 3000000)


@fl.op
def smooth(x: fl.InOut[fl.f32, n], change: fl.Out[fl.f32, ()], rounds: int):
    before = fl.empty(fl.f32, n)
    total = fl.zeros(fl.f32, 1)
    for _ in range(rounds):
        for i in fl.foreach(x):
            before[i] = x[i]
        if n > 2:
            for i in fl.foreach(n - 2):
                x[i + 1] = (before[i] + before[i + 2]) / 2
                fl.atomic_add(total, 0, abs(x[i + 1] - before[i + 1]))
    for i in fl.foreach(change):
        change[i] = total[0]


@pytest.mark.parametrize("size", [1, 300])
def test_an_op_with_a_loop_of_launches_and_temporaries(device, size):
    x, change = sample("float32", size), 0
    result, total = launch(device, smooth, x, np.zeros((), np.float32), 3)
    for _ in range(3):
        middle = (x[:-2] + x[2:]) / 2
        change += np.abs(middle - x[1:-1]).sum()
        x[1:-1] = middle
    assert_same(result, x)
    assert total == pytest.approx(change, rel=1e-5)


@fl.op
def row_medians(out: fl.Out[None, n], x: fl.In[None, n, 5]):
    for row in fl.foreach(out):
        items = fl.local(x.dtype, 5)
        for i in range(5):
            j = i
            while j > 0 and items[j - 1] > x[row, i]:
                items[j] = items[j - 1]
                j -= 1
            items[j] = x[row, i]
        out[row] = items[2]


def test_local_arrays_and_short_circuits(device):
    x = sample("int32", 100, 5)
    assert_same(launch(device, row_medians, x[:, 0].copy(), x), np.sort(x)[:, 2])


@fl.op
def masked_products(out: fl.Out, a: fl.In, b: fl.In):
    for i, j in fl.foreach(out):
        if (i + j) % 3:
            total = 0.0
            for k in range(a.shape[1]):
                if a[i, k] > 0:
                    total += a[i, k] * b[k, j]
            out[i, j] = total


def test_branches_and_loops_over_lanes(device):
    a, b = sample("float64", 9, 13), sample("float64", 13, 45)
    expected = np.where(np.indices((9, 45)).sum(0) % 3, np.maximum(a, 0) @ b, -1)
    assert_near(launch(device, masked_products, -np.ones((9, 45)), a, b), expected, "float64", 64)


@fl.op
def reverse(out: fl.Out[None, n], x: fl.In[None, n]):
    for i in fl.foreach(out):
        out[i] = x[n - 1 - i]


def test_strided_and_overlapping_arrays():
    x = np.arange(100_000)
    reverse(x, x)
    assert_same(x, np.arange(100_000)[::-1])
    x = np.arange(8)
    reverse(x[::2], x[:4])
    assert x.tolist() == [3, 1, 2, 3, 1, 5, 0, 7]


@fl.kernel
def print_kernel(out: fl.Out, x: fl.In):
    i = fl.thread_idx.x
    if i == 1:
        print("at", i, x[i], fl.f64(x[i]) * 1e20, x[i] > 0, fl.u8(200), fl.i8(-3), sep="|")
        print(f"{{{x[i]:.3f}}} %s {x[0:2]} {x.shape} {x[i] / 0}", end="!\n")


@fl.op
def prints(out: fl.Out, x: fl.In):
    print("size", len(x))
    fl.launch(print_kernel, grid=1, block=4)(out, x)


def test_print(device, capfd):
    x = np.float32([100000, 0.1])
    launch(device, prints, x, x)
    assert capfd.readouterr().out == (
        "size 2\nat|1|0.1|1.0000000149011612e+19|True|200|-3\n"
        "{0.100} %s [100000.0, 0.1] (2,) inf!\n"
    )


def test_a_comprehension_keeps_its_variable_to_itself(device):
    @fl.op
    def total(out: fl.Out):
        k = 10
        for i in fl.foreach(out):
            out[i] = sum([k * k for k in (1, 2)]) + k

    assert launch(device, total, np.zeros(2, np.int32)).tolist() == [15, 15]


def test_a_step_of_zero_is_an_error():
    @fl.op
    def count(out: fl.InOut, step: int):
        for i in fl.foreach(out):
            for _ in range(0, 6, step):
                out[i] += 1

    out = np.zeros(1, np.int32)
    count(out, np.int32(2))
    assert out[0] == 3
    with pytest.raises(ValueError, match="the step of a range must not be 0"):
        count(out, 0)
