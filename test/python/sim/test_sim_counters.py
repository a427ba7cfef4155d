import json
import sys

import numpy as np
import pytest
from simulated import Driver, fresh_device, kernel, run_tool

REGISTERS = {1: "u8 %h1", 4: "u32 %r4", 8: "u64 %x4", 16: "v2.u64 {%x4, %x5}"}


def count(body, declarations="", **geometry):
    gpu = fresh_device()
    gpu.run(kernel(body, declarations), np.zeros(8192, "u1"), **geometry)
    return gpu.counters()["k"]


@pytest.mark.parametrize(
    ("size", "stride", "start", "sectors", "ideal"),
    [(4, 4, 0, 4, 4), (4, 4, 4, 5, 4), (4, 128, 0, 32, 4), (4, 0, 0, 1, 1), (16, 16, 0, 16, 16),
     (1, 2, 0, 2, 1), (8, -8, 248, 8, 8)],
)  # fmt: skip
def test_sectors(size, stride, start, sectors, ideal):
    got = count(f"mad.wide.s32 %a, %t, {stride}, %a; ld.global.{REGISTERS[size]}, [%a+{start}];")
    assert (got["sectors"], got["ideal_sectors"], got["minimum_sectors"]) == (sectors, ideal, ideal)


def test_the_minimum_counts_a_byte_once_in_each_direction():
    got = count("mad.wide.u32 %a, %t, 4, %a; ld.u32 %r4, [%a]; st.u32 [%a], %r4;", grid=3)
    assert (got["global_loads"], got["global_stores"]) == (3, 3)
    assert (got["sectors"], got["ideal_sectors"], got["minimum_sectors"]) == (24, 24, 8)


@pytest.mark.parametrize(
    ("size", "stride", "conflicts"),
    [(4, 4, 0), (4, 8, 1), (4, 128, 31), (4, 132, 0), (4, 0, 0), (1, 1, 0), (8, 8, 0), (8, 16, 2),
     (16, 16, 0), (16, 128, 28), (16, 144, 0)],
)  # fmt: skip
def test_bank_conflicts(size, stride, conflicts):
    suffix, value = REGISTERS[size].split(" ", 1)
    body = (
        f"mov.u32 %r1, tile; mad.lo.u32 %r1, %t, {stride}, %r1; st.shared.{suffix} [%r1], {value};"
    )
    got = count(body, ".shared .align 16 .b8 tile[8192];")
    assert (got["shared_accesses"], got["bank_conflicts"]) == (1, conflicts)


def test_a_warp_reconverges_after_code_that_was_moved_to_the_end():
    got = count(
        "setp.lt.u32 %p1, %t, 8; @%p1 bra RARE;"
        "JOIN: mad.wide.u32 %a, %t, 4, %a; ld.global.u32 %r4, [%a]; ret;"
        "RARE: add.u32 %r1, %r1, 1; setp.le.u32 %p1, %r1, %t; @%p1 bra RARE; bra JOIN;"
    )
    assert got["global_loads"] == 1
    prologue, loops = 5, sum(range(1, 9))
    assert got["warp_instructions"] == prologue + 5 + 3 * 8 + 1
    assert got["thread_instructions"] == 32 * (prologue + 5) + 3 * loops + 8


def test_the_log_has_a_line_for_each_launch(tmp_path):
    gpu = Driver("sm_90", FERRULE_SIM_COUNTERS=str(tmp_path / "log"))
    gpu.enter()
    gpu.run(kernel(""), grid=(2, 3), block=40)
    gpu.run(kernel(""))
    first, second = map(json.loads, (tmp_path / "log").read_text().splitlines())
    assert (first["kernel"], first["grid"], first["block"]) == ("k", [2, 3, 1], [40, 1, 1])
    assert first["thread_instructions"] == 6 * 40 * 5
    total = gpu.counters()["k"]
    assert (total["launches"], total["warp_instructions"]) == (2, 60 + second["warp_instructions"])


def test_counting_from_python():
    script = """if True:
        import numpy as np, ferrule.simulator
        from ferrule.driver import Accelerator, Buffer
        double = ferrule.jit(lambda x: x + x)
        x = Buffer(np.ones(4096, "f4"), Accelerator())
        double(x)
        with ferrule.simulator.count() as kernels:
            double(x), double(x)
        print([(k.launches, k.minimum_sectors) for k in kernels])
    """
    assert (
        run_tool("env", "CUDA_VISIBLE_DEVICES=0", "FERRULE_SIM=sm_86", sys.executable, "-c", script)
        == "[(2, 2048)]\n"
    )
    with pytest.raises(AssertionError, match="DeviceError: only a simulated GPU has counters"):
        script = "import ferrule.simulator\nwith ferrule.simulator.count(): pass"
        run_tool("env", "FERRULE_SIM=", sys.executable, "-c", script)
