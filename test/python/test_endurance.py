"""Long and rough use. FERRULE_TEST_LONG=1, which `tools/dev soak` sets, gives the full lengths."""

import contextlib
import ctypes
import gc
import os
import random
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from ferrule.driver import Buffer
from ferrule.engine import InferenceSession
from ferrule.graph import Graph, TensorType
from harness import assert_same, build, call, f32, floats, run, script

pytestmark = pytest.mark.cpu_only
IS_LONG = bool(os.environ.get("FERRULE_TEST_LONG"))
TOOLS = Path(ferrule.__file__).parents[2] / "bin"


def test_eight_threads_compile_and_run_at_once():
    shared, barrier = build(lambda x: x @ x, f32("n", "n")), threading.Barrier(8, timeout=120)

    def work(number):
        barrier.wait()
        for step in range(25 if IS_LONG else 2):
            x = np.full((100 + step, 100 + step), number, np.float32)
            own = build(lambda x, step=step: F.sum(x * number + step, axis=1), f32("n", "m"))
            for _ in range(10):
                assert_same(call(shared, x)[0], x * number * len(x))
                assert_same(call(own, x)[0], (x[0] * number + step) * len(x))

    with ThreadPoolExecutor(8) as pool:
        list(pool.map(work, range(8)))


class HeapTotals(ctypes.Structure):
    """glibc's mallinfo2."""

    _fields_ = [("counts", ctypes.c_size_t * 10)]


def holdings():
    """Bytes from malloc, Python's own blocks, mappings of models, and descriptors."""
    gc.collect()
    read = getattr(ctypes.CDLL(None), "mallinfo2", None) or pytest.skip("needs glibc 2.33")
    read.restype = HeapTotals
    counts = read().counts
    models = Path("/proc/self/maps").read_bytes().count(b"ferrule-model")
    descriptors = len(os.listdir("/proc/self/fd"))
    return np.array([counts[4] + counts[7], sys.getallocatedblocks(), models, descriptors])


