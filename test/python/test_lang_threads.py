"""Kernels whose threads work together: barriers, shuffles, reductions and atomics."""

import numpy as np
import pytest

import ferrule.lang as fl
from harness import assert_near, assert_same, sample
from launching import launch

m, n = fl.Dim("m"), fl.Dim("n")


@fl.op
def per_row(out: fl.Out, x: fl.In, kernel: fl.Const, block: fl.Const):
    fl.launch(kernel, grid=len(x), block=block)(out, x)


@fl.kernel
def tree_sum(out: fl.Out[None, m], x: fl.In[None, m, n]):
    t, row = fl.thread_idx.x, fl.block_idx.x
    partial = fl.shared(x.dtype, 64)
    partial[t] = 0
    for i in range(t, n, 64):
        partial[t] += x[row, i]
    half = 32
    while half > 0:
        fl.barrier()
        if t < half:
            partial[t] += partial[t + half]
        half //= 2
    if t == 0:
        out[row] = partial[0]


@fl.kernel
def block_sum(out: fl.Out[None, m], x: fl.In[None, m, n]):
    t = fl.thread_idx.y * fl.block_dim.x + fl.thread_idx.x
    total = x.dtype(0)
    for start in range(0, n, 96):
        total += fl.block_sum(x[fl.block_idx.x, start + t] if start + t < n else 0)
    if t == 95:
        out[fl.block_idx.x] = total


@fl.kernel
def first_warp_finishes(out: fl.Out[None, m], x: fl.In[None, m, n]):
    partial = fl.shared(x.dtype, 4)
    total = x.dtype(0)
    for i in range(fl.thread_idx.x, n, 128):
        total += x[fl.block_idx.x, i]
    total = fl.warp_sum(total)
    if fl.lane_id() == 0:
        partial[fl.warp_id()] = total
    fl.barrier()
    if fl.warp_id() > 0:
        return
    total = fl.warp_sum(partial[fl.lane_id()] if fl.lane_id() < 4 else 0)
    if fl.lane_id() == 7:
        out[fl.block_idx.x] = total


@pytest.mark.parametrize(
    ("kernel", "block", "dtype"),
    [
        (tree_sum, 64, "int16"),
        (block_sum, (16, 6), "int64"),
        (block_sum, (96, 1), "float32"),
        (first_warp_finishes, 128, "float64"),
    ],
)
def test_row_sums(device, kernel, block, dtype):
    for length in (0, 1, 333):
        x = sample(dtype, 5, length)
        result = launch(device, per_row, np.ones(5, dtype), x, kernel, block)
        assert_near(result, x.sum(1, dtype), dtype, scale=30)


@fl.kernel
def shuffles(out: fl.Out, x: fl.In):
    t = fl.thread_idx.x
    own = x[0, t]
    out[t, 0:6] = fl.vector(
        fl.shuffle(own, 5),
        fl.shuffle_xor(own, 9),
        fl.shuffle_up(own, 3),
        fl.shuffle_down(own, t % 4),
        fl.warp_max(own),
        fl.block_min(own),
    )


@pytest.mark.parametrize("dtype", ["uint8", "float32", "int64"])
def test_shuffles(device, dtype):
    x, t = sample(dtype, 64), np.arange(64)
    lane = t % 32
    expected = [
        x[t - lane + 5],
        x[t ^ 9],
        x[np.where(lane >= 3, t - 3, t)],
        x[np.where(lane + t % 4 < 32, t + t % 4, t)],
        x.reshape(2, 32).max(1).repeat(32),
        np.full(64, x.min()),
    ]
    result = launch(device, per_row, np.zeros((64, 6), dtype), x[None], shuffles, 64)
    assert_same(result, np.transpose(expected))


@fl.kernel
def ragged_warps(out: fl.Out, x: fl.In):
    """Each warp goes round a different number of times, and keeps a local array meanwhile."""
    t = fl.thread_idx.x
    history = fl.local(fl.i64, 4)
    history[:] = 0
    a, b = x[0, t], 1
    for turn in range(fl.warp_id() + 1):
        if turn % 2:
            a, b = fl.shuffle_xor(b, 1), a
        else:
            a += fl.shuffle_xor(a, 2)
        history[turn] = a
    out[t] = history[0] + 3 * history[1] + 5 * history[2] + 7 * b


