"""Products on tensor cores: every tiling and way of feeding them, and what they cost.

The operands are small integers, so the results are exact whatever the order of the sums.
"""

import contextlib
import functools
import os
import re
import shutil

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from devices import BUILD, DEVICE
from ferrule.driver import Buffer
from ferrule.engine import InferenceSession
from ferrule.graph import DeviceRef, Graph, TensorType
from ferrule.simulator import count
from harness import assert_same, bfloat16, exact, sample, type_of
from matmul_counts import CASES, PAGE, assembled, count_ours, emitted, run_tool, small_integers

needs_ptxas = pytest.mark.skipif(not shutil.which("ptxas"), reason="ptxas is not installed")
simulated = pytest.mark.skipif(DEVICE != "cpu", reason="it needs the default simulated GPUs")


@functools.cache
def tilings(target):
    command = ["env", "FERRULE_WGMMA=1", BUILD / "bin/ferrule-opt", "-o", os.devnull]
    names = run_tool(*command, f"--gpu-print-tilings=target={target}").split()
    return [name for name in names if not name.startswith("attention")]


def graph_for(gpu, function, arrays, symbolic=False):
    place = DeviceRef.from_device(gpu)
    types = [TensorType(x.dtype, type_of(x, symbolic).shape, place) for x in arrays]
    return Graph("test", lambda *x: function(F, *x), types)


def load(gpu, *description, **options):
    return InferenceSession(devices=[gpu]).load(graph_for(gpu, *description), **options)


def check(gpu, model, function, arrays):
    """Gives the counters of its kernels, if the GPU has any."""
    with count() if gpu.is_simulated and gpu.api == "cuda" else contextlib.nullcontext([]) as ran:
        (result,) = model.execute(*(Buffer(x, gpu) for x in arrays))
    result = result.to_numpy()
    assert_same(result, function(np, *map(exact, arrays)).astype(result.dtype))
    return ran


def check_on_tensor_cores(gpu, model, function, arrays):
    ran = check(gpu, model, function, arrays)
    if ran:
        assert {k.bank_conflicts for k in ran if k.tensor_instructions} == {0}
    return ran


def integers(shapes, dtype=bfloat16):
    return [small_integers(seed, *shape, dtype=dtype) for seed, shape in enumerate(shapes)]


def product(_, a, b):
    return a @ b


def flipped(_, a, b):
    return a.mT @ b.mT


def linear(xp, x, weight, bias, skip):
    return xp.maximum(x @ weight.T + bias, 0) + skip


def conv(xp, x, weight):
    if xp is F:
        return F.conv(x, weight, None, 2, 1)
    padded = np.pad(x, [(0, 0), (0, 0), (1, 1), (1, 1)])
    windows = np.lib.stride_tricks.sliding_window_view(padded, weight.shape[2:], (2, 3))
    return np.einsum("nchwij,ocij->nohw", windows[:, :, ::2, ::2], weight)


def heads(xp, q, k):
    return xp.permute_dims(q, (0, 2, 1, 3)) @ xp.permute_dims(k, (0, 2, 3, 1))


PRODUCTS = {
    "whole tiles": (product, (128, 192), (192, 64)),
    "ragged": (product, (70, 200), (200, 136)),
    "transposed": (flipped, (72, 88), (40, 72)),
    "runs of four and two": (product, (70, 36), (36, 50)),
    "odd sizes": (product, (67, 51), (51, 91)),
    "odd and transposed": (flipped, (33, 67), (45, 33)),
    "shallow": (product, (40, 8), (8, 40)),
    "few rows": (product, (9, 128), (128, 200)),
    "few columns": (product, (200, 64), (64, 8)),
    "a band and a bit": (product, (700, 16), (16, 136)),
    "batches": (product, (2, 3, 40, 24), (3, 24, 48)),
    "heads": (heads, (2, 40, 3, 16), (2, 50, 3, 16)),
    "epilogue": (linear, (70, 64), (72, 64), (72,), (70, 72)),
    "epilogue on odd rows": (linear, (70, 64), (77, 64), (77,), (70, 77)),
    "transposed result": (lambda xp, a, b: (a @ b).T + 1, (72, 40), (40, 50)),
    "wider result": (lambda xp, a, b: (a @ b).astype("float32") * 2, (40, 24), (24, 40)),
    "slices": (lambda xp, a, b: a[3:, 8:] @ b[:, 1:], (43, 40), (32, 49)),
    "reversed": (lambda xp, a, b: a[::-1] @ b[:, ::-1], (40, 32), (32, 48)),
    "convolution": (conv, (2, 8, 15, 19), (24, 8, 3, 3)),
    "convolution of three channels": (conv, (1, 3, 21, 21), (16, 3, 7, 7)),
}


