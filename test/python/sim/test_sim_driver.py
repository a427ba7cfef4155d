"""The rules of the CUDA Driver API that the simulator holds its callers to."""

import ctypes
import signal
import struct
import subprocess
import sys
import uuid
from concurrent.futures import ThreadPoolExecutor
from ctypes import byref, c_void_p
from pathlib import Path

import numpy as np
import pytest
from simulated import Driver, DriverError, fresh_device, kernel

# These leave their mark in the digits of a word, so that it shows the order in which they ran.
APPEND = "ld.global.u32 %r1, [%a]; mad.lo.u32 %r1, %r1, 10, {}; st.global.u32 [%a], %r1;"
NON_BLOCKING = THREAD_LOCAL = 1


def refused(pattern):
    return pytest.raises(DriverError, match=pattern)


class Digits:
    """A word of page-locked memory, which the host can watch without synchronising."""

    def __init__(self, gpu):
        self.gpu, self.address = gpu, gpu.get("cuMemAllocHost_v2", 4)
        self.word = ctypes.c_uint32.from_address(self.address)
        self.word.value = 0

    def append(self, digit, stream=0):
        function = self.gpu.function(self.gpu.load(kernel(APPEND.format(digit))))
        self.gpu.launch(function, self.address, block=1, stream=stream)


def uuids(gpu):
    found = []
    for device in range(gpu.get("cuDeviceGetCount")):
        gpu.cuDeviceGetUuid_v2(raw := ctypes.create_string_buffer(16), device)
        found.append(str(uuid.UUID(bytes=raw.raw)))
    return found


def test_visible_devices():
    devices = "sm_80,sm_90a,sm_80"
    every = uuids(Driver(devices))
    assert len(set(every)) == 3
    for visible, indices in {
        "2,0": [2, 0],
        "1,7,0": [1],
        f"GPU-{every[1]}": [1],
        f"GPU-{every[2][:6]},0": [2, 0],
        f"MIG-{every[0]}": [0],
    }.items():
        assert uuids(Driver(devices, CUDA_VISIBLE_DEVICES=visible)) == [every[i] for i in indices]
    for visible in ("", "-1", "GPU-", "GPU-zz", "none"):
        with refused("NO_DEVICE: .*CUDA_VISIBLE_DEVICES"):
            Driver(devices, CUDA_VISIBLE_DEVICES=visible)


@pytest.mark.parametrize(
    ("name", "value"),
    [("FERRULE_SIM", "gfx942"), ("FERRULE_SIM", "sm_86,"), ("FERRULE_SIM_MEMORY", "1X"),
     ("FERRULE_SIM_DRIVER", "12"), ("FERRULE_SIM_COUNTERS", "/no/such/folder/log")],
)  # fmt: skip
def test_bad_settings_are_named(name, value):
    with refused(f"INVALID_VALUE: cuInit: {name} "):
        Driver("sm_86", **{name: value})


def test_a_context_must_be_current_on_the_calling_thread():
    gpu = Driver("sm_86")
    context = gpu.get("cuDevicePrimaryCtxRetain", 0)
    with refused("INVALID_CONTEXT: cuMemAlloc_v2: this thread has no current context"):
        gpu.get("cuMemAlloc_v2", 4)
    gpu.cuCtxPushCurrent_v2(context)
    gpu.get("cuMemAlloc_v2", 4)
    with ThreadPoolExecutor(1) as pool, refused("INVALID_CONTEXT"):
        pool.submit(gpu.get, "cuMemAlloc_v2", 4).result()
    gpu.cuDevicePrimaryCtxRelease_v2(0)
    with refused("CONTEXT_IS_DESTROYED"):
        gpu.get("cuMemAlloc_v2", 4)
    assert gpu.get("cuCtxPopCurrent_v2") == context


def test_a_function_belongs_to_its_context_and_module():
    gpu = Driver("sm_90,sm_90")
    gpu.enter(0)
    function = gpu.function(module := gpu.load(kernel("")))
    with refused("NOT_FOUND: .* no kernel 'other'"):
        gpu.function(module, "other")
    gpu.enter(1)
    with refused("INVALID_HANDLE: .* not of the current context"):
        gpu.launch(function)
    gpu.enter(0)
    gpu.cuModuleUnload(module)
    with refused("INVALID_HANDLE: .* no longer"):
        gpu.launch(function)


@pytest.mark.parametrize(
    "geometry",
    [{"grid": 0}, {"grid": 2**31}, {"grid": (1, 65536)}, {"grid": (1, 1, 65536)}, {"block": 1025},
     {"block": (32, 33)}, {"block": (1, 1, 65)}, {"block": (2**31, 2**31, 4)}, {"shared": 49153}],
)  # fmt: skip
def test_launch_limits(geometry):
    with refused("INVALID_VALUE: cuLaunchKernel"):
        fresh_device().run(kernel(""), **geometry)


