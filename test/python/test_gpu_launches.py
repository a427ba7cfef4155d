"""What a repeated call asks of the driver, and calls on a stream that is being captured."""

import ctypes
import gc
import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import pytest

import ferrule
import ferrule.functional as F
from devices import settings_for
from ferrule import simulator
from ferrule.driver import CPU, Buffer
from ferrule.tensor import default_device, default_dtype
from harness import assert_near, build, floats, python, sample
from test_gpt2 import gpt2, numpy_logits, small_model
from test_gpu_buffers import Foreign
from test_gpu_models import on

GLOBAL_MODE, NON_BLOCKING = 0, 1


class Driver:
    """Another library in this process, as PyTorch is."""

    def __init__(self):
        self.library = ctypes.CDLL("libferrule-sim.so", mode=os.RTLD_NOLOAD)
        self.library.fr_sim_finding.restype = ctypes.c_char_p

    def call(self, name, *arguments):
        words = [ctypes.c_void_p(x) if isinstance(x, int) else x for x in arguments]
        assert not self.library[name](*words), self.library.fr_sim_finding()

    def get(self, name, *arguments):
        self.call(name, ctypes.byref(result := ctypes.c_void_p()), *arguments)
        return result.value

    def new_stream(self):
        return self.get("cuStreamCreate", NON_BLOCKING)

    @contextmanager
    def capture(self, stream):
        """Gives a function that replays the block, once that has ended."""

        def replay():
            self.call("cuGraphLaunch", self.get("cuGraphInstantiateWithFlags", graph, 0), stream)
            self.call("cuStreamSynchronize", stream)

        self.call("cuStreamBeginCapture_v2", stream, GLOBAL_MODE)
        try:
            yield replay
        finally:
            self.call("cuStreamEndCapture", stream, ctypes.byref(graph := ctypes.c_void_p()))


@pytest.fixture
def driver(gpu):
    if not gpu.is_simulated:
        pytest.skip("only the simulator counts calls")
    gc.collect()  # a model that goes would wait for the GPU
    other = Driver()
    other.call("cuCtxSetCurrent", other.get("cuDevicePrimaryCtxRetain", 0))
    yield other
    other.call("cuCtxSetCurrent", 0)


def work_in(calls):
    """Without the calls that only read or set the thread's state."""
    free = ("cuCtxP", "cuThread", "cuPointer", "cuStreamIsCapturing")
    return {name: count for name, count in calls.items() if not name.startswith(free)}


def chain(xp, x):
    """Three launches or more, with temporaries between."""
    y = x - xp.sum(x, axis=0, keepdims=True)
    y = y - xp.max(y, axis=1, keepdims=True)
    return y - xp.min(y, axis=0, keepdims=True)


def chain_model(gpu):
    return build(lambda x: chain(F, x), on(gpu, "n", 8))


def check_chain(result, x):
    assert_near(np.asarray(result), chain(np, x), "float32", scale=100)


def test_a_repeated_call_is_one_graph_launch(gpu, driver):
    model, x = chain_model(gpu), sample("float32", 5, 8)
    placed = Buffer(x, gpu)
    with simulator.driver_calls() as first:
        model(placed)
    assert first["cuLaunchKernel"] >= 3
    model(placed)
    with simulator.driver_calls() as calls:
        for _ in range(10):
            model(placed)
    assert work_in(calls) == {"cuGraphLaunch": 10}
    check_chain(*model(placed), x)


def test_queued_replays_keep_their_own_pointers_and_sizes(gpu, driver):
    model = chain_model(gpu)
    arrays = [sample("float32", rows, 8, seed=i) for i, rows in enumerate([9, 9, 3, 30, 0, 17] * 2)]
    placed = [Buffer(x, gpu) for x in arrays]
    with simulator.driver_calls() as calls:
        results = [model(x)[0] for x in placed if x.shape[0]]
    assert calls["cuGraphLaunch"] >= 8
    assert not calls["cuStreamSynchronize"]
    for result, x in zip(results, [x for x in arrays if len(x)], strict=True):
        check_chain(result, x)


def test_scalars_change_between_replays(gpu, driver):
    model = build(lambda x, s: chain(F, x * s), on(gpu, 4, 8), on(CPU()))
    placed = Buffer(x := sample("float32", 4, 8), gpu)
    with simulator.driver_calls() as calls:
        results = [model(placed, float(scale))[0] for scale in range(5)]
    assert (calls["cuGraphLaunch"], calls["cuStreamSynchronize"]) == (4, 0)
    for scale, result in enumerate(results):
        check_chain(result, x * scale)


def test_a_long_loop_is_replayed_in_pieces(gpu, driver):
    def count(x):
        return F.scan(lambda h, row: (F.flip(h) + row, ()), x[0], x)[0]

    x = np.ones((1500, 2), np.float32)
    model, placed = build(count, on(gpu, "n", 2), fusion=False), Buffer(x, gpu)
    for _ in range(3):
        with simulator.driver_calls() as calls:
            (total,) = model(placed)
        assert total.to_numpy().tolist() == [1501, 1501]
    assert calls["cuGraphLaunch"] > 2
    assert calls["cuLaunchKernel"] < 3