@pytest.mark.parametrize("name", PRODUCTS)
def test_a_product_matches_numpy(gpu, name):
    function, *shapes = PRODUCTS[name]
    arrays = integers(shapes, ["bfloat16", "float16"][list(PRODUCTS).index(name) % 2])
    check_on_tensor_cores(gpu, load(gpu, function, arrays), function, arrays)


@pytest.mark.parametrize(
    "shapes",
    [
        [(20, 2056), (72, 2056), (72,), (20, 72)],
        [(70, 1091), (33, 1091), (33,), (70, 33)],
    ],
)
def test_the_depth_of_a_skinny_product_is_split(gpu, shapes):
    arrays = integers(shapes)
    ran = check_on_tensor_cores(gpu, load(gpu, linear, arrays), linear, arrays)
    assert len(ran) in (0, 2)


def test_one_model_serves_all_sizes(gpu):
    def of_size(m, n, k):
        return integers([(m, k), (n, k), (n,), (m, n)])

    model = load(gpu, linear, of_size(2, 3, 4), True)
    sizes = [(70, 72, 80), (70, 77, 80), (67, 72, 51), (9, 40, 1600), (9, 41, 1027), (8, 1, 1)]
    for m, n, k in [*sizes, (1290, 1160, 8)]:
        check_on_tensor_cores(gpu, model, linear, of_size(m, n, k))
    for m, n, k in [(7, 40, 40), (0, 8, 8), (16, 0, 8), (16, 8, 0)]:
        check(gpu, model, linear, of_size(m, n, k))


def test_what_lies_past_an_edge_is_not_multiplied(gpu):
    def inner(_, a, b):
        return a[:40, :24] @ b[:24, :40] + a[:40, :21] @ b[:21, :40]

    a, b = integers([(48, 32), (32, 48)])
    a[40:], a[:, 24:], b[24:], b[:, 40:], a[5, 23] = np.nan, np.inf, np.nan, np.inf, np.inf
    with np.errstate(invalid="ignore"):
        check(gpu, load(gpu, inner, [a, b]), inner, [a, b])


@pytest.mark.parametrize("stored", ["int8", "float32"])
def test_a_factor_is_converted_on_its_way(gpu, stored):
    def converted(_, a, b):
        return a @ b.astype(a.dtype)

    arrays = [small_integers(0, 40, 48), small_integers(1, 48, 64, dtype=stored)]
    check(gpu, load(gpu, converted, arrays), converted, arrays)


def test_factors_are_never_rounded_unasked(gpu):
    def mixed(_, a, b):
        return a.astype("float32") @ b

    a, b = small_integers(0, 40, 32), small_integers(1, 32, 40, dtype="f4") * 4097
    ran = check(gpu, load(gpu, mixed, [a, b]), mixed, [a, b])
    assert not any(k.tensor_instructions for k in ran)


@pytest.mark.parametrize("name", ["ragged", "transposed", "odd sizes", "convolution"])
def test_tf32_on_request(gpu, name, monkeypatch):
    monkeypatch.setenv("FERRULE_TF32", "1")
    function, *shapes = PRODUCTS[name]
    arrays = integers(shapes, "float32")
    check_on_tensor_cores(gpu, load(gpu, function, arrays), function, arrays)


@simulated
def test_tf32_rounds_to_nearest(gpu, monkeypatch):
    monkeypatch.setenv("FERRULE_TF32", "1")
    arrays = [sample("float32", 32, 32), np.eye(32, dtype="f4")]
    (result,) = load(gpu, product, arrays).execute(*(Buffer(x, gpu) for x in arrays))
    assert_same(result.to_numpy(), (arrays[0].view("u4") + 0x1000 & 0xFFFFE000).view("f4"))


def cases_for(tiling):
    """More than a tile each way and more steps than stages, with both factors both ways round."""
    m, n, k, *_, stages = map(int, re.findall(r"\d+", tiling))
    extra = 3 if tiling.endswith("gather") else 8
    m, n, k = max(m, 32) + extra, n + extra, k * (stages + 1) + extra
    yield product, integers([(m, k), (k, n)])
    yield flipped, integers([(k, m), (n, k)], "float16")


@pytest.fixture
def newest_gpu(request, gpu, monkeypatch):
    monkeypatch.setenv("FERRULE_WGMMA", "1")
    return request.getfixturevalue("other_gpu") if DEVICE == "cpu" else gpu