def test_a_kernel_s_own_limits():
    gpu = fresh_device()
    with refused(r"requires a block of \(64, 1, 1\)"):
        gpu.run(kernel("").replace(") {", ") .reqntid 64 {"), block=32)
    with refused("allows 64 threads"):
        gpu.run(kernel("").replace(") {", ") .maxntid 8, 8 {"), block=65)

    ptx = kernel("st.shared.u8 [heap+99999], 1;", ".extern .shared .b8 heap[];")
    function = gpu.function(gpu.load(ptx))
    with refused("over the device's 232448"):
        gpu.cuFuncSetAttribute(function, 8, 232449)
    gpu.cuFuncSetAttribute(function, 8, 100000)
    gpu.run(function, shared=100000)
    with refused("offset 99999 of the dynamic shared memory"):
        gpu.run(function, shared=99999)


def test_packed_parameters_must_have_the_kernel_s_size():
    gpu = fresh_device()
    digits = Digits(gpu)
    function = gpu.function(gpu.load(kernel(APPEND.format(7))))

    def launch(size):
        gpu.launch_packed(function, digits.address.to_bytes(12, "little")[:size], block=1)

    for size in (4, 12):
        with refused(f"takes 8 bytes of parameters, but {size} are given"):
            launch(size)
    launch(8)
    gpu.cuCtxSynchronize()
    assert digits.word.value == 7


def test_a_tensor_map_cannot_be_packed():
    gpu = fresh_device()
    function = gpu.function(gpu.load(kernel("").replace("k()", "k(.param .align 64 .b8 m[128])")))
    with refused("give a list of pointers"):
        gpu.launch_packed(function, bytes(128), block=1)


def test_work_waits_until_it_is_waited_for():
    gpu = fresh_device()
    digits = Digits(gpu)
    first, second = (gpu.get("cuStreamCreate", NON_BLOCKING) for _ in range(2))
    event = gpu.get("cuEventCreate", 0)
    digits.append(1, first)
    gpu.cuEventRecord(event, first)
    digits.append(2, first)
    digits.append(3, second)
    gpu.cuStreamWaitEvent(second, event, 0)
    gpu.cuEventDestroy_v2(event)
    digits.append(4, second)
    gpu.cuStreamSynchronize(0)
    assert digits.word.value == 0
    gpu.cuStreamSynchronize(second)
    assert digits.word.value == 314
    with refused("NOT_READY"):
        gpu.cuStreamQuery(first)
    gpu.cuStreamQuery(first)
    assert digits.word.value == 3142


def test_the_legacy_stream_orders_with_blocking_streams():
    gpu = fresh_device()
    digits, blocking = Digits(gpu), gpu.get("cuStreamCreate", 0)
    for digit, stream in enumerate([blocking, 0, 2, 1, blocking], 1):
        digits.append(digit, stream)
    gpu.cuStreamSynchronize(blocking)
    assert digits.word.value == 12345


def test_blocking_launches():
    gpu = Driver("sm_90", CUDA_LAUNCH_BLOCKING="1")
    gpu.enter()
    digits = Digits(gpu)
    digits.append(5)
    assert digits.word.value == 5
    with refused("LAUNCH_FAILED"):
        gpu.launch(gpu.function(gpu.load(kernel("trap;"))))


def test_a_pageable_source_is_staged_and_a_destination_is_written_late():
    gpu = fresh_device()
    source, result, pointer = np.arange(4), np.zeros(4, int), gpu.get("cuMemAlloc_v2", 32)
    gpu.cuMemcpyHtoDAsync_v2(pointer, source.ctypes.data, 32, 0)
    source[:] = 9
    gpu.cuMemcpyDtoHAsync_v2(result.ctypes.data, pointer, 32, 0)
    assert not result.any()
    gpu.cuStreamSynchronize(0)
    assert result.tolist() == [0, 1, 2, 3]
    with refused("the source, 33 bytes at offset 0 of an allocation of 32 bytes"):
        gpu.cuMemcpyDtoH_v2(result.ctypes.data, pointer, 33)
    with refused("the source is not host memory"):
        gpu.cuMemcpyHtoD_v2(pointer, pointer, 32)


def test_stream_ordered_memory_is_usable_only_in_order():
    gpu = fresh_device()
    first, second = (gpu.get("cuStreamCreate", NON_BLOCKING) for _ in range(2))
    pointer = gpu.get("cuMemAllocAsync", 64, first)
    gpu.cuMemsetD8Async(pointer, 0, 64, second)
    gpu.cuMemFreeAsync(pointer, first)
    with refused("cannot be freed twice"):
        gpu.cuMemFreeAsync(pointer, first)
    with refused("ILLEGAL_ADDRESS: .* not yet reached its allocation"):
        gpu.cuStreamSynchronize(second)


def test_memory_runs_out_and_comes_back():
    gpu = Driver("sm_86", FERRULE_SIM_MEMORY="1M")
    gpu.enter()
    pointer = gpu.get("cuMemAllocAsync", 1 << 20, 0)
    with refused("OUT_OF_MEMORY: .* 1 bytes are wanted, and 0 are free"):
        gpu.get("cuMemAlloc_v2", 1)
    gpu.cuMemFreeAsync(pointer, 0)
    assert gpu.get("cuMemAlloc_v2", 1 << 20) != pointer


