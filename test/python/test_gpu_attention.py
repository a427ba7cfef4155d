"""Attention on a GPU: on tensor cores, and by rows as in decoding."""

import shutil

import numpy as np
import pytest

import ferrule.functional as F
from ferrule import simulator
from ferrule.driver import Buffer
from ferrule.graph import Graph, TensorType
from harness import assert_near, build, exact, sample
from matmul_counts import assembled, emitted, small_integers
from test_attention import causal, causal_attention, operands, reference


def compiled(gpu, function, arrays, **options):
    return build(function, *(TensorType(x.dtype, x.shape, gpu) for x in arrays), **options)


def attend(gpu, model, *arrays):
    """The result, and what each kernel cost if the GPU is simulated."""
    placed = [Buffer(x, gpu) for x in arrays]
    if not gpu.is_simulated:
        return model(*placed)[0].to_numpy(), None
    with simulator.count() as kernels:
        (result,) = model(*placed)
    return result.to_numpy(), kernels


def check(gpu, function, arrays, expected, *, on_tensor_cores, model=None, launches=1):
    actual, kernels = attend(gpu, model or compiled(gpu, function, arrays), *arrays)
    # Tensor cores take the weights as half floats.
    assert_near(actual, expected, arrays[0].dtype, ulps=256, scale=2)
    if kernels is not None:
        assert len(kernels) == launches * (actual.size > 0)
        assert any(k.tensor_instructions for k in kernels) == on_tensor_cores
    return kernels


@pytest.mark.parametrize(
    ("dtype", "depth", "width"), [("bfloat16", 64, 64), ("float16", 24, 40), ("float16", 5, 3)]
)
def test_one_compilation_serves_every_length(gpu, dtype, depth, width):
    shapes = (2, "m", depth), (2, "n", depth), (2, "n", width)
    model = build(causal_attention, *(TensorType(dtype, shape, gpu) for shape in shapes))
    for queries, keys in (1, 1), (3, 300), (8, 5), (70, 70), (64, 128), (130, 65), (0, 3), (9, 0):
        arrays = operands(queries, keys, depth, width, dtype)
        expected, is_tiled = reference(*arrays, causal), queries >= 8 and keys > 0
        check(gpu, None, arrays, expected, model=model, on_tensor_cores=is_tiled)


@pytest.mark.parametrize(
    ("tiling", "width"), [("mma-128x64-w4", 64), ("mma-128x64-w8", 128), ("mma-64x32-w4", 256)]
)
def test_hidden_keys_are_skipped_and_banks_never_conflict(gpu, tiling, width, monkeypatch):
    monkeypatch.setenv("FERRULE_ATTENTION_TILING", f"attention-{tiling}")
    arrays = [x[:1] for x in operands(256, 256, width, width, "bfloat16")]
    expected = reference(*arrays, lambda dots: causal(dots / 8))

    def scaled(q, k, v):
        return F.scaled_dot_product_attention(q, k, v, is_causal=True, scale=1 / 8)

    if kernels := check(gpu, scaled, arrays, expected, on_tensor_cores=True):
        all_products = 2 * 256 * 256 * width / (16 * 8 * 16)
        assert kernels[0].tensor_instructions <= 0.75 * all_products
        assert kernels[0].bank_conflicts == 0


@pytest.mark.parametrize(
    ("tiling", "depth", "width"), [("128x128-w8", 128, 128), ("64x64-w4", 64, 128)]
)
def test_warpgroups(other_gpu, tiling, depth, width, monkeypatch):
    if (other_gpu.architecture, other_gpu.is_simulated) != ("sm_90a", True):
        pytest.skip("wgmma needs sm_90a, and on hardware is for the kit to try")
    monkeypatch.setenv("FERRULE_WGMMA", "1")
    monkeypatch.setenv("FERRULE_ATTENTION_TILING", f"attention-wgmma-{tiling}")
    arrays = [x[0] for x in operands(270, 300, depth, width, "float16")]
    (kernel,) = check(
        other_gpu, causal_attention, arrays, reference(*arrays, causal), on_tensor_cores=True
    )
    # One wgmma does the work of eight mma.sync or more.
    assert kernel.tensor_instructions < 270 * 300 * (depth + width) / (16 * 8 * 16) / 4