@pytest.mark.parametrize("tiling", tilings("sm_90a" if DEVICE in ("cpu", "gpu") else DEVICE))
def test_every_tiling(newest_gpu, tiling, monkeypatch):
    gpu = newest_gpu
    monkeypatch.setenv("FERRULE_MATMUL_TILING", tiling)
    for function, arrays in cases_for(tiling):
        check_on_tensor_cores(gpu, load(gpu, function, arrays), function, arrays)


@simulated
@pytest.mark.parametrize(
    ("name", "is_mapped"),
    [(name, True) for name in ("shallow", "batches", "heads", "epilogue on odd rows")]
    + [(name, False) for name in ("odd sizes", "reversed", "convolution")],
)
def test_what_has_no_tensor_map_takes_mma(newest_gpu, name, is_mapped, monkeypatch):
    monkeypatch.setenv("FERRULE_MATMUL_TILING", "wgmma-64x128x64-w4x1-s4")
    function, *shapes = PRODUCTS[name]
    arrays = integers(shapes)
    check_on_tensor_cores(newest_gpu, load(newest_gpu, function, arrays), function, arrays)
    assert ("wgmma" in emitted(graph_for(newest_gpu, function, arrays), "sm_90a")) == is_mapped


@simulated
def test_a_replayed_graph_has_new_tensor_maps(newest_gpu, monkeypatch):
    def twice(_, a, b):
        return (a @ b).astype(bfloat16) @ b

    monkeypatch.setenv("FERRULE_MATMUL_TILING", "wgmma-64x128x64-w4x1-s4")
    b = small_integers(0, 16, 16)
    types = [TensorType("bfloat16", shape, DeviceRef.GPU(1)) for shape in (("m", 16), b.shape)]
    model = InferenceSession(devices=[newest_gpu]).load(Graph("f", lambda *x: twice(F, *x), types))
    for rows in (70, 70, 90, 40):
        check_on_tensor_cores(newest_gpu, model, twice, [small_integers(1, rows, 16), b])


def square(size, dtype="bfloat16"):
    types = [TensorType(dtype, shape) for shape in ((size, size), (size, size), (size,))]
    return Graph("square", lambda a, b, bias: F.gelu(a @ b + bias), types)


def test_wgmma_waits_for_a_request(monkeypatch):
    monkeypatch.delenv("FERRULE_WGMMA", raising=False)
    assert "wgmma" not in emitted(square(4096), "sm_90a")
    monkeypatch.setenv("FERRULE_WGMMA", "1")
    assert "wgmma.mma_async.sync.aligned.m64n256k16" in emitted(square(4096), "sm_90a")
    assert "wgmma" not in emitted(square(4096), "sm_90")


@needs_ptxas
@pytest.mark.parametrize("tiling", tilings("sm_90a"))
def test_ptxas_neither_spills_nor_serialises(tiling, monkeypatch):
    monkeypatch.setenv("FERRULE_WGMMA", "1")
    monkeypatch.setenv("FERRULE_MATMUL_TILING", tiling)
    target = "sm_80" if tiling in tilings("sm_80") else "sm_90a"
    assert assembled(emitted(square(1001 if "gather" in tiling else 1000), target), target)


@pytest.mark.parametrize("tiling", tilings("gfx942"))
def test_mfma_does_not_spill(tiling, monkeypatch):
    monkeypatch.setenv("FERRULE_MATMUL_TILING", tiling)
    code = emitted(square(1001 if "gather" in tiling else 1000), "gfx942")
    assert "v_mfma_f32_16x16x16_bf16" in code
    assert set(re.findall(r"(?:vgpr_spill_count|private_segment_fixed_size): *(\d+)", code)) == {
        "0"
    }


@simulated
@pytest.mark.parametrize("case", [CASES[0], CASES[2], CASES[6]], ids=lambda case: case.label)
def test_counts_stay_near_tritons(other_gpu, case):
    """Triton's are those in the docs."""
    ours = count_ours(other_gpu, case)
    row = re.search(rf"{re.escape(case.label)} \|(.*)", PAGE.read_text())[1]
    loop_cost, sectors = map(float, re.findall(r"/ ([\d.]+)", row)[:2])
    assert ours.loop_cost <= 1.1 * loop_cost
    assert ours.counters["sectors"] <= 1.1 * sectors
    assert ours.counters["bank_conflicts"] == 0


@pytest.mark.parametrize("name", ["FERRULE_WGMMA", "FERRULE_TF32", "FERRULE_MATMUL_TILING"])
def test_a_bad_setting_is_named(name, monkeypatch):
    monkeypatch.setenv(name, "yes")
    with pytest.raises(ferrule.errors.ArgumentError, match=f"{name} is 'yes'"):
        InferenceSession().load(square(64), target="sm_80")
