"""Each fault is found and explained, and the same kernel without it is not blamed."""

import numpy as np
import pytest
from simulated import Driver, DriverError, fresh_device, kernel

SHARED = ".shared .align 16 .b8 tile[256]; .shared .align 16 .b8 other[256];"
# %r1 is the thread's word of `tile`, and %r2 that of the same lane in the other warp.
WORDS = "mov.u32 %r3, tile; mad.lo.u32 %r1, %t, 4, %r3;"
WORDS += "xor.b32 %r2, %t, 32; mad.lo.u32 %r2, %r2, 4, %r3;"
NEIGHBOUR = "xor.b32 %r2, %t, 1; mad.lo.u32 %r2, %r2, 4, %r3;"
WRITE, READ = "st.shared.u32 [%r1], %t;", "ld.shared.u32 %r4, [%r2];"
FILLED = "st.shared.u32 [%r1], -1; bar.sync 0;"
OWN = "mad.wide.u32 %a, %t, 4, %a;"
LOCAL = ".local .align 4 .b8 own[8];"
FIRST_WARP = "setp.lt.u32 %p1, %t, 32;"

# The body, with `?` for the text that differs; that text when wrong and when right; the finding.
CASES = {
    "global overrun": (
        OWN + "ld.global.u32 %r4, [%a+?];", "4", "0",
        r"ILLEGAL_ADDRESS: .*out-of-bounds read of 4 bytes of global memory at offset 256 of an "
        r"allocation of 256 bytes, in kernel k, block \(0, 0, 0\), thread \(63, 0, 0\)",
    ),
    "global underrun": (
        OWN + "st.u32 [%a+?], %t;", "-4", "0", "out-of-bounds write .* offset -4 of",
    ),
    "global alignment": (
        "ld.global.v4.u32 {%r4, %r5, %r6, %r7}, [%a+?];", "8", "16",
        "MISALIGNED_ADDRESS: .*misaligned read of 16 bytes of global",
    ),
    "null pointer": (
        "mov.u64 %x1, ?; atom.global.add.u32 %r4, [%x1], 1; // %a", "0", "%a",
        "out-of-bounds atomic update .* address 0x0, which is not device memory",
    ),
    "shared address used as a generic one": (
        "?.u64 %x1, tile; st.u32 [%x1], 1;", "mov", "cvta.shared", "out-of-bounds write",
    ),
    "constant memory": (
        "cvta.const.u64 %x1, fixed; ?;", "st.u32 [%x1], %t", "ld.u32 %t, [%x1]",
        "which is constant",
    ),
    "shared overrun into the next variable": (
        "st.shared.u32 [other], 1; st.shared.u32 [%r1+?], %t;", "4", "0",
        "ILLEGAL_ADDRESS: .*out-of-bounds write .* offset 256 of tile, which has 256 bytes",
    ),
    "shared alignment": (
        "st.shared.u64 [tile+?], 1;", "4", "8", "misaligned write of 8 bytes of shared",
    ),
    "local overrun": (LOCAL + "st.local.u32 [own+?], %t;", "8", "4", "out-of-bounds .* local"),
    "parameter overrun": ("ld.param.u32 %r4, [a+?]; // %a", "8", "4", "bounds .* parameters"),
    "uninitialised local": (
        LOCAL + "st.local.u32 [own], %t; ld.local.u32 %r4, [own+?];", "4", "0",
        "LAUNCH_FAILED: .*uninitialised read .* local",
    ),
    "uninitialised shared": (
        "st.shared.? [%r1], %t; ld.shared.u32 %r4, [%r1];", "u16", "u32",
        "uninitialised read of 4 bytes of shared memory at offset 0 of tile",
    ),
    "shared memory left by the block before": (
        "setp.le.u32 %p1, %r0, ?; @%p1 " + WRITE + "ld.shared.u32 %r4, [%r1];", "0", "1",
        r"uninitialised read .* block \(1, 0, 0\)",
    ),
    "read after write": (
        FILLED + WRITE + "?" + READ, "", "bar.sync 0;",
        r"shared-memory race: this write .* follows a read by thread \(32, 0, 0\)",
    ),
    "read after write in a warp": (
        NEIGHBOUR + WRITE + "?" + READ, "", "bar.warp.sync -1;",
        r"race: this read .* follows a write by thread \(1, 0, 0\)",
    ),
    "a warp's barrier does not order warps": (
        FILLED + WRITE + "?" + READ, "bar.warp.sync -1;", "barrier.sync 3;", "race",
    ),
    "a barrier of part of a warp": (
        NEIGHBOUR + WRITE + "and.b32 %r5, %t, 31; setp.lt.u32 %p1, %r5, ?; shl.b32 %r6, -1, ?;"
        "not.b32 %r7, %r6; selp.b32 %r6, %r7, %r6, %p1; bar.warp.sync %r6;" + READ, "3", "4",
        r"race: .* thread \(2, 0, 0\)$",
    ),
    "write after read": (
        FILLED + READ + "?" + WRITE, "", "bar.sync 0;", "race",
    ),
    "write after the reads of many": (
        FILLED + "ld.shared.u32 %r4, [tile]; ? setp.eq.u32 %p1, %t, 0;"
        "@%p1 st.shared.u32 [tile], 5;",
        "bar.warp.sync -1;", "bar.sync 0;", "race: this write .* follows a read",
    ),
    "write after write": ("st.shared.u32 [tile], ?;", "%t", "7", "race: this write .* a write"),
    "bytes of one word": (
        "shr.u32 %r4, %t, ?; add.u32 %r4, %r4, %r3; st.shared.u8 [%r4], %t;", "1", "0", "race",
    ),
    "an atomic and a plain read": (
        FILLED + "red.shared.add.u32 [tile], 1; ?;", "ld.shared.u32 %r4, [tile]",
        "atom.shared.max.u32 %r4, [tile], 0", "race",
    ),
    "a producer that only arrives": (
        FILLED + FIRST_WARP + "@%p1 bra P; bar.sync 1, 64;" + READ + "ret; P: ?",
        "bar.arrive 1, 64;" + WRITE, WRITE + "bar.arrive 1, 64;", "race",
    ),
    "a barrier that some skip": (
        "setp.lt.u32 %p1, %t, ?; @%p1 bar.sync 0;", "48", "64",
        r"divergent barrier: 48 of 64 threads wait here, and thread \(48, 0, 0\) has exited",
    ),
    "a barrier in each arm": (
        FIRST_WARP + "@%p1 bra A; ?.sync 0; ret; A: ?.sync 0;", "bar", "barrier",
        "divergent barrier: .* waits at another one",
    ),
    "two barriers": (
        FIRST_WARP + "selp.u32 %r4, 0, ?, %p1; bar.sync %r4;", "1", "0", "waits somewhere else",
    ),
    "a shuffle that some skip": (
        "setp.lt.u32 %p1, %t, 16; @%p1 shfl.sync.bfly.b32 %r4, %t, 1, 31, ?; bar.sync 0;",
        "-1", "0xffff", "divergent warp",
    ),
    "a lane outside its mask": (
        "vote.sync.any.pred %p1, %p2, ?;", "0xffff", "-1", r"member mask .* thread \(16, 0, 0\)",
    ),
    "trap": ("setp.eq.u32 %p1, %i, ?; @%p1 trap;", "70", "128", r"trap.*\(1, 0, 0\), thread \(6,"),
    "endless recursion": ("call ?;", "endless", "brief", "HARDWARE_STACK_ERROR: .*stack overflow"),
}  # fmt: skip
DECLARATIONS = SHARED + ".const .u32 fixed; .func endless { call endless; } .func brief { ret; }"