@pytest.mark.parametrize(
    "shown",
    [
        lambda xp, i, j: j < i,
        lambda xp, i, j: ~(j > i + 70),
        lambda xp, i, j: (i - 9 >= j) & (j > i - 40),
        lambda xp, i, j: (j >= i) | (j == 0),
    ],
    ids=["strict", "negated", "window", "later"],
)
def test_masks_that_are_computed_from_positions(gpu, shown):
    def masked(q, k, v):
        mask = shown(F, F.arange(130)[:, None], F.arange(150))
        return F.scaled_dot_product_attention(q, k, v, mask, scale=1)

    arrays = [x[0] for x in operands(130, 150, dtype="float16")]
    mask = shown(np, np.arange(130)[:, None], np.arange(150))
    expected = reference(*arrays, lambda dots: np.where(mask, dots, -np.inf))
    check(gpu, masked, arrays, expected, on_tensor_cores=True)


@pytest.mark.parametrize("queries", [4, 20])
@pytest.mark.parametrize("or_zero", [True, False])
def test_rows_that_are_hidden_or_not_finite(gpu, queries, or_zero):
    def masked(q, k, v, keep):
        if or_zero:
            return F.scaled_dot_product_attention(q, k, v, keep, scale=1)
        q, k, v = (F.cast(x, "float32") for x in (q, k, v))
        return F.cast(F.softmax(F.where(~keep, -np.inf, q @ k.mT)) @ v, "bfloat16")

    q, k, v = operands(queries, 150, dtype="bfloat16")
    keep = sample("bool", queries, 150)
    keep[0], keep[1, :140] = False, False
    q[0, 2, 0], q[1, 3] = np.nan, 1e12
    expected = reference(q, k, v, lambda dots: np.where(keep, dots, -np.inf), or_zero)
    check(gpu, masked, [q, k, v, keep], expected, on_tensor_cores=queries > 4)


@pytest.mark.parametrize("dtype", ["float32", "bfloat16"])
def test_a_fully_masked_row_gives_zeros(gpu, dtype):
    ones, v = np.ones((2, 2), dtype), np.array([[1, 2], [3, 4]], dtype)
    arrays = [ones, ones, v, np.array([[True, True], [False, False]])]
    actual, _ = attend(
        gpu, compiled(gpu, lambda *x: F.scaled_dot_product_attention(*x), arrays), *arrays
    )
    assert exact(actual).tolist() == [[2, 3], [0, 0]]


def test_other_layouts_a_bias_and_an_epilogue(gpu):
    def biased(q, k_columns, v_columns, bias):
        heads = q.reshape(-1, 2, 16).transpose(1, 0, 2)
        mixed = F.scaled_dot_product_attention(heads, k_columns.T, v_columns.T, bias)
        return F.relu(mixed).transpose(1, 0, 2).reshape(-1, 48)

    shapes = (33, 32), (16, 72), (24, 72), (2, 1, 72)
    q, k, v, bias = arrays = [sample("bfloat16", *shape) for shape in shapes]
    bias[0, 0, :70] = -3e38
    heads = q.reshape(-1, 2, 16).transpose(1, 0, 2)
    expected = reference(heads, k.T, v.T, lambda dots: dots / 4 + exact(bias)).clip(0)
    check(gpu, biased, arrays, expected.transpose(1, 0, 2).reshape(-1, 48), on_tensor_cores=True)


@pytest.mark.parametrize(("dtype", "width"), [("bfloat16", 64), ("float32", 20), ("float64", 130)])
def test_decoding_reads_the_cache_once(gpu, dtype, width):
    def step(q, keys, values, length):
        end = F.bind_size(length, max=1600)
        return F.scaled_dot_product_attention(q, keys[:, :end], values[:, :end], scale=1)

    q, k, v = operands(1, 1600, width, width, dtype)
    model = build(
        step, *(TensorType(dtype, x.shape, gpu) for x in (q, k, v)), TensorType("int64", [])
    )
    for length, launches in (1, 1), (700, 1), (1555, 2):
        expected = reference(q, k[:, :length], v[:, :length])

        def bound(*placed, length=length):
            return model(*placed, length)

        kernels = check(
            gpu, None, [q, k, v], expected, model=bound, on_tensor_cores=False, launches=launches
        )
        if kernels and length > 1 and dtype == "bfloat16":
            assert kernels[0].sectors < 1.2 * kernels[0].minimum_sectors