def test_what_a_driver_and_a_device_can_load():
    gpu = Driver("sm_86", FERRULE_SIM_DRIVER="11040")
    gpu.enter()
    assert gpu.get("cuDriverGetVersion") == 11040
    gpu.load(kernel("", target="sm_80", version="7.4"))
    with refused(r"UNSUPPORTED_PTX_VERSION: .* 7\.5 .* up to 7\.4"):
        gpu.load(kernel("", target="sm_80", version="7.5"))
    with refused("NO_BINARY_FOR_GPU"):
        gpu.load(kernel("", target="sm_87", version="7.4"))
    with refused("NO_BINARY_FOR_GPU: .*sm_90a cannot run on sm_100"):
        fresh_device("sm_100").load(kernel(""))

    log = ctypes.create_string_buffer(12)
    options, values = (ctypes.c_int * 2)(5, 6), (c_void_p * 2)(ctypes.addressof(log), len(log))
    with refused("INVALID_PTX"):
        gpu.cuModuleLoadDataEx(byref(c_void_p()), b"\nnonsense", 2, options, values)
    assert (log.value, values[1]) == (b"PTX line 2:", 11)


def test_the_host_cannot_read_device_memory_or_use_the_driver_after_a_fork():
    script = """if True:
        import ctypes, os, resource, simulated
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        gpu = simulated.fresh_device()
        pointer = gpu.get("cuMemAlloc_v2", 4)
        if not os.fork():
            os._exit(gpu.library.cuCtxSynchronize())
        print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
        ctypes.string_at(pointer, 4)
    """
    script = f"import sys; sys.path.append({str(Path(__file__).parent)!r})\n{script}"
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, check=False)
    assert (done.stdout, done.returncode) == (b"3\n", -signal.SIGSEGV)


def capture(gpu, stream, work):
    gpu.cuStreamBeginCapture_v2(stream, THREAD_LOCAL)
    work()
    gpu.cuStreamEndCapture(stream, byref(graph := c_void_p()))
    return graph


def test_a_graph_replays_what_was_captured():
    gpu = fresh_device()
    digits, other, stream = Digits(gpu), Digits(gpu), gpu.get("cuStreamCreate", NON_BLOCKING)
    graph = capture(gpu, stream, lambda: [digits.append(digit, stream) for digit in (1, 2)])
    executable = gpu.get("cuGraphInstantiateWithFlags", graph, 0)
    gpu.cuGraphLaunch(executable, stream)

    nodes, count = (c_void_p * 3)(), ctypes.c_size_t(3)
    gpu.cuGraphGetNodes(graph, nodes, byref(count))
    assert count.value == 2
    function = gpu.function(module := gpu.load(kernel(APPEND.format(9))))
    values = (ctypes.c_char_p * 1)(struct.pack("P", other.address))
    changed = struct.pack("P7IPP", function, *[1] * 6, 0, ctypes.addressof(values), 0)
    gpu.cuGraphExecKernelNodeSetParams(executable, nodes[1], changed)
    gpu.cuGraphLaunch(executable, stream)
    assert digits.word.value == 0
    gpu.cuModuleUnload(module)
    assert (digits.word.value, other.word.value) == (121, 9)
    with refused("the module of one of its kernels is unloaded"):
        gpu.cuGraphLaunch(executable, stream)

    outcome = (byref(c_void_p()), byref(ctypes.c_int()))
    with refused("GRAPH_EXEC_UPDATE_FAILURE"):
        gpu.cuGraphExecUpdate(executable, capture(gpu, stream, lambda: None), *outcome)
    graph = capture(gpu, stream, lambda: [digits.append(digit, stream) for digit in (3, 4)])
    gpu.cuGraphExecUpdate(executable, graph, *outcome)
    gpu.cuGraphDestroy(graph)
    gpu.cuGraphLaunch(executable, stream)
    gpu.cuGraphExecDestroy(executable)
    gpu.cuStreamSynchronize(stream)
    assert digits.word.value == 12134


def test_what_a_capture_forbids():
    gpu = fresh_device()
    stream = gpu.get("cuStreamCreate", 0)
    with refused("the legacy stream cannot be captured"):
        gpu.cuStreamBeginCapture_v2(0, THREAD_LOCAL)
    for mistake in (
        lambda: gpu.cuStreamSynchronize(stream),
        lambda: gpu.cuStreamSynchronize(0),
        lambda: gpu.get("cuMemAlloc_v2", 4),
        gpu.cuCtxSynchronize,
    ):
        with refused("STREAM_CAPTURE_(UNSUPPORTED|IMPLICIT)"):
            capture(gpu, stream, mistake)
        with refused("STREAM_CAPTURE_INVALIDATED"):
            gpu.cuStreamEndCapture(stream, byref(c_void_p()))

    with ThreadPoolExecutor(
        1, initializer=gpu.cuCtxSetCurrent, initargs=[gpu.get("cuCtxGetCurrent")]
    ) as pool:
        assert capture(gpu, stream, lambda: pool.submit(gpu.get, "cuMemAlloc_v2", 4).result())
