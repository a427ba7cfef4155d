"""Tensor cores and asynchronous copies, in forms that Triton does not emit, and without it."""

import numpy as np
import pytest
from simulated import INPUTS, DriverError, encode_tensor_map, fresh_device, kernel


def small_integers(*shape):
    return np.random.default_rng(0).integers(-4, 5, shape).astype("f2")


def source(name, changes):
    text = (INPUTS / f"{name}.ptx").read_text()
    for old, new in changes:
        assert old in text
        text = text.replace(old, new)
    return text


def run_pipeline(*changes):
    tiles = small_integers(4, 72, 16)
    squares = tiles.reshape(4, 9, 8, 2, 8).transpose(0, 1, 3, 2, 4)
    memory = np.concatenate([squares.ravel().view("f4"), np.zeros(64 * 8, "f4")])
    fresh_device().run(source("pipeline", changes), memory, grid=2, block=160)
    want = -np.einsum("smk,snk->mn", tiles[:, :64], tiles[:, 64:])
    np.testing.assert_array_equal(memory[-64 * 8 :].reshape(64, 8), want)


def run_fragments(*changes):
    matrix = small_integers(16, 16)
    memory = np.concatenate([matrix.ravel(), np.zeros(16 * 8, "f2")])
    fresh_device().run(source("fragments", changes), memory)
    matrix[-1, -3:] = 0
    np.testing.assert_array_equal(memory[256:].reshape(16, 8), matrix @ matrix[:, :8])


@pytest.mark.parametrize("run", [run_pipeline, run_fragments])
def test_results(run):
    run()


def test_one_thread_can_release_a_stage_for_its_warpgroup():
    arrive = "mbarrier.arrive.shared"
    run_pipeline(("], 128;", "], 1;"), (arrive, f"setp.eq.u32 %p, %t, 0; @%p {arrive}"))


@pytest.mark.parametrize(
    ("run", "change", "finding"),
    [
        (run_pipeline, ("bar.sync 0;", ""), "race: this read .* of (empty|full)"),
        (run_pipeline, ("@!%p bra FULL;", ""), "(race|missing wait): this read"),
        (run_pipeline, ("@!%p bra EMPTY;", ""), "race: this write .* by the copy engine"),
        (run_pipeline, ("wgmma.wait_group.sync.aligned 0;", ""), "follows an asynchronous read"),
        (
            run_pipeline,
            ("[%full], 2304;", "[%full], 2320;"),
            "deadlock: .* 0 arrivals and 16 bytes",
        ),
        (
            run_pipeline,
            ("wgmma.fence", "setp.ge.u32 %p, %t, 96; @%p ret; wgmma.fence"),
            "warp 3 never",
        ),
        (run_pipeline, ("wgmma.commit", "neg.f32 %r, %sum1; wgmma.commit"), "uses the accumulator"),
        (
            run_pipeline,
            ("%right, %left, 128;", "%right, %left, 136;"),
            "race|uninitialised|missing wait",
        ),
        (run_fragments, ("cp.async.mbarrier.arrive.shared.b64 [arrived];", ""), "missing wait"),
        (run_fragments, ("fence.proxy.async;", ""), "missing fence"),
        (run_fragments, ("wait_group.read 0", "wait_group.read 1"), "the block ends while"),
        (run_fragments, ("  movmatrix", "setp.lt.u32 %p, %t, 9; @%p movmatrix"), "divergent warp"),
    ],
)
def test_findings(run, change, finding):
    with pytest.raises(DriverError, match=finding):
        run(change)


def fetch_box(array, box, start, swizzle=0):
    """Copies a box into shared memory through a tensor map, and returns it as it lies there."""
    gpu, out = fresh_device(), np.zeros(box, array.dtype)
    tensor_map = encode_tensor_map(gpu, gpu.upload(array), array, box, swizzle)
    coordinates = ", ".join(map(str, start[::-1]))
    body = f"""
        mbarrier.init.shared.b64 [full], 1;
        mbarrier.arrive.expect_tx.shared.b64 _, [full], {out.nbytes};
        cp.async.bulk.tensor.{len(box)}d.shared::cluster.global.mbarrier::complete_tx::bytes
            [tile], [%a, {{{coordinates}}}], [full];
        WAIT: mbarrier.try_wait.parity.shared.b64 %p1, [full], 0; @!%p1 bra WAIT;
        cp.async.bulk.global.shared::cta.bulk_group [%b], [tile], {out.nbytes};
        cp.async.bulk.commit_group; cp.async.bulk.wait_group 0;
    """
    declarations = f".shared .align 1024 .b8 tile[{out.nbytes}]; .shared .b64 full;"
    gpu.run(kernel(body, declarations), np.frombuffer(bytearray(tensor_map), "u1"), out, block=1)
    return out


def test_a_box_is_zero_outside_its_tensor():
    array = np.arange(1, 1 + 3 * 5 * 8, dtype="u4").reshape(3, 5, 8)
    got = fetch_box(array, (2, 4, 16), (2, -1, -4))
    np.testing.assert_array_equal(got, np.pad(array, 4)[6:8, 3:7, :])
    with pytest.raises(DriverError, match="must start at a multiple of 16 bytes"):
        fetch_box(array, (2, 4, 16), (0, 0, 1))


def test_tensor_maps_are_checked():
    with pytest.raises(DriverError, match="stride of axis 1 must be a multiple of 16"):
        fetch_box(np.zeros((4, 6), "u4"), (4, 4), (0, 0))
    with pytest.raises(DriverError, match=r"has 64 bytes: .* fit the swizzle"):
        fetch_box(np.zeros((4, 16), "u4"), (4, 16), (0, 0), swizzle=1)
