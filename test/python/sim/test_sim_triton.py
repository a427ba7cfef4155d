"""Tensor-core instructions, checked on what Triton compiles: that PTX is right on hardware, and
owes nothing to our reading of the manual.
"""

import functools
import os
import re
from unittest import mock

import ml_dtypes
import numpy as np
import pytest
from simulated import DriverError, encode_tensor_map, fresh_device

triton = pytest.importorskip("triton")
kernels = pytest.importorskip("triton_kernels")
pytestmark = pytest.mark.filterwarnings("ignore:TRITON_")

DTYPES = {"bf16": ml_dtypes.bfloat16, "fp16": "f2", "fp32": "f4", "fp64": "f8", "i8": "i1"}
DTYPES |= {"i32": "i4", "fp8e4nv": ml_dtypes.float8_e4m3fn}


@pytest.fixture(autouse=True, scope="module")
def own_cache(tmp_path_factory):
    with mock.patch.dict(os.environ, TRITON_CACHE_DIR=str(tmp_path_factory.mktemp("triton"))):
        yield


@functools.cache
def compiled(name, architecture, types, warps=4, **constants):
    function, types = getattr(kernels, name), types.split()
    signature = dict(zip(function.arg_names, types + ["constexpr"] * len(constants), strict=True))
    hints = {(i,): [["tt.divisibility", 16]] for i, t in enumerate(types) if "desc" not in t}
    source = triton.compiler.ASTSource(function, signature, constants, hints)
    target = triton.backends.compiler.GPUTarget("cuda", architecture, 32)
    return triton.compile(source, target=target, options={"num_warps": warps})


def device():
    # Triton may write newer PTX than the default driver reads.
    return fresh_device("sm_90a", driver="13090")


def run(gpu, kernel, *arguments, grid=1, without=None):
    ptx, metadata = kernel.asm["ptx"], kernel.metadata
    if without:
        ptx, removed = re.subn(f"{without}[^;]*;", "", ptx)
        assert removed
    function = gpu.function(gpu.load(ptx), metadata.name)
    gpu.cuFuncSetAttribute(function, 8, metadata.shared)
    # Triton adds two pointers to scratch memory, which these kernels do not use.
    gpu.run(
        function, *arguments, 0, 0, grid=grid, block=32 * metadata.num_warps, shared=metadata.shared
    )


def small_integers(seed, shape, name):
    return np.random.default_rng(seed).integers(-4, 5, shape).astype(DTYPES[name])


def multiply(architecture, given, result, tile, flipped=0, warps=4, without=None):
    m, n, step = tile
    k, types = 4 * step + 16, f"*{given} *{given} *{result} i32"
    kernel = compiled("matmul", architecture, types, warps, M=m, N=n, K=step, FLIPPED=flipped)
    a, b = small_integers(1, (m, k), given), small_integers(2, (k, n), given)
    c = np.zeros((m, n), DTYPES[result])
    stored = (a.T.copy() if flipped & 1 else a), (b.T.copy() if flipped & 2 else b)
    run(device(), kernel, *stored, c, np.int32(k), without=without)
    np.testing.assert_array_equal(c, (a.astype("f8") @ b.astype("f8")).astype(c.dtype))
    return kernel.asm["ptx"]


@pytest.mark.parametrize(
    ("architecture", "given", "result", "tile", "flipped", "warps", "instructions"),
    [
        (80, "bf16", "bf16", (64, 64, 32), 0, 4, "m16n8k16 ldmatrix cp.async.cg"),
        (80, "fp16", "fp32", (32, 64, 64), 3, 4, "m16n8k16 .trans"),
        (80, "fp32", "fp32", (32, 32, 16), 2, 2, "m16n8k8 tf32"),
        (80, "fp64", "fp64", (16, 16, 16), 0, 1, "mma.sync"),
        (80, "i8", "i32", (32, 32, 64), 2, 4, "m16n8k32"),
        (89, "fp8e4nv", "fp32", (32, 32, 64), 2, 4, "m16n8k32 e4m3"),
        (90, "bf16", "bf16", (128, 128, 64), 0, 8, "m64n128k16"),
        (90, "bf16", "fp32", (64, 32, 32), 1, 4, "m64n32k16"),
        (90, "fp16", "fp32", (128, 16, 16), 2, 4, "m64n16k16"),
        (90, "fp16", "fp16", (64, 16, 32), 0, 4, "m64n16k16"),
        (90, "fp32", "fp32", (64, 32, 32), 2, 4, "m64n32k8"),
        (90, "i8", "i32", (64, 32, 64), 2, 4, "m64n32k32"),
    ],
)
def test_matmul(architecture, given, result, tile, flipped, warps, instructions):
    ptx = multiply(architecture, given, result, tile, flipped, warps)
    assert [name for name in instructions.split() if name not in ptx] == []