@pytest.mark.parametrize(
    ("shape", "has_bias", "wgmma"),
    [((16, 4096, 128), False, "0"), ((16, 4096, 128), False, "1"), ((2, "n", 128), True, "0")],
)
def test_ptxas_spills_nothing(shape, has_bias, wgmma, monkeypatch):
    if not shutil.which("ptxas"):
        pytest.skip("ptxas is not installed")
    monkeypatch.setenv("FERRULE_WGMMA", wgmma)
    shapes = [shape] * 3 + [(shape[1], shape[1])] * has_bias
    types = [TensorType("bfloat16", each) for each in shapes]
    graph = Graph("attend", lambda *x: F.scaled_dot_product_attention(*x, is_causal=True), types)
    ptx = emitted(graph, "sm_90a")
    assert ("wgmma" in ptx, "mma.sync" in ptx) == (wgmma == "1", wgmma == "0")
    assert assembled(ptx, "sm_90a")


@pytest.mark.parametrize("mask", ["bool", "bfloat16", "computed"])
def test_masks_of_narrow_heads_spill_nothing(mask):
    if not shutil.which("ptxas"):
        pytest.skip("ptxas is not installed")

    def attend(q, k, v, stored=None):
        distances = F.abs(F.arange(1000) - F.arange(1000)[:, None]).astype("bfloat16")
        return F.scaled_dot_product_attention(
            q, k, v, distances * -0.1 if stored is None else stored
        )

    types = [TensorType("bfloat16", (8, 12, 1000, 64))] * 3
    if mask != "computed":
        types.append(TensorType(mask, (8, 12, 1000, 1000)))
    assert assembled(emitted(Graph("attend", attend, types), "sm_80"), "sm_80")


def test_heads_that_share_a_cache_of_bytes(gpu):
    def shared(q, k, v):
        return causal_attention(q, k.astype(q.dtype), v.astype(q.dtype))

    q = sample("float16", 2, 3, 40, 80)
    k, v = (small_integers(seed, 2, 1, 70, 80, dtype="int8") for seed in range(2))
    expected = reference(q, k.astype(q.dtype), v.astype(q.dtype), causal)
    check(gpu, shared, [q, k, v], expected, on_tensor_cores=True)


def test_a_prompt_that_follows_a_cache(gpu):
    def step(q, keys, values, position):
        past = F.bind_size(position)
        end = past + q.shape[1]
        F.bound_size(end, max=200)
        mask = F.arange(end) <= F.arange(past, end)[:, None]
        return F.scaled_dot_product_attention(q, keys[:, :end], values[:, :end], mask)

    cache = TensorType("float16", (2, 200, 16), gpu)
    model = build(
        step, TensorType("float16", (2, "n", 16), gpu), cache, cache, TensorType("int64", [])
    )
    for past, count in (0, 9), (63, 65), (130, 70):
        q, k, v = operands(count, 200, dtype="float16")
        shown = np.tri(count, 200, past, dtype=bool)
        expected = reference(q, k, v, lambda dots, shown=shown: np.where(shown, dots / 4, -np.inf))
        k[:, past + count :] = v[:, past + count :] = np.nan

        def bound(*placed, past=past):
            return model(*placed, past)

        check(gpu, None, [q, k, v], expected, model=bound, on_tensor_cores=True)


def test_a_constant_scale_is_not_sent_in_each_call(gpu):
    types = [TensorType("float16", (2, 16), gpu)] * 3
    graph = Graph("attend", lambda *x: F.scaled_dot_product_attention(*x), types)
    assert "graph.transfer" in str(graph)
    assert "kernel.transfer" not in emitted(graph, "sm_80", "kernel")