def test_decoding_allocates_nothing_and_waits_for_errors_and_logits(gpu, driver, tmp_path):
    weights, tokens = small_model(tmp_path, vocab_size=50), list(range(3, 39, 3))
    with default_device(gpu), default_dtype("float32"):
        decoder = gpt2.Decoder(gpt2.GPT2.from_folder(tmp_path))
    logits = [decoder.feed([token]) for token in tokens[:9]]
    with simulator.driver_calls() as calls:
        logits += [decoder.feed([token]) for token in tokens[9:]]
    np.testing.assert_allclose(np.concatenate(logits), numpy_logits(weights, tokens, 3), atol=1e-4)
    work = work_in(calls)
    assert work.pop("cuGraphExecKernelNodeSetParams") > 0
    steps = len(tokens) - 9
    token, waits = {"cuMemsetD32Async": 2 * steps}, 2 * steps
    reads = {"cuMemcpyDtoHAsync_v2": waits, "cuStreamSynchronize": waits}
    assert work == {"cuGraphLaunch": steps, **token, **reads}


def test_a_failed_check_in_a_replay(gpu, driver):
    model = build(lambda x, i: chain(F, x[i]), on(gpu, 3, 8), on(gpu, 2, dtype="int64"))
    placed = Buffer(x := sample("float32", 3, 8), gpu)
    for _ in range(3):
        check_chain(*model(placed, Buffer(np.array([2, 0]), gpu)), x[[2, 0]])
        with pytest.raises(ferrule.BoundsError, match=r"test_gpu_launches.py.* 7"):
            model(placed, Buffer(np.array([0, 7]), gpu))


@pytest.mark.parametrize("streams", [False, True])
def test_threads_replay_one_model(gpu, driver, streams):
    model = chain_model(gpu)

    def work(stream, seed):
        arrays = [sample("float32", 2 + (seed + i) % 5, 8, seed=seed) for i in range(12)]
        placed = [Buffer(x, gpu) for x in arrays]
        results = [model._execute_on(stream, (x,), None) if stream else model(x) for x in placed]
        for (result,), x in zip(results, arrays, strict=True):
            check_chain(result, x)

    handles = [driver.new_stream() if streams else None for _ in range(4)]
    with simulator.driver_calls() as calls, ThreadPoolExecutor(4) as pool:
        list(pool.map(work, handles, range(4)))
    assert calls["cuGraphLaunch"] >= 40


def test_a_callers_stream_is_never_waited_for(gpu, driver):
    model, stream = chain_model(gpu), driver.new_stream()
    placed = Buffer(x := sample("float32", 5, 8), gpu)
    gpu.synchronize()
    for _ in range(3):
        with simulator.driver_calls() as calls:
            model._execute_on(stream, (Foreign(placed),), None)
    ordering = ("cuEvent", "cuStreamWaitEvent")
    assert [name for name in work_in(calls) if not name.startswith(ordering)] == ["cuGraphLaunch"]
    (result,) = model._execute_on(stream, (Foreign(placed),), None)
    check_chain(result, x)


@pytest.mark.parametrize("warm_ups", [0, 3])
def test_a_call_in_the_callers_capture(gpu, driver, warm_ups):
    weight = sample("float32", 4, 8)
    model = build(
        lambda x, s: chain(F, x * s + F.cumsum(F.asarray(weight).to(gpu), axis=0)),
        on(gpu, 4, 8),
        on(gpu),
    )
    placed, stream = Buffer.zeros((4, 8), "float32", gpu), driver.new_stream()
    gpu.synchronize()
    for _ in range(warm_ups):
        (result,) = model._execute_on(stream, (Foreign(placed), 1.0), None)
    with driver.capture(stream) as replay:
        (result,) = model._execute_on(stream, (Foreign(placed), 2.0), None)
    for seed in range(2):
        x = sample("float32", 4, 8, seed=seed)
        placed.inplace_copy_from(Buffer.from_numpy(x))
        # What this call is given must not be what the graph uses.
        (other,) = model(placed, 5.0)
        gpu.synchronize()
        replay()
        check_chain(result, x * 2 + weight.cumsum(0))
        check_chain(other, x * 5 + weight.cumsum(0))


def test_a_check_that_fails_in_the_callers_replay_is_raised_by_the_next_call(gpu, driver):
    model = build(lambda x, i: x[i], on(gpu, 3), on(gpu, 1, dtype="int64"))
    x, stream = Buffer(floats([10, 20, 30]), gpu), driver.new_stream()
    good, bad = (Buffer(np.array([index]), gpu) for index in (1, 9))
    with driver.capture(stream) as replay:
        model._execute_on(stream, (x, bad), None)
    replay()
    with pytest.raises(ferrule.BoundsError, match=r"(?s)test_gpu_launches.py.* 9.*in a replay"):
        model(x, good)
    assert model(x, good)[0].to_numpy().tolist() == [20]


def test_what_a_capture_cannot_hold_is_refused(gpu, driver):
    model, stream = build(lambda x: (x + 1).to(CPU()), on(gpu, 3)), driver.new_stream()
    x = Buffer(floats([1, 2, 3]), gpu)
    message = r"test_gpu_launches.py.*being captured, but the call copies"
    with driver.capture(stream), pytest.raises(ferrule.Error, match=message):
        model._execute_on(stream, (x,), None)


def test_graphs_can_be_turned_off():
    source = """if True:
        import ferrule, ferrule.functional as F, ferrule.simulator
        f, x = ferrule.jit(lambda x: F.flip(F.cumsum(F.flip(F.cumsum(x)))) - x.sum()), F.arange(4)
        with ferrule.simulator.driver_calls() as calls:
            print([f(x).tolist() for _ in range(3)][-1], end=" ")
        print(calls["cuGraphLaunch"])
    """
    for setting, replays in ("1", 2), ("0", 0):
        env = settings_for("sm_86") | {"FERRULE_CUDA_GRAPHS": setting}
        assert python("-c", source, env=env).stdout == f"[4, 4, 3, 0] {replays}\n"
