"""The simulator against NVIDIA's toolkit: its header, and what its compiler emits."""

import shutil
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import scipy.special
from simulated import INPUTS, DriverError, fresh_device, run_tool

NVCC = shutil.which("nvcc")
pytestmark = pytest.mark.skipif(not NVCC, reason="needs the CUDA toolkit's nvcc")

ROOT = Path(__file__).parents[3]


@pytest.fixture(scope="module")
def ptx():
    return run_tool(
        NVCC, "-ptx", "-lineinfo", "-arch=sm_86", "-o", "/dev/stdout", INPUTS / "kernels.cu"
    )


@pytest.fixture
def run(ptx):
    gpu = fresh_device()
    module = gpu.load(ptx)
    return lambda name, *values, **geometry: gpu.run(
        gpu.function(module, name), *values, **geometry
    )


def integers(shape, dtype, most=100):
    return np.random.default_rng(3).integers(-most, most, shape).astype(dtype)


def test_prototypes_and_constants_are_the_toolkit_s():
    include = Path(NVCC).resolve().parents[1] / "include"
    options = ["-fsyntax-only", "-Werror", "-Wmissing-prototypes", "-D_GNU_SOURCE", f"-I{ROOT}"]
    options += [f"-I{ROOT / 'include'}", "-isystem", include, "-DSIM_AGAINST_TOOLKIT"]
    sources = list(ROOT.glob("lib/sim/driver/*.c"))
    assert sources
    run_tool("cc", *options, *sources)


@pytest.mark.parametrize("dtype", ["f4", "i4", "f8"])
@pytest.mark.parametrize("valid", [200, 77])
def test_cub_block_reduce(run, dtype, valid):
    values, sums = integers((3, 200), dtype), np.zeros(3, dtype)
    run(f"reduce_{dtype}", values, sums, np.int32(valid), grid=3, block=200)
    np.testing.assert_array_equal(sums, values[:, :valid].sum(1))


@pytest.mark.parametrize("dtype", ["f4", "i8"])
def test_cub_block_scan(run, dtype):
    values = integers((2, 512), dtype, 2**40 if dtype == "i8" else 100)
    want = values.cumsum(1)
    run(f"scan_{dtype}", values, grid=2, block=128)
    np.testing.assert_array_equal(values, want)


def test_cub_radix_sort(run):
    values = integers(128, "f4") / 7
    want = np.sort(values)
    run("sort", values, block=64)
    np.testing.assert_array_equal(values, want)


def test_transpose(run):
    values, out = integers((37, 21), "f4"), np.zeros((21, 37), "f4")
    run("transpose", values, out, np.int32(37), np.int32(21), grid=(2, 3), block=(16, 16))
    np.testing.assert_array_equal(out, values.T)


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_the_mathematical_library(run, dtype):
    x, out = np.geomspace(1e-2, 1e4, 96).astype(dtype), np.zeros((6, 96), dtype)
    x[::2] *= -1
    run(f"library_{dtype}", x, out, block=96)
    cube, x = (x * x * x).astype("f8"), x.astype("f8")
    want = [np.sin(cube), np.tanh(x), scipy.special.erf(x), np.log(abs(x)), abs(x) ** 1.5]
    want.append(np.fmod(x, np.array(0.7, dtype)))
    np.testing.assert_allclose(out, want, rtol=4 * np.finfo(dtype).eps)


def test_pairs_of_halves(run):
    a, b = integers((32, 2), "f2") / 8, integers((32, 2), ml_dtypes.bfloat16, 999)
    want = a.max(1, keepdims=True) + (a > 0), abs(b) * a.astype(b.dtype)
    run("halves", a, b)
    np.testing.assert_array_equal(a, want[0])
    np.testing.assert_array_equal(b, want[1])


def test_warp_instructions(run):
    x, out, t = integers(64, "i4", 8), np.zeros((9, 64), "i4"), np.arange(64)
    run("warps", x, out, block=64)
    warps, bits = x.reshape(2, 32)[t // 32], 1 << np.arange(32)
    want = [
        x[np.where(t % 8 >= 3, t - 3, t)],
        x[np.where(t % 16 < 14, t + 2, t)],
        x[t // 4 * 4 + x % 4],
        (warps & 1) @ bits,
        (warps == x[:, None]) @ bits,
        warps.min(1),
        np.full(64, (x > 0).sum()),
        np.full(64, 1),
        (x * 0x01020304).view("i1").reshape(64, 4) @ [-2, 2, -1, 1] + 5,
    ]
    np.testing.assert_array_equal(out, np.array(want).astype("i4"))


def test_atomics(run):
    x, bins, extremes, total = (
        integers(320, "i4"),
        np.zeros(8, "i4"),
        np.zeros(4, "i4"),
        np.zeros(1, "f4"),
    )
    run("atomics", x, bins, extremes, total, grid=5, block=64)
    np.testing.assert_array_equal(bins, np.bincount(x & 7))
    assert extremes.tolist() == [x.min(), x[x < 0].max(), 20, np.bitwise_xor.reduce(x)]
    assert total[0] == x.sum()


def test_threads_that_spin_let_others_run(run):
    lock, count = np.zeros(1, "i4"), np.zeros(1, "i4")
    run("locked", lock, count, block=70)
    assert (lock[0], count[0]) == (0, 70)


def test_calls_and_initialised_variables(run):
    pair = np.array((6, 7.0), np.dtype("i2, f8", align=True)).tobytes()
    out, fibonacci = np.zeros(40, "i4"), [0, 1, 1, 2, 3, 5, 8, 13, 21, 34, 55, 89, 144]
    run("calls", pair, out, block=40)
    assert out.tolist() == [
        (-(t % 13) if t % 2 else fibonacci[t % 13]) + t % 8 * t + 1 + [2, 3, 5, 7][t % 4] * 13 + 42
        for t in range(40)
    ]


def test_printf_and_assert(run, capfd):
    run("say", np.int32(2), block=2)
    assert capfd.readouterr().out == "".join(f" {t}|ab  |1.50|{-1 << 40}|z%|0xff\n" for t in (0, 1))
    finding = r"ASSERT: .*kernels.cu:\d+:\d+: the assertion 'threadIdx.x < limit' .* thread \(1,"
    with pytest.raises(DriverError, match=finding):
        run("say", np.int32(1), block=2)
