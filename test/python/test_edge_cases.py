"""Mistakes that tensor compilers commonly make. Every value is a run-time input."""

import gc

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from ferrule.driver import CPU, Buffer
from ferrule.engine import InferenceSession
from ferrule.graph import BufferType, Graph, TensorType
from harness import (
    assert_same,
    bfloat16,
    build,
    call,
    compiles,
    exact,
    f32,
    floats,
    run,
    script,
)


@pytest.mark.parametrize("symbolic", [False, True])
def test_slice_bounds_beyond_32_bits_are_clamped(symbolic, fusion):
    def slices(x):
        return x[2 : 2**63 - 1], x[-(2**63) : 2], x[4 : -(2**63) : -1], x[2**32 :], x[: 2**100]

    x = np.arange(6, dtype=np.float32)
    results = run(slices, x, symbolic=symbolic, fusion=fusion)
    for actual, expected in zip(results, slices(x), strict=True):
        assert_same(actual, expected)


def test_indices_of_mixed_widths_are_widened(fusion):
    table = np.arange(20000, dtype=np.int32).reshape(2000, 10)
    indices = np.array(3, np.int8), np.array(1500, np.int32), np.array(1500, np.int64)
    results = run(lambda t, j, a, b: (t[1500, j], t[a, j], t[b, j]), table, *indices, fusion=fusion)
    assert [each.item() for each in results] == [15003] * 3