def test_warps_that_loop_differently(device):
    x, t = np.arange(96) ** 2, np.arange(96)
    first = x + x[t ^ 2]
    expected = first + np.where(t >= 32, 3 + 7 * first, 7) + np.where(t >= 64, 10, 0)
    assert_same(launch(device, per_row, x * 0, x[None], ragged_warps, 96), expected)


@fl.kernel
def scan_until_large(out: fl.Out, x: fl.In):
    t, row = fl.thread_idx.x, fl.block_idx.x
    if x[row, 0] < 0:
        return
    values = fl.shared(fl.i64, 50)
    values[t] = x[row, t]
    for power in range(6):
        fl.barrier()
        if values[49] > 400:
            break
        earlier = values[t - (1 << power)] if t >= 1 << power else 0
        fl.barrier()
        values[t] += earlier
    out[row, t] = values[t]


def test_blocks_that_leave_early(device):
    x = np.int64([[1], [-1], [100]]) * np.ones(50, np.int64)
    expected = [np.arange(1, 51), np.zeros(50, np.int64), np.minimum(np.arange(1, 51), 8) * 100]
    assert_same(launch(device, per_row, x * 0, x, scan_until_large, 50), np.stack(expected))


@fl.kernel
def compact_after_returns(out: fl.Out, x: fl.In):
    t = fl.thread_idx.x
    values = fl.shared(fl.i64, 64)
    if t >= 40:
        return
    values[t] = x[0, t]
    fl.barrier()
    out[t] = values[39 - t]


def test_on_the_cpu_a_barrier_waits_for_no_thread_that_has_returned():
    x, out = np.arange(40), np.zeros(40, np.int64)
    per_row(out, x[None], compact_after_returns, 64)
    assert_same(out, x[::-1])


@fl.kernel
def histogram_kernel(counts: fl.InOut[fl.u32, 16], x: fl.In[fl.u8, n]):
    t = fl.thread_idx.x
    own = fl.shared(fl.u32, 16)
    if t < 16:
        own[t] = 0
    fl.barrier()
    for i in range(fl.block_idx.x * 64 + t, n, fl.grid_dim.x * 64):
        fl.atomic_add(own, x[i] >> 4, 1)
    fl.barrier()
    if t < 16:
        fl.atomic_add(counts, t, own[t])


@fl.op
def histogram(counts: fl.InOut, x: fl.In):
    fl.launch(histogram_kernel, grid=200, block=64)(counts, x)


def test_atomics_on_shared_and_global_memory(device):
    x = sample("uint8", 100_000)
    result = launch(device, histogram, np.ones(16, np.uint32), x)
    assert_same(result, (np.bincount(x >> 4) + 1).astype(np.uint32))


@fl.op
def extremes(out: fl.InOut[None, 2, 2], x: fl.In):
    for i in fl.foreach(x):
        fl.atomic_min(out, (0, 0), x[i])
        fl.atomic_max(out, (0, 1), x[i])
        fl.atomic_add(out, (1, 0), 1)
        fl.atomic_exchange(out.flat, 3, 7)


@pytest.mark.parametrize("dtype", ["int32", "uint64", "float32", "float64"])
def test_atomic_arithmetic(device, dtype):
    x = sample(dtype, 20_000)
    result = launch(device, extremes, np.array([[x[0], x[0]], [0, 0]], dtype), x)
    assert_same(result, np.array([[x.min(), x.max()], [20_000, 7]], dtype))


@fl.op
def bits(out: fl.InOut[fl.i32, 4], tickets: fl.Out[fl.i32, n], x: fl.In[fl.i32, n]):
    for i in fl.foreach(x):
        fl.atomic_and(out, 0, x[i] | 0xF0)
        fl.atomic_or(out, 1, x[i] & 0xF0)
        fl.atomic_xor(out, 2, x[i])
        seen = fl.i32(0)
        while True:
            found = fl.atomic_compare_exchange(out, 3, seen, seen + 1)
            if found == seen:
                break
            seen = found
        tickets[i] = seen


def test_atomic_bits_and_compare_exchange(device):
    x = sample("int32", 300)
    out, tickets = launch(device, bits, np.int32([-1, 0, 0, 0]), x * 0, x)
    assert out.tolist() == [0xF0, 0xF0, np.bitwise_xor.reduce(x), 300]
    assert sorted(tickets) == list(range(300))