def attend(architecture, without=None):
    kernel = compiled("attention", architecture, "*bf16 " * 4 + "i32", ROWS=64, KEYS=32, WIDTH=64)
    q, k, v = (small_integers(seed, (128, 64), "bf16") for seed in range(3))
    q, out = (q / 16).astype(q.dtype), np.zeros_like(v)
    run(device(), kernel, q, k, v, out, np.int32(128), grid=2, without=without)
    weights = np.tril(np.exp(q.astype("f8") @ k.astype("f8").T))
    want = weights / weights.sum(1, keepdims=True) @ v.astype("f8")
    np.testing.assert_allclose(out.astype("f8"), want, atol=0.03)
    return kernel.asm["ptx"]


@pytest.mark.parametrize(("architecture", "instruction"), [(80, "mma.sync"), (90, "wgmma")])
def test_attention(architecture, instruction):
    assert instruction in attend(architecture)


def multiply_through_tensor_maps(tile, without=None):
    """No size is a multiple of the tile, so the copies fill and clip."""
    (m, n, k), gpu = (100, 72, 200), device()
    boxes = [(tile[0], tile[2]), (tile[2], tile[1]), tile[:2]]
    types = " ".join(f"tensordesc<bf16[{rows},{columns}]>" for rows, columns in boxes) + " i32"
    kernel = compiled("described_matmul", 90, types, M=tile[0], N=tile[1], K=tile[2])
    a, b = small_integers(1, (m, k), "bf16"), small_integers(2, (k, n), "bf16")
    c, arguments = np.zeros((m, n), a.dtype), []
    for array, layout in zip((a, b, c), kernel.metadata.tensordesc_meta, strict=True):
        pointer = gpu.upload(array)
        arguments.append(
            encode_tensor_map(gpu, pointer, array, layout["block_size"], layout["swizzle"])
        )
        arguments += [*np.int32(array.shape), *np.int64([array.shape[1], 1])]
    grid = (-(-m // tile[0]), -(-n // tile[1]))
    run(gpu, kernel, *arguments, np.int32(k), grid=grid, without=without)
    want = (a.astype("f8") @ b.astype("f8")).astype(c.dtype)
    np.testing.assert_array_equal(gpu.download(pointer, c), want)
    return kernel.asm["ptx"]


@pytest.mark.parametrize("tile", [(64, 64, 32), (64, 128, 16)])
def test_tensor_memory_accelerator(tile):
    ptx = multiply_through_tensor_maps(tile)
    assert all(name in ptx for name in ("bulk.tensor.2d", "mbarrier.try_wait", "wgmma", "stmatrix"))


BROKEN = {
    "copies": functools.partial(multiply, 80, "bf16", "bf16", (64, 64, 32)),
    "attention": functools.partial(attend, 90),
    "maps": functools.partial(multiply_through_tensor_maps, (64, 64, 32)),
}


@pytest.mark.parametrize(
    ("kernel", "without", "finding"),
    [
        ("copies", "cp.async.wait_group", "triton_kernels.py.* missing wait: this read"),
        ("copies", "cp.async.commit_group", "missing wait"),
        ("copies", r"bar.sync", "race|missing wait|uninitialised"),
        ("attention", "wgmma.wait_group", "missing wait: this uses the accumulator"),
        ("attention", "wgmma.fence", "no wgmma.fence"),
        ("attention", "fence.proxy.async", "no fence.proxy.async"),
        ("maps", r"mbarrier.try_wait[^;]*;\s*@", "missing wait: this read"),
        (
            "maps",
            r"@%p\d+ mbarrier.arrive.expect_tx",
            "deadlock: .* lacks 1 arrivals and -8192 bytes",
        ),
        ("maps", "wgmma.wait_group", "missing wait: this write .* an asynchronous read"),
        ("maps", "cp.async.bulk.wait_group", "the block ends while this still reads"),
    ],
)
def test_removing_a_synchronisation_is_a_finding(kernel, without, finding):
    with pytest.raises(DriverError, match=finding):
        BROKEN[kernel](without=without)