@pytest.mark.parametrize("dtype", ["int32", "int64"])
def test_integer_division_floors(dtype, fusion):
    a, b = np.array([-7, 7, -7, 7], dtype), np.array([2, -2, -2, 2], dtype)
    results = run(lambda a, b: (a // b, a % b, F.trunc_divide(a, b)), a, b, fusion=fusion)
    assert [each.tolist() for each in results] == [[-4, -4, 3, 3], [1, -1, -1, 1], [-3, -3, 3, 3]]


def test_unsigned_values_survive_casts(fusion):
    x = np.array([1, 127, 128, 200, 255], np.uint8)
    results = run(lambda x: [x.astype(t) for t in ("float32", "int32", "int64")], x, fusion=fusion)
    assert [each.tolist() for each in results] == [x.tolist()] * 3


def test_an_empty_batch_then_a_full_one(fusion):
    model = build(lambda x, w: F.relu(x @ w), f32("n", 4), f32(4, 3), fusion=fusion)
    for rows in (0, 5, 0):
        (y,) = call(model, np.ones((rows, 4), np.float32), np.ones((4, 3), np.float32))
        assert_same(y, np.full((rows, 3), 4, np.float32))


def test_batches_beyond_16_bits(fusion):
    model = build(F.matmul, f32("b", 2, 2), f32("b", 2, 2), fusion=fusion)
    for batch in (65535, 65536, 70000):
        a = np.arange(batch, dtype=np.float32).repeat(4).reshape(batch, 2, 2)
        assert_same(call(model, a, np.ones_like(a))[0], 2 * a)


def test_half_floats_accumulate_in_float32(fusion):
    def totals(ones, twos):
        return ones.sum(), ones.mean(), twos.mean(), ones @ ones, ones.cumsum()[-1]

    results = run(totals, np.ones(4096, bfloat16), np.full(100_000, 2, np.float16), fusion=fusion)
    assert [float(each) for each in results] == [4096, 1, 2, 4096, 4096]


def test_a_fused_kernel_keeps_float32_intermediates(fusion):
    x, z = np.array([1.0078125], bfloat16), np.array([-1.015625], bfloat16)
    (y,) = run(lambda x, z: x * x + z, x, z, fusion=fusion)
    # Unfused, the product is stored, and so rounded.
    assert float(y[0]) == (2**-14 if fusion else 0)


def test_an_explicit_cast_always_rounds(fusion):
    x = floats([1.00390625, 1.01171875])
    (y,) = run(lambda x: x.astype("bfloat16").astype("float32"), x, fusion=fusion)
    assert y.tolist() == [1.0, 1.015625]


def test_a_fully_masked_attention_row_gives_zeros(fusion):
    ones, v = np.ones((2, 2), np.float32), floats([[1, 2], [3, 4]])
    keep = np.array([[True, True], [False, False]])
    for mask in (keep, np.where(keep, 0, -np.inf).astype(np.float32)):
        (y,) = run(F.scaled_dot_product_attention, ones, ones, v, mask, fusion=fusion)
        assert y.tolist() == [[2, 3], [0, 0]]


def test_softmax_of_only_minus_infinity_is_nan(fusion):
    (y,) = run(F.softmax, floats([[-np.inf] * 3, [-np.inf, 0, 0]]), fusion=fusion)
    assert_same(y, floats([[np.nan] * 3, [0, 0.5, 0.5]]))


@pytest.mark.parametrize("dtype", ["float32", "bfloat16", "float16"])
def test_gelu_and_tanh_far_from_zero(dtype, fusion):
    x, y = np.array([-100, -14, 12, 100], dtype), np.array([-np.inf, -100, 100, np.inf], dtype)
    gelu, tanh = run(lambda x, y: (F.gelu(x, approximate="tanh"), F.tanh(y)), x, y, fusion=fusion)
    assert exact(gelu).tolist() == [0, 0, 12, 100]
    assert np.signbit(exact(gelu)).tolist() == [True, True, False, False]
    assert exact(tanh).tolist() == [-1, -1, 1, 1]


def test_the_first_nan_wins_max_and_argmax(fusion):
    model = build(lambda x: (x.max(), x.min(), x.argmax(), x.argmin()), f32("n"), fusion=fusion)
    cases = [(floats([2, np.nan, 9, np.nan]), 1)]
    cases += [(np.full(length, np.nan, np.float32), 0) for length in (3, 1_000_003)]
    for first in (17, 500_001, 1_000_002):
        row = np.arange(1_000_003, dtype=np.float32)
        row[first::4099] = np.nan
        cases.append((row, first))
    for row, first in cases:
        highest, lowest, *positions = call(model, row)
        assert np.isnan([highest, lowest]).all()
        assert positions == [first, first]


def test_strided_inputs_at_every_entry_point(fusion):
    x, expected = np.arange(6, dtype=np.float32).reshape(2, 3).T, [[1, 4], [2, 5], [3, 6]]
    model = build(lambda x: x + 1, f32(3, 2), fusion=fusion)
    existing = Buffer.zeros((3, 2), "float32")
    existing.inplace_copy_from(x)
    for source in (x, Buffer.from_numpy(x).to(CPU()), Buffer(x, CPU()), existing):
        assert call(model, source)[0].tolist() == expected
    assert ferrule.jit(lambda x: x + 1, fusion=fusion)(x).tolist() == expected
    assert F.add(x, 1).tolist() == expected
    assert run(lambda one: one + x, floats(1), fusion=fusion)[0].tolist() == expected


def test_misaligned_inputs(fusion):
    base = np.arange(1030, dtype=np.float32)
    odd = np.frombuffer(b"\0" + base.tobytes(), np.float32, 1024, offset=1)
    model = build(lambda x: x * 2, f32(1024), fusion=fusion)
    for x in (base[:1024], base[1:1025], odd):
        assert_same(call(model, x)[0], x * 2)


def test_read_only_inputs_are_read_and_never_written(fusion, tmp_path):
    def increment(x):
        x += 1

    floats([1, 2, 3]).tofile(tmp_path / "x")
    pure = build(lambda x: x + 1, f32(3), fusion=fusion)
    mutating = build(increment, BufferType("float32", [3]), fusion=fusion)
    mapped = np.memmap(tmp_path / "x", np.float32, "r")
    for x in (np.frombuffer(mapped.tobytes(), np.float32), mapped):
        assert call(pure, x)[0].tolist() == [2, 3, 4]
        with pytest.raises(ferrule.Error, match="read-only"):
            mutating.execute(x)
        with pytest.raises(ferrule.Error, match="read-only"):
            pure.execute(floats([0, 0, 0]), out=[x])
        assert x.tolist() == [1, 2, 3]


@pytest.mark.parametrize("length", [6, 1_000_000])
def test_an_update_in_place_may_read_other_positions(length, fusion):
    def update(x, y):
        x += F.flip(x)
        y[...] = F.flip(y)

    original = np.arange(length, dtype=np.float32)
    x, y, z = original.copy(), original.copy(), original.copy()
    build(update, *[BufferType("float32", [length])] * 2, fusion=fusion).execute(x, y)
    with pytest.raises(ferrule.ArgumentError, match="overlap"):
        build(F.flip, f32(length), fusion=fusion).execute(z, out=[z])
    assert_same(x, np.full(length, length - 1, np.float32))
    assert_same(y, original[::-1])
    assert_same(z, original)


def test_new_lengths_do_not_recompile(fusion):
    with compiles(1):
        model = build(lambda x: F.full((x.shape[0],) * 2, -65504.0), f32("L"), fusion=fusion)
        for length in (3, 4, 5, 300):
            (y,) = call(model, np.zeros(length, np.float32))
            assert_same(y, np.full((length, length), -65504, np.float32))


def test_an_index_out_of_range_is_an_error(fusion):
    x = floats([10, 20, 30])
    model = build(lambda x, i: x[i], f32(3), TensorType("int64", ["n"]), fusion=fusion)
    for bad in (3, -4, 2**32, -(2**63)):
        with pytest.raises(ferrule.BoundsError, match=rf"test_edge_cases.py.* {bad}\b.* 3\b"):
            model.execute(x, np.array([0, bad]))
        assert call(model, x, np.array([0, -1, -3]))[0].tolist() == [10, 30, 10]


def test_a_huge_unsigned_index_does_not_count_from_the_end(fusion):
    with pytest.raises(ferrule.BoundsError, match=str(2**64 - 1)):
        run(lambda x, i: x[i], floats([1, 2]), np.array([2**64 - 1], np.uint64), fusion=fusion)


def test_scattering_out_of_range_is_an_error(fusion):
    with pytest.raises(ferrule.BoundsError, match=r"\b5\b.*\b2\b"):
        run(lambda x, i: F.scatter(x, i, 0), floats([1, 2]), np.array([5]), fusion=fusion)


def test_a_forked_child_can_run_a_threaded_model(fusion):
    source = f"""
        import os, signal, numpy as np, ferrule
        square = ferrule.jit(lambda x: x @ x + 1, fusion={fusion})
        x = np.ones((512, 512), np.float32)
        works = lambda: bool((np.asarray(square(x)) == 513).all())
        print(works(), flush=True)
        child = os.fork()
        if child == 0:
            signal.alarm(60)
            print(works(), ferrule.jit(lambda x: (x + 1).sum())(x).item() == 2**19, flush=True)
            raise SystemExit
        print(os.waitpid(child, 0)[1], works())
    """
    assert script(source).split() == ["True", "True", "True", "0", "True"]


def test_a_buffer_outlives_every_other_object(fusion):
    device = CPU()
    session = InferenceSession(devices=[device])
    model = session.load(Graph("ones", lambda: F.ones(1000)), fusion=fusion)
    (result,), copied = model.execute(), Buffer(np.ones(1000, np.float32), device)
    del device, session, model
    gc.collect()
    assert result.to_numpy().tolist() == copied.to_numpy().tolist() == [1] * 1000


def test_a_script_exits_cleanly_with_objects_alive():
    source = """
        import numpy as np
        from ferrule import driver, graph, nn
        layer = nn.Linear(256, 256)
        compiled = layer.compile(graph.TensorType("float32", (256, 256)))
        result = compiled(np.ones((256, 256), np.float32))
        shared = np.from_dlpack(result)
        capsule = driver.Buffer.from_numpy(shared).__dlpack__()
        unfinished = graph.Graph("open", input_types=[result.type]).__enter__()
        print(shared.shape)
    """
    assert script(source) == "(256, 256)\n"