def assert_flat(work, count, most_bytes):
    for step in range(count // 4):
        work(step)
    before = holdings()
    for step in range(count):
        work(step)
    grown = holdings() - before
    print(f"after {count} more: {grown} bytes, blocks, mappings and descriptors")
    assert (grown <= [most_bytes, 100, 0, 0]).all(), grown


def test_calls_keep_memory_flat():
    model = build(lambda x, i: F.softmax(x)[i], f32("n"), TensorType("int64", []))
    x = floats([1, 2, 3])

    def work(step):
        with contextlib.suppress(ferrule.BoundsError):
            model(x[::-1] if step % 3 else x, 0 if step % 10 else 3)[0].to_numpy()

    assert_flat(work, 1_000_000 if IS_LONG else 30_000, 16 << 10)


def test_compiling_and_dropping_keeps_memory_flat():
    def work(step):
        weights = np.full(1000, step, np.float32)
        assert run(lambda x: x * weights + step, floats([1]))[0][0] == 2 * step

    assert_flat(work, 2000 if IS_LONG else 40, 128 << 10)


def test_a_failed_allocation_is_an_error_and_the_next_call_works():
    printed = script("""
        import resource, numpy as np, ferrule, ferrule.functional as F
        result = ferrule.jit(lambda x: x[:, None] * x)
        temporary = ferrule.jit(lambda x: F.sort((x[:, None] * x).reshape([-1]))[-1])
        for function in (result, temporary):
            function(np.ones(2, "f")), function(np.ones(3, "f"))
        used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
        resource.setrlimit(resource.RLIMIT_AS, (used + 2**28, resource.RLIM_INFINITY))
        for function in (result, temporary):
            for size in (2**14, 2**22):
                try:
                    function(np.ones(size, "f"))
                except ferrule.OutOfMemoryError as error:
                    after = np.asarray(function(np.full(4, 3, "f")))
                    print("out of memory" in str(error), after.max())
    """)
    assert printed.split() == ["True", "9.0"] * 4


SAVE_FOR_EVER = """
import sys
from ferrule.engine import InferenceSession
model = InferenceSession().load(sys.argv[1])
print(flush=True)
while True:
    model.save(sys.argv[1])
"""


def test_a_kill_while_saving_leaves_a_whole_file(tmp_path):
    weights, path = np.arange(2**21, dtype=np.float32), tmp_path / "model.fer"
    build(lambda i: F.take(weights, i), TensorType("int64", [])).save(path)
    for number in range(20 if IS_LONG else 2):
        command = [sys.executable, "-c", SAVE_FOR_EVER, path]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as saver:
            saver.stdout.readline()
            time.sleep(0.003 * (number + 1))
            saver.kill()
        assert saver.returncode == -signal.SIGKILL
        assert InferenceSession().load(path)(-1)[0].item() == weights[-1]


def test_a_tool_that_dies_in_mid_write_leaves_the_old_file(tmp_path):
    weights = {"w": np.ones(2**16, np.float32)}
    with Graph("g", input_types=[]) as graph:
        graph.output(graph.add_weight("w", f32(2**16)) + 1)
    InferenceSession().load(graph, weights=weights).save(tmp_path / "model.fer")
    (tmp_path / "old").write_text("old")
    (tmp_path / "link").symlink_to("old")
    limits = f"ulimit -c 0 && ulimit -f 64 && exec '{TOOLS}/ferrule-run' model.fer --output link"
    assert subprocess.run(["sh", "-c", limits], cwd=tmp_path).returncode == -signal.SIGXFSZ
    assert (tmp_path / "link").read_text() == "old"
    with contextlib.suppress(OSError):  # not every file system has files without a name
        os.close(os.open(tmp_path, os.O_TMPFILE | os.O_WRONLY))
        assert sorted(os.listdir(tmp_path)) == ["link", "model.fer", "old"]


def irregular_chain(xp, x, length, steps):
    """Nothing repeats, so nothing is rolled into a loop."""
    rng = random.Random(0)
    for _ in range(length):
        x = rng.choice(steps)(xp, x)
    return x


VIEWS_AND_ARITHMETIC = [
    lambda xp, x: x + 3,
    lambda xp, x: x * 5,
    lambda xp, x: x ^ 77,
    lambda xp, x: x.T,
    lambda xp, x: xp.flip(x, 0),
]


def test_a_long_chain_overflows_no_stack(tmp_path):
    length, x = 100_000 if IS_LONG else 5000, np.arange(16, dtype=np.int32).reshape(4, 4)
    types = [TensorType("int32", x.shape)]
    graph = Graph("g", lambda x: irregular_chain(F, x, length, VIEWS_AND_ARITHMETIC), types)
    (tmp_path / "g.mlir").write_text(str(graph))

    def with_a_small_stack():
        resource.setrlimit(resource.RLIMIT_STACK, (256 << 10, 256 << 10))

    command = [TOOLS / "ferrule-compile", "g.mlir", "-o", "g.fer"]
    subprocess.run(command, cwd=tmp_path, preexec_fn=with_a_small_stack, check=True)
    model = InferenceSession().load(tmp_path / "g.fer")
    assert_same(call(model, x)[0], irregular_chain(np, x, length, VIEWS_AND_ARITHMETIC))


def test_a_host_function_that_is_cut_into_pieces(device, tmp_path):
    first = np.arange(25).reshape(5, 5)
    steps = [lambda xp, x: x @ x + 1, lambda xp, x: x - xp.sum(x, axis=0)]
    steps += [lambda xp, x: xp.cumsum(x, axis=1), lambda xp, x: x.T * 3]

    def program(xp, x):
        return xp.take(irregular_chain(xp, x, 800, steps) + x, x[0], axis=0)

    model = build(lambda x: program(F, x), TensorType("int64", ["n", "n"], device))
    model.save(tmp_path / "model.fer")
    assert b"piece." in (tmp_path / "model.fer").read_bytes()
    assert_same(call(model, Buffer(first, device))[0], program(np, first))
    with pytest.raises(ferrule.BoundsError, match="test_endurance"):
        call(model, Buffer(first + 1, device))


@pytest.mark.skipif(not IS_LONG, reason="it takes half a minute")
def test_a_runaway_loop_is_refused():
    with pytest.raises(ferrule.UnsupportedError, match="at most 2000000 ops"):
        Graph("g", lambda x: irregular_chain(F, x, 10**9, [lambda xp, x: -x]), [f32()])