@pytest.mark.parametrize("name", CASES)
def test_finding(name):
    body, wrong, right, finding = CASES[name]

    def run(text):
        ptx = kernel(WORDS + body.replace("?", text), DECLARATIONS)
        fresh_device().run(ptx, np.zeros(64, "u4"), grid=2, block=64)

    run(right)
    with pytest.raises(DriverError, match=finding):
        run(wrong)


def test_a_finding_names_the_source_lines_and_sticks():
    gpu = fresh_device()
    body = f"{WORDS}{NEIGHBOUR}\n.loc 1 7 3\n{WRITE}\n.loc 1 9 5\n{READ}"
    ptx = kernel(body, SHARED) + '.file 1 "caf%C3%A9/net.py"'
    finding = r"LAUNCH_FAILED: café/net.py:9:5: shared-memory race: .* at café/net.py:7:3 with no"
    with pytest.raises(DriverError, match=finding):
        gpu.run(ptx)
    with pytest.raises(DriverError, match=finding):
        gpu.get("cuMemAlloc_v2", 4)


def test_copies_carry_what_was_never_written():
    gpu = fresh_device()
    first, second = gpu.get("cuMemAlloc_v2", 256), gpu.get("cuMemAlloc_v2", 256)
    gpu.cuMemsetD8_v2(first + 4, 1, 100)
    gpu.cuMemcpyDtoD_v2(second, first + 4, 252)
    ptx = kernel(OWN + "ld.global.u32 %r1, [%a];")
    gpu.run(ptx, second, block=25)
    with pytest.raises(DriverError, match=r"uninitialised read of 4 bytes .* offset 100 of"):
        gpu.run(ptx, second, block=26)


def test_pointers_that_a_kernel_cannot_use():
    ptx, host = kernel("st.global.u32 [%a], 1;"), np.zeros(4, "u4")
    with pytest.raises(DriverError, match="which is not device memory"):
        fresh_device().run(ptx, host.ctypes.data)

    gpu = fresh_device()
    gpu.cuMemFree_v2(freed := gpu.upload(host))
    gpu.upload(host)
    with pytest.raises(DriverError, match="offset 0 of a freed allocation of 16 bytes"):
        gpu.run(ptx, freed)

    gpu = Driver("sm_90,sm_90")
    gpu.enter(1)
    elsewhere = gpu.upload(host)
    gpu.enter(0)
    with pytest.raises(DriverError, match="which is on another device"):
        gpu.run(ptx, elsewhere)


def test_an_endless_kernel_times_out():
    gpu = Driver("sm_90", FERRULE_SIM_TIMEOUT="10K")
    gpu.enter()
    with pytest.raises(DriverError, match=r"LAUNCH_TIMEOUT: .*after 10240 instructions"):
        gpu.run(kernel("L: bra L;"))
